"""The real service, in its own process, on a free loopback port."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx

COMMAND = [sys.executable, "-m", "wordlattice"]


@contextmanager
def started_server(folder, *flags, command=COMMAND, **variables):
    """Yields the process and its address. It is one process, unless the test says otherwise."""
    log = folder / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, "serve", "--port", "0", "--data", folder / "data", *flags],
            stderr=output,
            cwd=folder,
            env=os.environ | {"WORDLATTICE_WORKERS": "1"} | variables,
        )
    try:
        deadline = time.monotonic() + 600
        while not (ready := re.search(r'ready at ([^\s"]+)', log.read_text())):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield process, ready[1]
    finally:
        process.terminate()
        process.wait(60)
    assert "Traceback" not in log.read_text()


@contextmanager
def running_server(folder, *flags, **variables):
    """Yields a client."""
    with (
        started_server(folder, *flags, **variables) as (_, address),
        httpx.Client(base_url=address, timeout=300, trust_env=False) as client,
    ):
        yield client
