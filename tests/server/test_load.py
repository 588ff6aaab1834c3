"""A full queue, long work beside short, clients that leave, and shutting down."""

import asyncio
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest

from support.folders import LETTERS, npy, peak
from support.servers import started_server
from wordlattice.core.progress import report_progress
from wordlattice.service.scheduler import Scheduler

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
    scheduler, lock, counts = Scheduler(cores=2, queue=100), threading.Lock(), [0]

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
        return await asyncio.gather(*(scheduler.run(work, size, large=size > 20) for size in sizes))

    sizes = [30, 30, 30, *[1, 2] * 20]
    with ThreadPoolExecutor(1) as apart:  # another test may have left an event loop in this thread
        assert apart.submit(asyncio.run, all_of(sizes)).result() == sizes
    assert (max(counts), scheduler.running, scheduler.places) == (2, 0, 0)
