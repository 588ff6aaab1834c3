"""What the benchmarks share: their data, a server, and a stopwatch."""

import argparse
import io
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import jiwer
import numpy as np

SETS = {"dev-clean": "dev-clean", "dev-other": "dev-other", "dev-babble": "dev-clean"}
"""Each set of scores, and the folder of speech that has its transcripts."""


os.environ.setdefault("WORDLATTICE_GRAPHS", os.pathsep.join(["en", "demo"]))  # a script names any other model
os.environ.setdefault("WORDLATTICE_WORKERS", "1")  # so that one process holds all the memory


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder with speech/SET/{text,*.flac} and scores/{SET.npz,units.txt}")
    return parser


def transcripts(data, name):
    lines = (data / "speech" / SETS[name] / "text").read_text().lower().splitlines()
    return dict(line.split(" ", 1) for line in lines)


def scores(data, name):
    return dict(np.load(data / "scores" / f"{name}.npz"))


def npy(matrix):
    file = io.BytesIO()
    np.save(file, matrix)
    return file.getvalue()


def wer(truth, texts):
    return 100 * jiwer.wer([truth[key] for key in texts], [text.lower() for text in texts.values()])


def timed(work):
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def best_of(work, passes=3):
    """The seconds and the result of the quickest pass."""
    return min((timed(work) for _ in range(passes)), key=lambda pair: pair[0])


def peer(python, script, *args):
    """Run a script of `peers/` in the peer's own environment. It prints JSON."""
    command = [python, Path(__file__).parent / "peers" / script, *map(str, args)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


@contextmanager
def server(*flags):
    """A ready server's client and process."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as data, tempfile.TemporaryFile("w+") as log:
        command = [sys.executable, "-m", "wordlattice", "serve", "--port", str(port), "--data", data, *flags]
        process = subprocess.Popen(command, stderr=log)
        try:
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=3600, trust_env=False) as client:
                while process.poll() is None:
                    with suppress(httpx.TransportError):
                        if client.get("/readyz").is_success:
                            break
                    time.sleep(0.05)
                else:
                    log.seek(0)
                    sys.exit(log.read())
                yield client, process
        finally:
            process.terminate()
            process.wait()


def decode(client, part, body, **options):
    return client.post("/v1/decode", files={part: body}, data=options).raise_for_status().json()


def megabytes(pid, field):
    """A field of the process's status, such as `VmRSS`. Linux only."""
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024


def peak_megabytes(process):
    """The most memory that the process has held so far, mapped files included."""
    return megabytes(process.pid, "VmHWM")


@contextmanager
def extra_memory(pid):
    """Gives a list, and puts in it how many megabytes the process's peak rose above what it held at first."""
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # forgets the peak so far
    found, before = [], megabytes(pid, "VmRSS")
    yield found
    found.append(max(megabytes(pid, "VmHWM") - before, 0))
