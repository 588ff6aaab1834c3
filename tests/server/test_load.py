"""A full queue, long work beside short, clients that leave, and shutting down."""

import asyncio
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import numpy as np
import pytest

from support.folders import LETTERS, npy, peak
from support.servers import started_server
from wordlattice.core.memory import claim_memory
from wordlattice.core.progress import report_progress
from wordlattice.service.memory_budget import FREE_BYTES, MODEST_BYTES, MemoryBudget
from wordlattice.service.scheduler import Scheduler

UNIT = MODEST_BYTES
SHORT = {"files": {"scores": npy(peak("C A T"))}, "data": {"units": LETTERS}}
NOISE = np.log(np.random.default_rng(0).dirichlet([0.3] * 400, 60_000)).astype(np.float16)
LONG = {"files": {"scores": npy(NOISE)}, "data": {"units": [*LETTERS, *map(chr, range(0x400, 0x400 + 371))]}}
"""It takes many seconds, so no test waits for its end."""


def gauge(client, name):
    return float(client.get("/metrics").text.split(f"\nwordlattice_{name} ")[1].split()[0])


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def sent(client, parts, held_back=0):
    """A connection on which the request has been sent, but for its last bytes; and those."""
    request = client.build_request("POST", "/v1/decode", **parts)
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    data = f"POST /v1/decode HTTP/1.1\r\n{head}\r\n".encode() + request.read()
    connection = socket.create_connection(("127.0.0.1", client.base_url.port))
    connection.sendall(data[: len(data) - held_back])
    return connection, data[len(data) - held_back :]


def test_one_core_serves_short_work_during_long_refuses_when_full_and_drains(tmp_path):
    (tmp_path / "none").mkdir()
    with (
        started_server(tmp_path, "--graphs", "none", "--threads", "1", WORDLATTICE_MAX_QUEUE="1") as (process, address),
        httpx.Client(base_url=address, timeout=60, trust_env=False) as client,
    ):
        long, _ = sent(client, LONG)
        until(lambda: gauge(client, "running") == 1)
        assert client.post("/v1/decode", **SHORT).json()["text"] == "CAT"
        slow, rest = sent(client, SHORT, held_back=10)
        until(lambda: gauge(client, "queue_depth") == 1)
        full = client.post("/v1/decode", **SHORT)
        assert (full.status_code, full.headers["retry-after"], client.get("/healthz").status_code) == (503, "1", 200)

        long.close()
        until(lambda: gauge(client, "running") == 0)
        assert gauge(client, "audio_seconds_total") == pytest.approx(0.03)  # the long one never finished
        assert client.post("/v1/decode", **SHORT).status_code == 200

        process.terminate()
        with pytest.raises(httpx.TransportError):
            until(lambda: client.get("/healthz").status_code != 200)
        with slow:
            slow.sendall(rest)
            assert b'"text":"CAT"' in slow.makefile("rb").read()
        process.wait(60)


def test_no_more_run_than_there_are_cores_and_all_finish():
    scheduler, lock, counts = Scheduler(cores=2), threading.Lock(), [0]

    def work(pieces):
        for _ in range(pieces):
            with lock:
                counts.append(counts[-1] + 1)
            time.sleep(0.005)
            with lock:
                counts.append(counts[-1] - 1)
            report_progress()
        return pieces

    async def all_of(sizes):
        return await asyncio.gather(*(scheduler.run(work, size) for size in sizes))

    sizes = [30, 30, 30, *[1, 2] * 20]
    assert run_apart(all_of(sizes)) == sizes
    assert (max(counts), scheduler.running) == (2, 0)


def run_apart(coroutine):
    with ThreadPoolExecutor(1) as apart:  # another test may have left an event loop in this thread
        return apart.submit(asyncio.run, coroutine).result(120)


async def eventually(condition):
    while not condition():
        await asyncio.sleep(0.005)


@pytest.fixture
def clock(monkeypatch):
    """The scheduler's time, which passes only when a piece of work says so."""
    now = [0.0]
    monkeypatch.setattr("wordlattice.service.scheduler.time", SimpleNamespace(monotonic=lambda: now[0]))
    return now


@pytest.mark.parametrize(("pieces", "most_between"), [(8, 0), (100, 6)])
def test_short_work_among_sixteen_long_ones_waits_for_no_round_of_them(clock, pieces, most_between):
    scheduler, log, stop = Scheduler(cores=1), [], threading.Event()

    def work(name, count):
        for piece in range(count):
            log.append(name)
            clock[0] += 0.1
            report_progress((piece + 1) / count)
            if stop.wait(0.0005):
                return

    async def scene():
        long = [asyncio.create_task(scheduler.run(work, number, 10**6)) for number in range(16)]
        await eventually(lambda: len(log) > 100)
        await scheduler.run(work, "short", pieces)
        stop.set()
        await asyncio.gather(*long)

    run_apart(scene())
    turns = [at for at, name in enumerate(log) if name == "short"]
    between = turns[-1] - turns[0] + 1 - pieces
    assert most_between / 2 <= between <= most_between  # and yet long work is never stopped altogether


def test_work_that_proves_long_at_its_start_lets_short_work_behind_it_go_first(clock):
    scheduler, log, arrived = Scheduler(cores=1), [], threading.Event()

    def work(name, first_share):
        arrived.wait()
        clock[0] += 0.002
        report_progress(first_share)
        log.append(name)

    async def scene():
        tasks = [asyncio.create_task(scheduler.run(work, *each)) for each in [("long", 1e-4)] * 5 + [("short", 0.04)]]
        await asyncio.sleep(0.3)
        arrived.set()
        await asyncio.gather(*tasks)

    run_apart(scene())
    assert log[0] == "short"


def test_memory_is_shared_by_what_work_claims_and_a_waiter_holds_no_core():
    scheduler, holding, finish = Scheduler(cores=1, memory=100 * UNIT), [], threading.Event()

    def large(size):
        claim_memory(size * UNIT)
        holding.append(size)
        while not finish.wait(0.01):
            report_progress()
        return size

    async def scene():
        tasks = []
        for count, size in enumerate([10**9, 60, 30], 1):  # the first may be of any size
            tasks.append(asyncio.create_task(scheduler.run(large, size)))
            await eventually(lambda: len(holding) == count)  # noqa: B023
        waiting, abandoned = (asyncio.create_task(scheduler.run(large, size)) for size in (20, 50))
        await asyncio.sleep(0.3)
        assert await asyncio.gather(*(scheduler.run(claim_memory, size) for size in (1, MODEST_BYTES))) == [None, None]
        abandoned.cancel()
        await asyncio.wait([abandoned])
        assert holding == [10**9, 60, 30]
        finish.set()
        return await asyncio.gather(*tasks, waiting)

    assert run_apart(scene()) == [10**9, 60, 30, 20]
    assert scheduler.running == 0


def test_work_that_grows_past_the_budget_side_by_side_all_ends():
    scheduler = Scheduler(cores=2, memory=100 * UNIT)

    def grow():
        for step in range(30):
            claim_memory(UNIT // 4 if step < 10 else 10 * UNIT)
            time.sleep(0.002)
            report_progress()
        return True

    async def scene():
        return await asyncio.gather(*(scheduler.run(grow) for _ in range(6)))

    assert run_apart(scene()) == [True] * 6


def test_a_flood_of_modest_requests_is_bounded_too_and_holds_up_no_short_one():
    budget, requests = MemoryBudget(8 * MODEST_BYTES), [object() for _ in range(20)]
    assert [budget.grant(request, MODEST_BYTES) for request in requests] == [True] * 5 + [False] * 15
    assert budget.grant(object(), FREE_BYTES)
    budget.release(requests[0])
    assert budget.grant(requests[5], MODEST_BYTES) and not budget.grant(requests[6], MODEST_BYTES)
