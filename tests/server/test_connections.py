"""Limits on a request's head, which comes before any key is checked."""

import socket
import threading

import pytest
import uvicorn
from starlette.responses import Response

from wordlattice.server import http_protocol as connections

START = b"GET / HTTP/1.1\r\nHost: localhost\r\n"


@pytest.fixture(scope="module")
def address():
    config = uvicorn.Config(Response("hello"), http=connections.Connection, lifespan="off", log_config=None)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        yield listener.getsockname()
        server.should_exit = True
        thread.join()


def replies(address, data):
    with socket.create_connection(address, 60) as client:
        client.sendall(data)
        return client.makefile("rb").read()


def test_a_head_within_the_limit_is_served(address):
    head = (START + b"Connection: close\r\nX: ").ljust(connections.MAX_HEAD_BYTES - 4, b"a") + b"\r\n\r\n"
    assert replies(address, head).endswith(b"hello")


def test_the_service_refuses_a_head_that_never_ends(no_models):
    head = (START + b"X: ").ljust(connections.MAX_HEAD_BYTES + 1, b"a")
    assert replies(("127.0.0.1", no_models.base_url.port), head).endswith(b"limited to 262144 bytes")


@pytest.mark.parametrize("data", [b"", START])
def test_a_client_that_stalls_in_its_head_is_dropped(address, monkeypatch, data):
    monkeypatch.setattr(connections, "HEAD_SECONDS", 0.2)
    assert replies(address, data) == b""
