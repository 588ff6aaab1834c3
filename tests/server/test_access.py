"""Keys, origins, logs and metrics, against real servers."""

import json
import os
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from support.folders import LETTERS, peak
from support.servers import COMMAND, running_server

BODY = {"scores": peak("S E C R E T").tolist(), "units": LETTERS}
WRITE, READ = ({"Authorization": f"Bearer {key}"} for key in ("second-key", "reader-key"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("guarded")


@pytest.fixture(scope="module")
def guarded(folder, tmp_path_factory):
    settings = {"API_KEYS": "first-key, second-key", "READ_ONLY_KEYS": "reader-key"}
    settings |= {"MAX_HINTS": "2", "MAX_NBEST": "3", "MAX_GRAMMAR_BYTES": "10"}
    variables = {f"WORDLATTICE_{name}": value for name, value in settings.items()}
    with running_server(folder, "--graphs", tmp_path_factory.mktemp("none"), **variables) as client:
        yield client


def refused_socket(client, path, **options):
    with pytest.raises(InvalidStatus) as refusal:
        connect(f"ws://127.0.0.1:{client.base_url.port}{path}", proxy=None, **options)
    return refusal.value.response.status_code


def test_every_route_but_the_probes_and_the_page_needs_a_key(guarded):
    paths = guarded.get("/openapi.json", headers=READ).json()["paths"] | {"/openapi.json": ["get"], "/none": ["get"]}
    for headers in (
        {},
        {"Authorization": "Bearer first-ke"},
        {"Authorization": "first-key"},
        {"Authorization": "Bearer"},
    ):
        statuses = {(p, m): guarded.request(m, p, headers=headers).status_code for p in paths for m in paths[p]}
        assert {path for (path, _), status in statuses.items() if status != 401} == {"/healthz", "/readyz"}
    assert guarded.get("/v1/models?api_key=first-key").headers["www-authenticate"] == "Bearer"
    assert [refused_socket(guarded, path) for path in ("/", "/v1/stream?api_key=wrong")] == [403, 403]


def test_a_read_only_key_decodes_and_searches_but_changes_no_index(guarded):
    path = "/v1/indexes/i/recordings/r"
    assert guarded.put(path, json=BODY, headers=WRITE).status_code == 200
    for method, changed in (
        ("PUT", path),
        ("DELETE", path),
        ("DELETE", "/v1/indexes/i"),
        ("POST", "/v1/indexes/i/recalibrate"),
    ):
        assert guarded.request(method, changed, json=BODY, headers=READ).status_code == 403
    assert guarded.post("/v1/decode", json=BODY, headers=READ).json()["text"] == "SECRET"
    assert len(guarded.get("/v1/indexes/i/search?q=secret", headers=READ).json()["hits"]) == 1


def test_limits_on_options_are_settings(guarded):
    for option, allowed, past in (
        ("hints", ["a", "b"], ["a", "b", "c"]),
        ("nbest", 3, 4),
        ("phrases", ["secret"], ["secret"] * 2),
    ):
        replies = [guarded.post("/v1/decode", json=BODY | {option: value}, headers=READ) for value in (allowed, past)]
        assert [reply.status_code for reply in replies] == [200, 413]


def test_logs_and_metrics_say_what_happened_without_keys_or_words(guarded, folder):
    def samples():
        families = text_string_to_metric_families(guarded.get("/metrics", headers=READ).text)
        return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}

    before = samples()
    reply = guarded.post("/v1/decode?hints=secret", json=BODY, headers=WRITE | {"X-Request-Id": "mine-1"})
    failed = guarded.get("/v1/indexes/secret/search?q=secret", headers=WRITE | {"X-Request-Id": "not fit"})
    gained = {name: value - before.get(name, 0) for name, value in samples().items()}
    assert gained["wordlattice_audio_seconds_total",] == pytest.approx(0.06)
    assert (
        gained["wordlattice_errors_total", "search", "404"] == gained["wordlattice_stage_seconds_count", "search"] == 1
    )
    assert before["wordlattice_queue_depth",] == 0
    log = (folder / "server.log").read_text()
    lines = {line.get("request_id"): line for line in map(json.loads, log.splitlines())}
    assert reply.headers["x-request-id"] == "mine-1" and lines["mine-1"]["route"] == "decode"
    assert lines[failed.headers["x-request-id"]]["status"] == 404
    assert "secret" not in log.lower() and "-key" not in log


def test_with_no_key_a_page_of_another_site_is_refused(no_models):
    own = f"127.0.0.1:{no_models.base_url.port}"
    for headers, status in (
        ({"Origin": f"http://{own}"}, 200),
        ({"Host": "wordlattice:8000"}, 200),
        ({"Host": "[::1]:8000", "Origin": "http://[::1]:8000"}, 200),
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "rebound.example:8000"}, 403),
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
    ):
        reply = no_models.post("/v1/decode", json=BODY, headers=headers)
        assert (reply.status_code, "access-control-allow-origin" in reply.headers) == (status, False)
    assert refused_socket(no_models, "/", origin="https://elsewhere.example") == 403


def test_listening_beyond_loopback_needs_a_key_or_an_opt_out():
    variables = {name: value for name, value in os.environ.items() if not name.startswith("WORDLATTICE_")}
    command = [*COMMAND, "serve", "--host", "0.0.0.0", "--port", "0"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False, env=variables)
    assert (done.returncode, "set WORDLATTICE_API_KEYS" in done.stderr) == (1, True)
