"""Keys, origins, logs and metrics, against real servers."""

import json
import os
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from support.fleet import ASYNC
from support.folders import LETTERS, peak
from support.servers import COMMAND, running_server

BODY = {"scores": peak("S E C R E T").tolist(), "units": LETTERS}
WRITE, READ, OTHER_READER = ({"Authorization": f"Bearer {key}"} for key in ("second-key", "reader-key", "other-key"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("guarded")


@pytest.fixture(scope="module")
def guarded(folder, tmp_path_factory):
    settings = {"API_KEYS": "first-key, second-key", "READ_ONLY_KEYS": "reader-key other-key"}
    settings |= {"ALLOWED_ORIGINS": "https://app.example"}
    settings |= {"MAX_HINTS": "2", "MAX_NBEST": "3", "MAX_GRAMMAR_BYTES": "10"}
    variables = {f"WORDLATTICE_{name}": value for name, value in settings.items()}
    with running_server(folder, "--graphs", tmp_path_factory.mktemp("none"), **variables) as client:
        yield client


def refused_socket(client, path, **options):
    with pytest.raises(InvalidStatus) as refusal:
        connect(f"ws://127.0.0.1:{client.base_url.port}{path}", proxy=None, **options)
    return refusal.value.response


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
    assert [refused_socket(guarded, path).status_code for path in ("/", "/v1/stream?api_key=wrong")] == [403, 403]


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


def test_a_read_only_key_lists_and_cancels_only_its_own_jobs(guarded):
    def submitted(key):
        return guarded.post("/v1/decode", json=BODY, headers=key | ASYNC).json()["id"]

    def listed(key):
        return {job["id"] for job in guarded.get("/v1/jobs", headers=key).json()["jobs"]}

    writers, readers, others = (submitted(key) for key in (WRITE, READ, OTHER_READER))
    assert listed(READ) == {readers} and listed(WRITE) == {writers, readers, others}
    cancelling = ((writers, READ), (others, READ), (readers, READ), (others, WRITE))
    assert [guarded.delete(f"/v1/jobs/{id}", headers=key).status_code for id, key in cancelling] == [403, 403, 200, 200]


def test_a_page_of_a_listed_origin_may_call_the_routes_and_the_stream(tmp_path):
    (tmp_path / "none").mkdir()
    origins = "HTTPS://App.example:443/, http://localhost:3000"
    with running_server(tmp_path, "--graphs", "none", WORDLATTICE_ALLOWED_ORIGINS=origins) as client:
        reply = client.post("/v1/decode", json=BODY, headers={"Origin": "https://app.example"} | ASYNC)
        assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (202, "https://app.example")
        assert "Location" in reply.headers["access-control-expose-headers"]
        with connect(f"ws://127.0.0.1:{client.base_url.port}/", proxy=None, origin="http://localhost:3000") as stream:
            assert stream.response.status_code == 101
        for origin in ("http://app.example", "https://app.example.org", "http://localhost:3001"):
            reply = client.post("/v1/decode", json=BODY, headers={"Origin": origin})
            assert reply.status_code == 403 and "access-control-allow-origin" not in reply.headers
            refusal = refused_socket(client, "/", origin=origin)
            assert refusal.status_code == 403 and b"WORDLATTICE_ALLOWED_ORIGINS" in refusal.body


def test_a_listed_origin_passes_its_preflight_but_still_needs_a_key(guarded):
    asking = {"Access-Control-Request-Method": "PUT", "Access-Control-Request-Headers": "authorization,prefer"}
    listed, unlisted = ({"Origin": f"https://{name}.example"} for name in ("app", "elsewhere"))
    reply = guarded.options("/v1/indexes/i/recordings/r", headers=asking | listed)
    assert (reply.status_code, reply.headers["access-control-allow-headers"]) == (200, "authorization,prefer")
    assert "WORDLATTICE_ALLOWED_ORIGINS" in guarded.options("/v1/decode", headers=asking | unlisted).json()["detail"]
    reply = guarded.get("/v1/models", headers=listed)
    assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (401, "https://app.example")


def test_a_route_with_no_options_refuses_any(guarded):
    assert guarded.put("/v1/indexes/kept/recordings/r", json=BODY, headers=WRITE).status_code == 200
    reply = guarded.delete("/v1/indexes/kept?dry_run=true", headers=WRITE)
    assert reply.status_code == 422 and "dry_run" in reply.json()["detail"]
    assert guarded.get("/v1/indexes/kept", headers=WRITE).status_code == 200
    assert guarded.get("/healthz?probe=1").status_code == 200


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
    assert refused_socket(no_models, "/", origin="https://elsewhere.example").status_code == 403


def test_listening_beyond_loopback_needs_a_key_or_an_opt_out():
    variables = {name: value for name, value in os.environ.items() if not name.startswith("WORDLATTICE_")}
    command = [*COMMAND, "serve", "--host", "0.0.0.0", "--port", "0"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False, env=variables)
    assert (done.returncode, "set WORDLATTICE_API_KEYS" in done.stderr) == (1, True)
