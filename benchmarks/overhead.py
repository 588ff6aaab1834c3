"""The second start, and one second of scores on `demo` beside the same request to an empty FastAPI route."""

import argparse
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np

from common import npy, peak_megabytes, server, timed

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--graphs", help="also time the start with this folder of models")
args = parser.parse_args()
HERE = Path(__file__).resolve().parent

for flags in [[], *([["--graphs", args.graphs]] if args.graphs else [])]:
    starts = []
    with tempfile.TemporaryDirectory() as data:  # the first start creates the database
        for _ in range(6):
            began = time.perf_counter()
            with server(*flags, "--data", data) as (_, process):
                starts.append((time.perf_counter() - began, peak_megabytes(process)))
    seconds, megabytes = np.median(starts[1:], 0)
    print(f"{flags[-1] if flags else 'en and demo'}: ready in {seconds:.2f} s, with {megabytes:.0f} MB")

rows = np.loadtxt(HERE.parent / "examples/demo-scores.csv", np.float32, delimiter=",", skiprows=1)
request = {"params": {"model": "demo"}, "files": {"scores": npy(np.resize(rows, (100, rows.shape[1])))}}
with socket.create_server(("127.0.0.1", 0)) as listener, server() as (ours, _):
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    command = [sys.executable, HERE / "peers/empty_route.py", str(listener.fileno())]
    with subprocess.Popen(command, pass_fds=[listener.fileno()]) as process:
        empty = httpx.Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=60, trust_env=False)
        try:
            spent = [
                [timed(lambda c=client: c.post("/v1/decode", **request).raise_for_status())[0] for _ in range(200)]
                for client in [ours, empty] * 10
            ]
        finally:
            process.terminate()
full, nothing = (1000 * np.median(spent[side::2]) for side in (0, 1))
print(f"a request: {full:.2f} ms, and {nothing:.2f} ms to an empty route: {full - nothing:.2f} ms more")
