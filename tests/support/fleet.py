"""Replicas and workers on one PostgreSQL, with workers killed at random, against a serial run of the same requests."""

import itertools
import os
import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple

from support.servers import COMMAND, running_server

ASYNC = {"Prefer": "respond-async"}
_PUT = "/v1/indexes/{}/recordings/{}"


class Worker:
    """A `wordlattice worker` process, which is killed when the `with` block ends."""

    _numbers = itertools.count()

    def __init__(self, folder, *flags, **variables):
        self.log = folder / f"worker-{next(self._numbers)}.log"
        with self.log.open("w") as output:
            command = [*COMMAND, "worker", *flags]
            self.process = subprocess.Popen(command, stderr=output, cwd=folder, env=os.environ | variables)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()

    def has_logged(self, text):
        assert self.process.poll() is None, self.log.read_text()
        return text in self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()


def until(condition, seconds=600):
    """The first true value that it returns."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.03)
    return value


def submit(client, path, method="POST", **request):
    """Returns the job's path."""
    reply = client.request(method, path, headers=ASYNC, **request)
    assert reply.status_code == 202, reply.text
    return reply.headers["location"]


def ended(client, job):
    return until(lambda: (state := client.get(job).json())["finished_at"] and state)


class Survived(NamedTuple):
    kills: int
    interrupted: int  # jobs that were started more than once
    seconds: float


def survive_kills(folder, database, requests, *flags, most_kills, pause, lease):
    """Each request is a route's name and httpx's arguments.

    The first two workers are killed during a job, and each later one within `pause` seconds of finishing its first.
    A killed worker never returns: a new one, with a new folder, takes its place.
    """
    rng, shared = random.Random(0), {"WORDLATTICE_DATABASE_URL": database, "WORDLATTICE_JOB_LEASE_SECONDS": str(lease)}
    with ExitStack() as stack:

        def replica(name):
            (folder / name).mkdir()
            return stack.enter_context(running_server(folder / name, *flags, **shared, WORDLATTICE_JOBS_AT_ONCE="0"))

        def worker():
            return stack.enter_context(Worker(folder, *flags, "--data", f"scratch-{rng.random()}", **shared))

        with ThreadPoolExecutor() as pool:
            replicas = list(pool.map(replica, "ab"))
        jobs = [
            submit(replicas[number % 2], **_request(name, "jobs", number), **arguments)
            for number, (name, arguments) in enumerate(requests)
        ]
        began, workers = time.monotonic(), [worker(), worker()]
        until(lambda: replicas[0].get(jobs[0]).json()["started_at"])
        until(lambda: _kill_if_busy(workers, replicas[0], jobs))
        workers, doomed, kills, left = [worker(), worker()], {}, len(workers), list(jobs)
        while left and kills < most_kills:
            for at, each in enumerate(workers):
                if each not in doomed and each.has_logged("is done"):
                    doomed[each] = time.monotonic() + rng.uniform(0, pause)
                if doomed.get(each, float("inf")) <= time.monotonic() and kills < most_kills:
                    each.kill()
                    workers[at], kills = worker(), kills + 1
            if replicas[0].get(left[0]).json()["finished_at"]:
                del left[0]
            else:
                time.sleep(0.02)
        states = [ended(replicas[1 - number % 2], job) for number, job in enumerate(jobs)]
        seconds = time.monotonic() - began
        _compare(replicas[0], requests, states)
    return Survived(kills, sum(state["attempts"] > 1 for state in states), seconds)


def _kill_if_busy(workers, client, jobs):
    """They are frozen for the look, so that the job is still running when they die."""
    for each in workers:
        each.process.send_signal(signal.SIGSTOP)
    time.sleep(0.05)  # for a commit that was on its way
    statuses = (client.get(job).json()["status"] for job in jobs)
    busy = next(status for status in statuses if status != "done") == "running"
    for each in workers:
        each.process.send_signal(signal.SIGKILL if busy else signal.SIGCONT)
    return busy


def _request(name, index, number):
    return {"method": "PUT", "path": _PUT.format(index, number)} if name == "put" else {"path": f"/v1/{name}"}


def _compare(client, requests, states):
    words = set()
    for number, ((name, arguments), state) in enumerate(zip(requests, states, strict=True)):
        assert state["status"] == "done", state
        request = _request(name, "serial", number)
        serial = client.request(request.get("method", "POST"), request["path"], **arguments).raise_for_status()
        if name == "put":
            stored = client.get(_PUT.format("jobs", number)).json()
            assert state["result"] == serial.json() | {"replaced": False} | {
                k: stored[k] for k in ("indexed_at", "sequence")
            }
            words.update(stored["text"].split()[:2])
        else:
            assert client.get(state["result_url"]).content == serial.content
    ours, serial = (client.get(f"/v1/indexes/{index}").json() | {"name": None} for index in ("jobs", "serial"))
    assert ours == serial and ours["recordings"] == sum(name == "put" for name, _ in requests)
    found = set()
    for word in words:
        query = {"q": f'"{word}"', "limit": 1000}
        ours, serial = (client.get(f"/v1/indexes/{i}/search", params=query).json()["hits"] for i in ("jobs", "serial"))
        in_any_order = [sorted(repr(hit | {"sequence": None}) for hit in hits) for hits in (ours, serial)]
        assert in_any_order[0] == in_any_order[1], word
        found.update(hit["recording"] for hit in ours)
    assert len(found) == sum(name == "put" for name, _ in requests), "the searches didn't reach every recording"
