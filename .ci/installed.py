"""Installs the package as a user would, with the newest dependencies that it allows, and uses it outside the checkout.

From a built wheel, into an empty environment: every container format, a job, a stream and a keyword search. From a git
URL: one request.
"""

import io
import json
import shutil
import subprocess
import sys
import tempfile
import venv
import wave
from pathlib import Path

import av
from websockets.sync.client import connect

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.fleet import ended, submit  # noqa: E402
from support.servers import running_server  # noqa: E402

SAID = "the meeting starts at nine in the large room"
FORMATS = [
    ("wav", "pcm_s24le"),
    ("wav", "pcm_mulaw"),
    ("aiff", "pcm_s16be"),
    ("caf", "alac"),
    ("flac", "flac"),
    ("mp3", "libmp3lame"),
    ("ogg", "libopus"),
    ("webm", "libopus"),
    ("matroska", "flac"),
    ("mp4", "aac"),
    ("adts", "aac"),
    ("mpegts", "mp2"),
]


def converted(speech, container, codec):
    file = io.BytesIO()
    with av.open(io.BytesIO(speech)) as source, av.open(file, "w", container) as output:
        stream = output.add_stream(codec, 48000, layout="mono")
        for frame in [*source.decode(audio=0), None]:
            output.mux(stream.encode(frame))
    return file.getvalue()


def decode_the_sample(client):
    for page in ("/", "/docs", "/static/js/page.js"):
        client.get(page).raise_for_status()
    speech = client.get("/static/speech.wav").content
    reply = client.post("/v1/decode", files={"audio": speech})
    assert reply.json().get("text") == SAID, reply.text
    return speech


def use_everything(client):
    speech = decode_the_sample(client)
    for container, codec in FORMATS:
        reply = client.post("/v1/decode", content=converted(speech, container, codec))
        assert reply.json().get("text") == SAID, (container, codec, reply.text)

    job = ended(client, submit(client, "/v1/indexes/i/recordings/r", "PUT", content=converted(speech, "flac", "flac")))
    assert job["status"] == "done", job
    hits = client.get("/v1/indexes/i/search", params={"q": '"at 9"'}).json()
    assert [hit["recording"] for hit in hits["hits"]] == ["r"], hits

    with wave.open(io.BytesIO(speech)) as file, connect(f"ws://127.0.0.1:{client.base_url.port}", proxy=None) as stream:
        stream.send(json.dumps({"config": {"sample_rate": file.getframerate()}}))
        stream.send(file.readframes(file.getnframes()))
        stream.send('{"eof": 1}')
        heard = " ".join(json.loads(message).get("text", "") for message in stream)
    assert heard.split() == SAID.split(), heard


def install(environment, *arguments):
    subprocess.run([environment / "bin/python", "-m", "pip", "install", "--quiet", *arguments], check=True)
    [site] = environment.glob("lib/*/site-packages")
    for compiled in (ROOT / "app").rglob("*.nb[ic]"):  # the tests' kernels; another numba passes them over
        (copy := site / compiled.relative_to(ROOT / "app")).parent.mkdir(exist_ok=True)
        shutil.copyfile(compiled, copy)


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    subprocess.run([sys.executable, "-m", "build", "--quiet", "--outdir", folder, ROOT], check=True)
    venv.create(environment := folder / "environment", with_pip=True)
    for kind, arguments, use in (
        ("a wheel", [next(folder.glob("*.whl"))], use_everything),
        ("git", ["--force-reinstall", "--no-deps", f"git+{ROOT.as_uri()}"], decode_the_sample),
    ):
        install(environment, *arguments)
        with running_server(
            folder, "--graphs", "en", command=[environment / "bin/wordlattice"], PYTHONPATH=""
        ) as client:
            use(client)
        print(f"installed from {kind}: it works")
