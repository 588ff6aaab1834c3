"""The examples of the API reference. A test runs each of them as the page shows it."""

from typing import Any

_ROOT = "http://localhost:8000"
_IN_PATHS = {"index": "talks", "id": "first", "name": "en"}
_AUDIO = "-F audio=@speech.wav"
_JSON = "-H 'Content-Type: application/json' -d"
_SUBMIT = f"""job=$(curl {_ROOT}/v1/decode {_AUDIO} \\
  -H 'Prefer: respond-async' -s -o /dev/null -w '%header{{location}}')
"""
_FLAGS = {
    "POST /v1/decode": [_AUDIO, "-F include=nbest"],
    "POST /v1/align": [_AUDIO, "-F 'transcript=The meeting starts at 9, in the large room.'"],
    "POST /v1/evaluate": [_AUDIO, "-F 'reference=the meeting starts at nine in the large room'"],
    "POST /v1/segment": [
        f"""{_JSON} '{{"scores": [[0.9, 0.1], [0.3, 0.7]], "scores_kind": "probs", "transcript": [0, 1]}}'"""
    ],
    "POST /v1/audio/transcriptions": ["-F file=@speech.wav", "-F model=whisper-1"],
    "PUT /v1/indexes/{index}/recordings/{id}": [_AUDIO, """-F 'metadata={"date": "2026-03-14"}'"""],
    "PATCH /v1/indexes/{index}/recordings/{id}": [f"""{_JSON} '{{"metadata": {{"date": "2026-03-15"}}}}'"""],
    "GET /v1/indexes/{index}/search": [
        """-G --data-urlencode 'q="large room"'""",
        "--data-urlencode 'meta.date[gte]=2026-01-01'",
    ],
    "GET /v1/jobs/{id}/result": ["--fail --retry 30 --retry-delay 1 --retry-all-errors"],
}
"""By method and path. A route that isn't here needs none."""

SAMPLE = f"curl -O {_ROOT}/static/speech.wav"
STREAM = """import json, wave
from websockets.sync.client import connect

with wave.open("speech.wav") as audio, connect("ws://localhost:8000/v1/stream") as socket:
    socket.send(json.dumps({"config": {"sample_rate": audio.getframerate()}}))
    while chunk := audio.readframes(audio.getframerate() // 5):
        socket.send(chunk)
        print(socket.recv())
    socket.send('{"eof": 1}')
    print(socket.recv())"""


def code_samples(source: str, language: str = "Shell") -> dict[str, Any]:
    """An example, in the extension of OpenAPI that viewers of it know."""
    return {"x-codeSamples": [{"lang": language, "source": source}]}


def curl_example(method: str, path: str) -> str:
    """Write a route's example. One for a job makes a job first."""
    is_job = path.startswith("/v1/jobs/{id}")
    url = _ROOT + (path.replace("/v1/jobs/{id}", "$job") if is_job else path.format_map(_IN_PATHS))
    flags = _FLAGS.get(f"{method} {path}", [])
    implied = method == "GET" or (method == "POST" and flags)
    command = " \\\n  ".join([f"curl {url}" if implied else f"curl -X {method} {url}", *flags])
    return _SUBMIT + command if is_job else command
