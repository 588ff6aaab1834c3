"""Several processes behind one port."""

import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.fleet import ended, submit, until
from support.jobs import SPELLED, noise
from support.servers import started_server

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds processes in /proc")
STALLED = b"POST /v1/decode HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n"


@contextmanager
def server(folder, **variables):
    """Yields the first process, and a client that makes a new connection for each request."""
    (folder / "none").mkdir()
    with (
        started_server(folder, "--graphs", "none", "--workers", "2", **variables) as (process, address),
        httpx.Client(base_url=address, timeout=120, trust_env=False, headers={"Connection": "close"}) as client,
    ):
        yield process, client


def second_of(process):
    children = " ".join(path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/children")).split()
    return next((int(pid) for pid in children if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()), None)


def has_ended(pid):
    return not (stat := Path(f"/proc/{pid}/stat")).exists() or " Z " in stat.read_text()


@contextmanager
def frozen(pid):
    """So that the other process has to take the connections."""
    os.kill(pid, signal.SIGSTOP)
    until(lambda: " T " in Path(f"/proc/{pid}/stat").read_text())
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def metric(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    [value] = [s.value for family in families for s in family.samples if (s.name, s.labels) == (name, labels)]
    return value


def connection_to(client, stack):
    """Returns once a process has accepted it."""
    connection = stack.enter_context(socket.create_connection(("127.0.0.1", client.base_url.port), 120))
    connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
    while b"alive" not in connection.recv(999):
        pass
    return connection


def test_limits_metrics_and_jobs_are_those_of_the_whole_server(tmp_path):
    variables = {"WORDLATTICE_THREADS": "2", "WORDLATTICE_MAX_QUEUE": "0"}
    with server(tmp_path, **variables) as (first, client), ExitStack() as stack:
        both, replies = (first.pid, second_of(first)), []
        for pid in both:
            with frozen(pid):
                replies.append(client.post("/v1/decode", **SPELLED).json())
        assert replies[0] == replies[1] and replies[0]["text"] == "THE CAT"
        assert metric(client, "wordlattice_request_seconds_count", route="decode") == 2
        with frozen(first.pid):
            job = submit(client, "/v1/decode", **SPELLED)
        assert ended(client, job)["result"] == replies[0]
        for pid in both:
            with frozen(pid):
                connection_to(client, stack).sendall(STALLED)
        until(lambda: metric(client, "wordlattice_queue_depth") == 2)
        for pid in both:
            with frozen(pid):
                assert client.post("/v1/decode", **SPELLED).status_code == 503

        os.kill(both[1], signal.SIGKILL)
        until(lambda: client.post("/v1/decode", **SPELLED).status_code == 200 if has_ended(both[1]) else False)
        again = until(lambda: (pid := second_of(first)) != both[1] and pid)
        with frozen(first.pid):
            assert client.post("/v1/decode", **SPELLED).json() == replies[0]
        first.kill()
        until(lambda: has_ended(again), 60)


def test_a_busy_process_sends_clients_on_and_every_process_drains(tmp_path):
    with server(tmp_path) as (first, client), ThreadPoolExecutor() as pool, ExitStack() as stack:
        second = second_of(first)
        with frozen(first.pid):
            (waiting := connection_to(client, stack)).sendall(STALLED)
            kept = {"Connection": "keep-alive"}
            until(lambda: client.post("/v1/decode", headers=kept, **SPELLED).headers.get("connection") == "close")
            waiting.close()
            client.get("/healthz", headers=kept)
            slow = pool.submit(client.post, "/v1/decode", **noise(20_000))
        until(lambda: metric(client, "wordlattice_running") == 1)
        first.terminate()
        assert slow.result().status_code == 200
        first.wait(60)
        assert has_ended(second)
