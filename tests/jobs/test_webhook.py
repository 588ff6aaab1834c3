"""The webhook, against a receiver that checks signatures with the Standard Webhooks library."""

import base64
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from standardwebhooks import Webhook

from support.fleet import ended, submit, until
from support.jobs import SPELLED, noise
from support.servers import running_server, started_server

SECRET = "whsec_" + base64.b64encode(b"a key of twenty-four bytes").decode()


class Receiver(ThreadingHTTPServer):
    status = 200

    def __init__(self):
        self.calls = []  # of the status that was answered, and the job
        super().__init__(("127.0.0.1", 0), Handler)

    def told(self):
        return [job for status, job in self.calls if status == 200]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        job = Webhook(SECRET).verify(self.rfile.read(int(self.headers["content-length"])), dict(self.headers))
        assert self.headers["webhook-id"] == job["id"]
        self.server.calls.append((status := self.server.status, job))
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()


@pytest.fixture
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def variables(tmp_path, receiver):
    (tmp_path / "none").mkdir()
    url = f"http://127.0.0.1:{receiver.server_port}/hook?token=hidden"
    return {"WORDLATTICE_GRAPHS": "none", "WORDLATTICE_WEBHOOK_URL": url, "WORDLATTICE_WEBHOOK_SECRET": SECRET}


def test_each_end_of_a_job_is_told_once(tmp_path, receiver, variables):
    with running_server(tmp_path, **variables) as client:
        jobs = [submit(client, "/v1/decode", **each) for each in (SPELLED, {"json": {"lattice": "?"}}, noise(400_000))]
        client.delete(jobs[2])
        states = [ended(client, job) | {"result": None} for job in jobs]
        until(lambda: len(receiver.told()) >= 3)
        time.sleep(1.5)  # longer than the pause before a second try
    assert [state["status"] for state in states] == ["done", "failed", "cancelled"]
    assert sorted(receiver.told(), key=lambda job: job["created_at"])[:2] == states[:2] and len(receiver.calls) == 3


def test_a_call_is_tried_again_through_a_restart_and_past_the_jobs_expiry(tmp_path, receiver, variables):
    receiver.status = 307
    variables |= {"WORDLATTICE_KEEP_JOBS_SECONDS": "0.1", "WORDLATTICE_JOB_LEASE_SECONDS": "0.5"}
    with started_server(tmp_path, **variables) as (process, address):
        with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
            job = submit(client, "/v1/decode", **SPELLED)
        until(lambda: (tmp_path / "server.log").read_text().count("it answered 307") == 2)
        process.kill()
    assert "hidden" not in (tmp_path / "server.log").read_text()
    receiver.status = 200
    with running_server(tmp_path, **variables):
        assert [f"/v1/jobs/{each['id']}" for each in until(receiver.told)] == [job]
