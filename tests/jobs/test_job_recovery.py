"""Jobs when processes stop, die or are replaced."""

import sqlite3
from contextlib import closing

import httpx

from support.fleet import ASYNC, Worker, ended, submit, survive_kills, until
from support.folders import toy_model
from support.jobs import SPELLED, noise
from support.paths import ROOT
from support.servers import running_server, started_server
from wordlattice.db.database import FILE_NAME

QUICK = {"WORDLATTICE_JOB_LEASE_SECONDS": "1", "WORDLATTICE_GRAPHS": "none"}


def count_rows(folder, *tables):
    with closing(sqlite3.connect(folder / "data" / FILE_NAME)) as connection:
        return sum(connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables)


def test_a_job_that_keeps_killing_workers_fails_alone(tmp_path):
    """The first worker is stopped in good order, which counts against no job."""
    (tmp_path / "none").mkdir()
    variables = QUICK | {"WORDLATTICE_MAX_JOB_ATTEMPTS": "2", "WORDLATTICE_DRAIN_SECONDS": "0"}
    with running_server(tmp_path, **QUICK, WORDLATTICE_JOBS_AT_ONCE="0", WORDLATTICE_MAX_JOBS="2") as client:
        killer, beside = (submit(client, "/v1/decode", **noise(frames)) for frames in (400_000, 80_000))
        full = client.post("/v1/decode", headers=ASYNC, **SPELLED)
        assert full.status_code == 503 and int(full.headers["retry-after"]) > 0

        def worker():
            return Worker(tmp_path, "--data", "data", "--jobs-at-once", "2", **variables)

        def states():
            return [(state["status"], state["attempts"]) for state in (client.get(j).json() for j in (killer, beside))]

        with worker() as first:
            until(lambda: states() == [("running", 1)] * 2)
            first.process.terminate()
            assert first.process.wait(60) == 0
        assert states() == [("queued", 0)] * 2
        with worker():
            until(lambda: states() == [("running", 1)] * 2)
        with worker():
            assert until(lambda: (now := states())[0] == ("running", 2) and now)[1] in (("queued", 1), ("done", 2))
        with worker():
            assert ended(client, beside)["status"] == "done"
            failed = ended(client, killer)
        assert (failed["status"], failed["attempts"]) == ("failed", 2) and "2 times" in failed["error"]["detail"]


def test_jobs_of_format_1_are_finished_and_then_expire(tmp_path):
    """The file is from a server that was killed with one job running and one queued."""
    for name in ("none", "data"):
        (tmp_path / name).mkdir()
    with closing(sqlite3.connect(tmp_path / "data" / FILE_NAME)) as connection:
        connection.executescript((ROOT / "tests/stored/jobs-1.sql").read_text())
        jobs = [f"/v1/jobs/{id}" for (id,) in connection.execute("SELECT id FROM jobs ORDER BY created_at")]
    with running_server(tmp_path, **QUICK, WORDLATTICE_KEEP_JOBS_SECONDS="2") as client:
        states = [ended(client, job) for job in jobs]
        assert [(state["attempts"], state["result"]["text"]) for state in states] == [(2, "cat"), (1, "cat")]
        until(lambda: not count_rows(tmp_path, "jobs", "job_parts"), 60)
        assert client.get(jobs[0]).status_code == 404
        assert client.get("/v1/indexes/i/recordings/r").json()["text"] == "cat"


def test_a_server_that_is_told_to_stop_finishes_its_running_job(tmp_path):
    (tmp_path / "none").mkdir()
    with started_server(tmp_path, **QUICK) as (_, address), httpx.Client(base_url=address, trust_env=False) as client:
        job = submit(client, "/v1/decode", timeout=60, **noise(20_000))
        until(lambda: client.get(job).json()["status"] == "running")
    assert count_rows(tmp_path, "jobs WHERE status = 'done'") == 1


def test_replicas_and_workers_lose_nothing_when_workers_are_killed(tmp_path, postgres):
    graphs = toy_model(tmp_path / "graphs/toy")
    requests = [(("put", "decode")[number % 3 == 0], noise(100 + number + 1500 * (number % 2))) for number in range(24)]
    survived = survive_kills(tmp_path, postgres(), requests, "--graphs", graphs, most_kills=3, pause=0.1, lease=1)
    assert survived.kills == 3 and survived.interrupted
