"""Jobs on a server that runs them itself."""

import io
from contextlib import closing

import numpy as np
import pytest

from support.fleet import ASYNC, ended, submit, until
from support.folders import LETTERS
from support.jobs import SCORES, SPELLED, noise
from wordlattice.core.errors import TooLarge, Unavailable
from wordlattice.db.database import Database
from wordlattice.jobs.store import JobStore, Submission

LATTICE = {"node_frames": [0, 5], "arcs": [{"from": 0, "to": 1, "word": "cat"}]}


def with_options(**options):
    return SPELLED | {"data": SPELLED["data"] | options}


@pytest.mark.parametrize(
    ("path", "request_"),
    [
        ("/v1/decode?include=nbest,lattice&hints=caf%C3%A9", SPELLED),
        ("/v1/decode", {"json": {"scores": SCORES.tolist(), "units": LETTERS, "format": "srt"}}),
        ("/v1/decode?format=kaldi_binary", {"json": {"lattice": LATTICE}}),
        ("/v1/align", SPELLED | {"files": SPELLED["files"] | {"transcript": b"The cat."}}),
        ("/v1/segment", with_options(transcript=["T", "A"])),
        ("/v1/evaluate", with_options(reference="a cat")),
    ],
)
def test_a_job_gives_the_reply_of_its_route(no_models, path, request_):
    direct = no_models.post(path, **request_).raise_for_status()
    state = ended(no_models, submit(no_models, path, **request_))
    assert (state["status"], state["progress"], state["attempts"], state["error"]) == ("done", 1, 1, None)
    assert state["result"] == (direct.json() if direct.headers["content-type"] == "application/json" else None)
    later = no_models.get(state["result_url"])
    assert later.content == direct.content
    for header in ("content-type", "wordlattice-warnings"):
        assert later.headers.get(header) == direct.headers.get(header)


def test_a_job_takes_audio_and_reports_a_file_that_is_none(en_client, sample):
    direct = en_client.post("/v1/decode", content=sample.read_bytes()).json()
    assert ended(en_client, submit(en_client, "/v1/decode", content=sample.read_bytes()))["result"] == direct
    job = submit(en_client, "/v1/indexes/unheard/recordings/r", "PUT", content=b"no audio" * 99)
    state = ended(en_client, job)
    assert (state["status"], state["error"]) == (
        "failed",
        en_client.post("/v1/decode", content=b"no audio" * 99).json(),
    )
    assert en_client.get(f"{job}/result").status_code == 409
    assert en_client.get("/v1/indexes/unheard").status_code == 404
    for query in ("grammar=%23JSGF", "rescore=none", "model=demo", "hints=" + "a" * 999):
        assert en_client.post(f"/v1/decode?{query}", content=b"audio", headers=ASYNC).is_client_error


def test_a_job_puts_a_recording_once(no_models):
    path = "/v1/indexes/by-job/recordings/a/b%20c"
    result = ended(no_models, submit(no_models, path, "PUT", **with_options(metadata='{"n": 1}')))["result"]
    stored = no_models.get(path).json()
    assert (result["id"], result["replaced"], result["indexed_at"]) == ("a/b c", False, stored["indexed_at"])
    assert (stored["text"], stored["metadata"]) == ("THE CAT", {"n": 1})


@pytest.mark.parametrize(
    ("method", "path", "request_"),
    [
        ("POST", "/v1/decode", with_options(beem=3)),
        ("POST", "/v1/decode", with_options(grammar="#JSGF V1.0; public <a> = (")),
        ("POST", "/v1/decode", with_options(units=LETTERS[:5])),
        ("POST", "/v1/decode?model=absent", {"content": b"audio"}),
        ("POST", "/v1/decode?rescore=big", {"json": {"lattice": LATTICE}}),
        ("POST", "/v1/align", with_options(transcript="1 cat", language="none")),
        ("POST", "/v1/segment", with_options(transcript=["unknown"])),
        ("PUT", "/v1/indexes/bad%00name/recordings/r", SPELLED),
    ],
)
def test_a_bad_option_is_refused_at_submission(no_models, method, path, request_):
    direct, deferred = (no_models.request(method, path, headers=headers, **request_) for headers in ({}, ASYNC))
    assert direct.is_client_error and deferred.json() == direct.json()


@pytest.mark.parametrize(("prefer", "status"), [("wait=3, Respond-Async", 202), ("return=respond-async", 200)])
def test_the_preference_is_found_among_others(no_models, prefer, status):
    assert no_models.post("/v1/decode", headers={"Prefer": prefer}, **SPELLED).status_code == status


def test_a_running_job_shows_progress_and_can_be_cancelled(no_models):
    job = submit(no_models, "/v1/indexes/cancelled/recordings/r", "PUT", **noise(400_000))
    until(lambda: 0 < no_models.get(job).json()["progress"] < 1, 60)
    assert no_models.delete(job).json()["status"] == "cancelled"
    until(lambda: "wordlattice_running 0.0" in no_models.get("/metrics").text, 60)
    assert no_models.get(job).json()["status"] == "cancelled"
    assert no_models.get("/v1/indexes/cancelled").status_code == 404


def test_cancelling_loses_no_result(no_models):
    state = ended(no_models, job := submit(no_models, "/v1/decode", **SPELLED))
    assert no_models.delete(job).json() == state == no_models.get(job).json()
    assert [no_models.get(f"/v1/jobs/{id}").status_code for id in ("0" * 32, "%00", "x/result")] == [404] * 3


def test_jobs_are_listed_by_status_a_page_at_a_time(no_models):
    good = [submit(no_models, f"/v1/indexes/listed/recordings/{n}", "PUT", **SPELLED) for n in range(4)]
    bad = submit(no_models, "/v1/decode", json={"lattice": "no lattice"})
    states = [ended(no_models, job) | {"result": None} for job in (*good, bad)]
    assert (states[0]["target"], states[-1]["status"]) == ({"index": "listed", "id": "0"}, "failed")

    def listed(**options):
        page = no_models.get("/v1/jobs", params=options | {"limit": 2}).raise_for_status().json()
        return page["jobs"] + (listed(**options | {"cursor": page["next"]}) if page["next"] else [])

    everything = listed()
    assert everything[:5] == states[::-1] and len({job["id"] for job in everything}) == len(everything)
    for wanted in (["done"], ["failed", "cancelled"], ["queued"]):
        assert listed(status=wanted) == [job for job in everything if job["status"] in wanted]
    for query in ("status=finished", "cursor=1", "state=done", "limit=0"):
        assert no_models.get(f"/v1/jobs?{query}").status_code == 422


def add(jobs, body):
    return jobs.add(Submission("decode", {}, io.BytesIO(body))).id


def content(jobs, id):
    jobs.read(id, file := io.BytesIO())
    return file.getvalue()


def test_waiting_jobs_are_bounded_in_number_and_size(store):
    jobs, body = JobStore(store.database, 2, 20 << 20, 60), np.random.default_rng(0).bytes(17 << 20)
    assert content(jobs, large := add(jobs, body)) == body
    with pytest.raises(TooLarge):
        add(jobs, bytes(21 << 20))
    with pytest.raises(Unavailable, match="full"):
        add(jobs, bytes(4 << 20))
    add(jobs, b"small")
    with pytest.raises(Unavailable, match="full"):
        add(jobs, b"third")
    assert jobs.end(large, "cancelled") and content(jobs, large) == b""
    assert content(jobs, add(jobs, b"third")) == b"third"


def test_a_result_and_what_it_indexes_are_written_together_or_not_at_all(store, location, toy):
    jobs = JobStore(store.database, 9, 99, 60)
    id, result = add(jobs, b"body"), toy.decode_scores(SCORES)
    with pytest.raises(KeyboardInterrupt), store.database.together():
        store.put("i", "r", result)
        assert jobs.end(id, "done", result=b"lost")
        raise KeyboardInterrupt
    assert (store.indexes().indexes, jobs.get(id).status, content(jobs, id)) == ([], "queued", b"body")
    with store.database.together():
        store.put("i", "r", result)
        assert jobs.end(id, "done", result=b"first")
    assert not jobs.end(id, "done", result=b"second")
    with closing(Database(location)) as other:
        assert (content(JobStore(other, 9, 99, 60), id), store.index("i").recordings) == (b"first", 1)


def test_a_slow_job_does_not_overwrite_a_later_put(no_models):
    path = "/v1/indexes/ordered/recordings/r"
    slow = submit(no_models, path, "PUT", **noise(1500))
    quick = submit(no_models, path, "PUT", **SPELLED)
    assert [ended(no_models, job)["status"] for job in (slow, quick)] == ["done", "done"]
    assert no_models.get(path).json()["text"].lower() == "the cat"
