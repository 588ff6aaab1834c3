"""Every route, the stream, the command and the library, on a small input and on two large ones, ten times apart.

For each: the time, and the memory that it took beyond what the process held before. Then how much both grew over the
last step. Linux only.
"""

import io
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import cache

import numpy as np
import soundfile
from websockets.sync.client import connect

from common import arguments, extra_memory, npy, scores, server, timed, transcripts
from wordlattice import Recognizer
from wordlattice.recognizer.lattice_formats import export_lattice
from wordlattice.service.warmup import warm_up

parser = arguments(__doc__)
parser.add_argument("--graphs", help="a folder with one large graph that takes the same scores")
parser.add_argument("--only", nargs="+", help="only the cases whose names hold one of these")
args = parser.parse_args()
HOUR, MINUTES, ALL = (1, 360, 3600), (1, 36, 360), "nbest,lattice,index"
CLEAN, TRUTH = scores(args.data, "dev-clean"), transcripts(args.data, "dev-clean")


@cache
def joined(name):
    return np.concatenate(list(scores(args.data, name).values()))


def speech(seconds, name="dev-clean"):
    return np.resize(joined(name), (50 * seconds, 32))


def said(seconds):
    """The transcripts of the utterances that `speech` begins."""
    keys = list(CLEAN) * (1 + 50 * seconds // len(joined("dev-clean")))
    ends = np.cumsum([len(CLEAN[key]) for key in keys])
    return " ".join(TRUTH[key] for key in keys[: ends.searchsorted(50 * seconds) + 1])


def pcm(seconds):
    files = sorted((args.data / "speech/dev-clean").glob("*.flac"))
    return np.resize(np.concatenate([soundfile.read(file, dtype="int16")[0] for file in files]), 16000 * seconds)


def wav(seconds):
    with tempfile.TemporaryFile() as file:
        soundfile.write(file, pcm(seconds), 16000, format="WAV")
        file.seek(0)
        return file.read()


def made_up(frames, units, peak):
    """A unit leads by `peak` for five frames at a time. Half of the time it is the first, and a tenth the second."""
    rng = np.random.default_rng(0)
    leaders = rng.choice(units, frames // 5, p=[0.5, 0.1, *[0.4 / (units - 2)] * (units - 2)]).repeat(5)
    logits = rng.standard_normal((frames, units), np.float32)
    logits[np.arange(frames), leaders] += peak
    return logits - np.log(np.exp(logits).sum(1, keepdims=True))


def post(route, method="POST", headers=None, **parts):
    files = {name: value for name, value in parts.items() if isinstance(value, bytes)}
    fields = {name: value for name, value in parts.items() if name not in files}

    def send(client):
        opened = {name: io.BytesIO(value) for name, value in files.items()}  # httpx sends bytes in quadratic time
        return client.request(method, route, files=opened, data=fields, headers=headers).raise_for_status()

    return send


def decoding(matrix, **options):
    return post("/v1/decode", scores=npy(matrix), include=ALL, **options)


def spelling(seconds, units, peak):
    names = json.dumps(["<blank>", " ", *(chr(0x4E00 + number) for number in range(units - 2))])
    return decoding(made_up(50 * seconds, units, peak), units=names)


def job(seconds):
    submit = post("/v1/decode", headers={"Prefer": "respond-async"}, scores=npy(speech(seconds)), include=ALL)

    def run(client):
        location = submit(client).headers["location"]
        while client.get(f"{location}/result").status_code == 409:
            time.sleep(0.02)

    return run


def stream(seconds):
    chunks = [chunk.tobytes() for chunk in pcm(seconds).reshape(-1, 3200)]

    def run(client):
        with connect(f"ws://127.0.0.1:{client.base_url.port}/v1/stream", proxy=None) as socket:
            socket.send(json.dumps({"config": {"sample_rate": 16000}}))
            for message in [*chunks, '{"eof": 1}']:
                socket.send(message)
                socket.recv()

    return run


def lattice(seconds):
    return post("/v1/decode", lattice=export_lattice(english().decode_scores(speech(seconds)), "slf"), include=ALL)


@cache
def english():
    warm_up(recognizer := Recognizer.load("en"))
    return recognizer


def library(seconds):
    matrix, recognizer = speech(seconds), english()
    return lambda _: (result := recognizer.decode_scores(matrix), result.nbest(), result.index())


HINTS = json.dumps(sorted({word for text in TRUTH.values() for word in text.split()})[:1000])
LOOP = "#JSGF V1.0; grammar any; public <any> = (" + " | ".join(json.loads(HINTS)[::10]) + ")*;"
ROUTES = {
    "decode, clean scores": (HOUR, lambda s: decoding(speech(s))),
    "decode, babble scores": (HOUR, lambda s: decoding(speech(s, "dev-babble"))),
    "decode, flat scores": (MINUTES, lambda s: decoding(made_up(50 * s, 32, 0))),
}
GRAPH_CASES = {name.replace("decode", "large graph"): case for name, case in ROUTES.items()}
ROUTES |= {
    "decode, audio": (HOUR, lambda s: post("/v1/decode", audio=wav(s), include=ALL)),
    "decode, 1,000 hints": (HOUR, lambda s: decoding(speech(s), hints=HINTS)),
    "decode, a loop of 100 words": (HOUR, lambda s: decoding(speech(s), grammar=LOOP)),
    "decode, an SLF lattice": (HOUR, lattice),
    "demo, peaked": (HOUR, lambda s: decoding(made_up(100 * s, 19, 9), model="demo")),
    "demo, flat": (MINUTES, lambda s: decoding(made_up(100 * s, 19, 0), model="demo")),
    "500 units, peaked": (HOUR, lambda s: spelling(s, 500, 20)),
    "5,000 units, peaked": (MINUTES, lambda s: spelling(s, 5000, 20)),
    "5,000 units, flat": ((1, 3, 30), lambda s: spelling(s, 5000, 0)),
    "align": (HOUR, lambda s: post("/v1/align", scores=npy(speech(s)), transcript=said(s))),
    "segment, 10 labels": (HOUR, lambda s: post("/v1/segment", scores=npy(speech(s)), transcript="0 4 " * 5)),
    "evaluate": (HOUR, lambda s: post("/v1/evaluate", scores=npy(speech(s)), reference=said(s))),
    "put a recording": (HOUR, lambda s: post("/v1/indexes/i/recordings/r", "PUT", scores=npy(speech(s)))),
    "job": (HOUR, job),
    "OpenAI transcription": (MINUTES, lambda s: post("/v1/audio/transcriptions", file=wav(s), model="en")),
    "stream": ((1, 12, 120), stream),
}


def measure(work, client, pid):
    """Quick work is repeated, and its median counts."""
    with extra_memory(pid) as megabytes:
        first, _ = timed(lambda: work(client))
    return np.median([timed(lambda: work(client))[0] for _ in range(min(int(2 / first), 100))] or [first]), megabytes[0]


def command(seconds):
    """The whole process counts, with its start-up."""
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, speech(seconds))
        arguments = [sys.executable, "-m", "wordlattice", "decode", file.name, "--include", ALL]
        took, (_, status, usage) = timed(
            lambda: os.wait4(subprocess.Popen(arguments, stdout=subprocess.DEVNULL).pid, 0)
        )
    assert status == 0
    return took, usage.ru_maxrss / 1024


def row(name, sizes, figures):
    cells = [
        f"{size} s: {1000 * took:,.1f} ms, {megabytes:.0f} MB"
        for size, (took, megabytes) in zip(sizes, figures, strict=True)
    ]
    (time_before, memory_before), (time_after, memory_after) = figures[-2:]
    growth = f"{time_after / time_before:.1f}x, " + (
        f"{memory_after / memory_before:.1f}x" if memory_before > 5 else "-"
    )
    print(f"| {name} | {' | '.join(cells)} | {growth} |", flush=True)


def wanted(name):
    return not args.only or any(part in name for part in args.only)


if wanted("command"):  # first, since a child's peak includes what its parent holds
    row("command", HOUR, [command(seconds) for seconds in HOUR])
for cases, flags in ((ROUTES, []), (GRAPH_CASES if args.graphs else {}, ["--graphs", args.graphs])):
    for name, (sizes, prepare) in cases.items():
        if wanted(name):
            with server(*flags) as (client, process):
                row(name, sizes, [measure(prepare(seconds), client, process.pid) for seconds in sizes])
if wanted("library"):
    row("library", HOUR, [measure(library(seconds), None, os.getpid()) for seconds in HOUR])
