"""Which process runs a job, and what happens to a job that meets a full disk or a failing network."""

import io
import resource
import signal
import sqlite3
import sys
import time
from contextlib import ExitStack, closing
from dataclasses import replace

import httpx
import numpy as np
import pytest

from support.fleet import ASYNC, Worker, ended, submit, until
from support.folders import LETTERS, npy, toy_model
from support.jobs import SCORES, SPELLED, noise
from support.servers import running_server, started_server
from wordlattice.core.errors import InferenceFailed
from wordlattice.db.database import FILE_NAME
from wordlattice.jobs.queue import Queue
from wordlattice.jobs.store import JobStore, Submission
from wordlattice.service.jobs.manager import Jobs
from wordlattice.service.jobs.stored import OPERATIONS
from wordlattice.service.operations.base import Input
from wordlattice.service.operations.decode import DECODE
from wordlattice.service.service import Service

QUICK = {"WORDLATTICE_JOB_LEASE_SECONDS": "1"}


@pytest.mark.parametrize("names", [("first", "second"), ("same", "same")])
def test_two_servers_on_one_data_folder_each_run_the_jobs_of_their_own_model(tmp_path, names):
    with ExitStack() as stack:
        clients = []
        for number, name in enumerate(names):
            settings = toy_model(tmp_path / f"{number}" / name) / "model.toml"
            settings.write_text(f"frame_shift = 0.0{number + 3}\n" + settings.read_text().replace("frame_shift", "#"))
            flags = ("--graphs", name, "--data", tmp_path / "data")
            clients.append(stack.enter_context(running_server(tmp_path / f"{number}", *flags)))
        request = {"files": {"scores": npy(SCORES)}}
        direct = [client.post("/v1/decode", **request).json() for client in clients]
        assert direct[0]["words"] != direct[1]["words"]
        jobs = [(number % 2, submit(clients[number % 2], "/v1/decode", **request)) for number in range(40)]
        for server, job in jobs:
            state = ended(clients[1 - server], job)
            assert (state["model"], state["result"]) == (names[server], direct[server])


def test_a_job_outlasts_an_update_of_its_model_but_goes_to_no_other(store):
    jobs = JobStore(store.database, 9, 999, 60)
    job = jobs.add(Submission("decode", {}, io.BytesIO(b"x"), model="m", model_digest="old"))
    old, new, other = (Queue(store.database, models, 0.2) for models in ({"m": "old"}, {"m": "new"}, {"n": "x"}))
    Queue(store.database, {"m": "old"}, 600).renew_lease()
    time.sleep(0.25)
    assert (old.first(), new.first(), other.first()) == (job, None, None)
    with store.database.writing() as connection:
        connection.exec_driver_sql("DELETE FROM job_workers")
    assert (new.first(), other.first()) == (job, None)
    assert new.take(job) and not old.take(job)


def test_each_process_keeps_to_its_own_number_of_jobs(tmp_path):
    (tmp_path / "none").mkdir()
    with running_server(tmp_path, "--graphs", "none", **QUICK, WORDLATTICE_JOBS_AT_ONCE="1") as client:

        def running():
            return len(client.get("/v1/jobs?status=running").json()["jobs"])

        jobs = [submit(client, "/v1/decode", **noise(400_000)) for _ in range(5)]
        flags = ("--graphs", "none", "--data", "data", "--jobs-at-once", "3")
        with Worker(tmp_path, *flags, **QUICK, WORDLATTICE_DRAIN_SECONDS="0") as worker:
            until(lambda: running() == 4)
            worker.process.terminate()
            assert worker.process.wait(60) == 0
        time.sleep(1)  # several looks at the queue
        assert running() == 1
        for job in jobs:
            client.delete(job)


@pytest.mark.skipif(sys.platform != "linux", reason="limits the size of another process's files")
def test_a_full_disk_is_named_and_a_job_waits_for_room(tmp_path):
    (tmp_path / "none").mkdir()
    large = {"files": {"scores": npy(np.tile(SCORES, (10_000, 1)).astype(np.float64))}, "data": {"units": LETTERS}}
    variables = QUICK | {"WORDLATTICE_GRAPHS": "none", "WORDLATTICE_MAX_JOB_ATTEMPTS": "1"}
    with (
        started_server(tmp_path, **variables, WORDLATTICE_JOBS_AT_ONCE="0") as (server, address),
        httpx.Client(base_url=address, timeout=300, trust_env=False) as client,
        Worker(tmp_path, "--data", "data", **variables) as worker,
    ):

        def limit_files(process, size):
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

        limit_files(server, 1 << 20)
        for headers in ({}, ASYNC):
            reply = client.post("/v1/decode", headers=headers, **large)
            assert reply.status_code == 503 and "disk is full" in reply.json()["detail"]
        limit_files(server, resource.RLIM_INFINITY)
        until(lambda: worker.has_logged("ready for jobs"))
        worker.process.send_signal(signal.SIGSTOP)
        job = submit(client, "/v1/decode", **large)
        with closing(sqlite3.connect(tmp_path / "data" / FILE_NAME)) as connection:  # so that the log has room
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        limit_files(worker.process, 1 << 20)
        worker.process.send_signal(signal.SIGCONT)
        until(lambda: worker.log.read_text().count("disk is full") >= 2)
        limit_files(worker.process, resource.RLIM_INFINITY)
        assert {name: ended(client, job)[name] for name in ("status", "attempts")} == {"status": "done", "attempts": 1}


@pytest.mark.parametrize(("failures", "expected"), [(2, ("done", 3)), (3, ("failed", 3))])
def test_a_job_is_tried_again_when_the_network_fails(tmp_path, monkeypatch, failures, expected):
    left = iter(range(failures))

    def unreliable(service, task):
        if next(left, None) is not None:
            raise InferenceFailed("the network failed")
        return DECODE.plan(service, task)

    monkeypatch.setitem(OPERATIONS, "decode", replace(DECODE, plan=unreliable))
    monkeypatch.setenv("WORDLATTICE_JOB_LEASE_SECONDS", "0.5")
    monkeypatch.setenv("WORDLATTICE_MAX_JOB_ATTEMPTS", "3")
    with closing(Service.with_model(None, data=tmp_path)) as service:
        (jobs := Jobs(service)).start()
        fields = list(SPELLED["data"].items())
        id = jobs.submit(DECODE, fields, DECODE.task(fields, [Input("scores", io.BytesIO(npy(SCORES)))]), None).id
        job = until(lambda: (job := jobs.get(id)).finished_at and job)
        jobs.stop()
    assert (job.status, job.attempts) == expected
