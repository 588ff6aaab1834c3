"""Settings from the environment."""

import pytest

from wordlattice.core.errors import InvalidInput
from wordlattice.service.settings import read_settings


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("WORDLATTICE_API_KEY", "API_KEYS"),
        ("wordlattice_apikey", "API_KEYS"),
        ("WORDLATICE_API_KEYS", "API_KEYS"),
        ("WORDLATTICE_API_KEYS_FILE", "API_KEYS"),
        ("WORDLATTICE_READONLY_KEY", "READ_ONLY_KEYS"),
        ("WORDLATTICE_DATABASE", "DATABASE_URL"),
        ("WORDLATTICE_DATA_DIR", "DATA"),
        ("WORDLATTICE_MAX_UPLOAD_SIZE", "MAX_UPLOAD_BYTES"),
    ],
)
def test_a_near_miss_of_a_name_is_refused(monkeypatch, written, meant):
    monkeypatch.setenv(written, "secret")
    with pytest.raises(InvalidInput, match=f"^{written} is not a setting; did you mean WORDLATTICE_{meant}[?]$"):
        read_settings()


def test_another_unknown_name_is_logged(monkeypatch, caplog):
    monkeypatch.setenv("WORDLATTICE_IMAGE_TAG", "secret")
    read_settings()
    assert caplog.messages == ["WORDLATTICE_IMAGE_TAG is not a setting, and has no effect"]


def test_what_kubernetes_and_clients_set_is_passed_over(monkeypatch, caplog):
    address = "tcp://10.0.0.7:9000"
    for service in ("WORDLATTICE", "WORDLATTICE_WORKERS", "WORDLATTICE_DATA"):
        for name, value in {
            "PORT": address,
            "SERVICE_HOST": "10.0.0.7",
            "SERVICE_PORT": "9000",
            "SERVICE_PORT_HTTP": "9000",
            "PORT_9000_TCP": address,
            "PORT_9000_TCP_PROTO": "tcp",
            "PORT_9000_TCP_PORT": "9000",
            "PORT_9000_TCP_ADDR": "10.0.0.7",
        }.items():
            monkeypatch.setenv(f"{service}_{name}", value)
    monkeypatch.setenv("WORDLATTICE_KEY", "a client's")
    assert (read_settings().port, read_settings(port=1).port, caplog.messages) == (8000, 1, [])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"webhook_url": "https://hooks.example/secret"}, "needs WORDLATTICE_WEBHOOK_SECRET"),
        ({"webhook_url": "file:///secret", "webhook_secret": "k"}, "http:// or https://"),
        ({"webhook_url": "https://hooks.example", "webhook_secret": "whsec_!secret"}, "not base64"),
        ({"allowed_origins": "app.example"}, "has a scheme"),
        ({"allowed_origins": "https://app.example/page"}, "no path"),
        ({"allowed_origins": "https://*.example"}, "an origin"),
    ],
)
def test_a_setting_that_could_not_work_is_refused_without_its_secret(settings, message):
    with pytest.raises(InvalidInput, match=message) as refusal:
        read_settings(**settings)
    assert "secret" not in str(refusal.value)
