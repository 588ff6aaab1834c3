"""The HTTP contract, against a real server."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pydantic import TypeAdapter

from support.audio import saved
from support.folders import LETTERS, npy, peak, toy_model
from support.networks import level_network, onnx_model
from support.paths import ROOT
from support.servers import COMMAND, running_server
from wordlattice.service.operations.decode import DecodeReply

CAT = peak(["T", "H", "E", "|", "C", "A", {"T": 0.7, "P": 0.3}])
WAVE = saved(np.repeat([0, 0.5, 0, -0.5, 0], 1600))
LIMITS = {"MAX_UPLOAD_BYTES": 30_000_000, "MAX_TEXT_BYTES": 100_000, "MAX_AUDIO_SECONDS": 700, "MAX_FRAMES": 5000}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    toy_model(folder / "graphs/toy")
    onnx_model(folder / "more/levels", level_network())
    shutil.copytree(ROOT / "graphs/demo", folder / "graphs/demo")
    flags = ("--graphs", "graphs", "--graphs", "more", "--default-model", "toy", "--cache", "cache")
    with running_server(folder, *flags, **{f"WORDLATTICE_{k}": str(v) for k, v in LIMITS.items()}) as client:
        yield client


def post(client, scores=CAT, **fields):
    return client.post("/v1/decode", files={"scores": ("cat.npy", npy(scores))}, data=fields)


def assert_problem(reply, status, detail):
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json"), reply.text
    assert reply.json()["status"] == status
    assert detail in reply.json()["detail"]


def test_a_full_reply(client):
    reply = post(client, include="nbest,lattice,index,path").json()
    assert TypeAdapter(DecodeReply).dump_python(TypeAdapter(DecodeReply).validate_python(reply), mode="json") == reply
    assert (reply["model"], reply["text"], reply["frames"], reply["duration"]) == ("toy", "the cat", 7, 0.14)
    assert [(w["word"], w["start"], w["end"]) for w in reply["words"]] == [("the", 0, 0.06), ("cat", 0.08, 0.14)]
    assert [h["text"] for h in reply["nbest"][:2]] == ["the cat", "the cap"]
    assert [e["word"] for e in reply["index"][:3]] == ["the", "cat", "cap"]
    assert "".join(run["label"] for run in reply["path"]) == "THE|CAT"
    lattice, cost = reply["lattice"], reply["cost"]
    assert sum(arc["posterior"] for arc in lattice["arcs"] if arc["from"] == 0) == pytest.approx(1)
    assert {arc["word"] for arc in lattice["arcs"]} >= {None, "the", "cat", "cap"}
    total = cost["graph"] + lattice["acoustic_scale"] * cost["acoustic"] + 2 * lattice["word_penalty"]
    assert cost["total"] == pytest.approx(total, abs=1e-3)


def test_only_what_was_asked_for(client):
    assert not {"nbest", "lattice", "index", "path", "hints"} & set(post(client).json())
    reply = post(client, nbest=500)
    assert [warning["code"] for warning in reply.json()["warnings"]] == [reply.headers["wordlattice-warnings"]]
    assert reply.json()["warnings"][0]["code"] == "short_nbest"


def test_options_travel_in_the_query_the_form_or_json(client):
    options = {"include": ["index", "path"], "hints": ["cap", "new york"], "nbest": 2, "index_best_only": True}
    files = {"scores": ("s", npy(CAT))}
    replies = [
        post(client, **options),
        post(client, **options | {"hints": json.dumps(options["hints"]), "include": "index, path", "beam": ""}),
        client.post("/v1/decode", params=options, files=files),
        client.post("/v1/decode", params={"nbest": 2}, json={"scores": CAT.tolist(), "beam": None} | options),
        client.post(
            "/v1/decode",
            files=files | {"hints": ("h.txt", "\ufeffcap\r\n\r\nnew york\r\n".encode())},
            data={key: value for key, value in options.items() if key != "hints"},
        ),
    ]
    assert replies[0].json()["text"] == "the cap"
    assert [reply.json() for reply in replies] == [replies[0].json()] * len(replies)


def test_audio_as_a_part_as_the_body_and_headerless(client):
    replies = [
        client.post("/v1/decode?model=levels", files={"audio": ("a.wav", WAVE)}),
        client.post(
            "/v1/decode?model=levels", content=WAVE, headers={"content-type": "application/x-www-form-urlencoded"}
        ),
        client.post("/v1/decode?model=levels", content=iter([WAVE[:100], WAVE[100:]])),
        client.post("/v1/decode?model=levels&sample_rate=16000", content=WAVE[44:]),
    ]
    assert {(r.json()["text"], r.json()["duration"], r.json()["sample_rate"]) for r in replies} == {
        ("updown", 0.5, 16000)
    }


def test_a_large_upload_goes_through_in_windows(client):
    wave = saved(np.tile(np.repeat([0, 0.5, 0, -0.5, 0], 1600), 1300))
    reply = client.post("/v1/decode?model=levels&include=path", files={"audio": ("a.wav", wave[:-100])}).json()
    assert [run["start_frame"] for run in reply["path"] if run["label"] == "up"] == list(range(10, 65000, 50))
    assert [warning["code"] for warning in reply["warnings"]] == ["truncated_audio"]


def test_the_demo_model_on_the_example(client):
    files = {"scores": (ROOT / "examples/demo-scores.csv").read_bytes()}
    reply = client.post("/v1/decode?model=demo&nbest=3", files=files).json()
    assert [h["text"] for h in reply["nbest"]] == ["go stop", "go top", "no stop"]
    assert [(w["start_frame"], w["end_frame"]) for w in reply["words"]] == [(4, 14), (19, 35)]


def test_units_in_place_of_a_model(client):
    names = ["é", "«", " ", "_"]
    scores = np.log(np.eye(4)[[0, 3, 0, 2, 1]] + 1e-6) - 1e-3
    listed = client.post("/v1/decode", json={"scores": scores.tolist(), "units": names, "blank": "_", "frame_shift": 1})
    assert [(w["word"], w["end"]) for w in listed.json()["words"]] == [("éé", 3), ("«", 5)]
    files = {"scores": npy(scores), "units": "é« ".encode()}
    assert client.post("/v1/decode?blank=-1&separators=é&separators= ", files=files).json()["text"] == "«"
    assert_problem(client.post("/v1/decode", files=files), 422, "set `blank` to its column")
    assert post(client, units=LETTERS).json()["text"] == "THE CAT"


@pytest.mark.parametrize(
    ("name", "media_type", "start"),
    [
        ("text", "text/plain", "the cat\n"),
        ("ctm", "text/plain", "cat 1 0.000 0.060 the "),
        ("srt", "application/x-subrip", "1\n00:00:00,000 --> 00:00:00,140\nthe cat\n"),
        ("vtt", "text/vtt", "WEBVTT\n\n00:00:00.000 --> "),
    ],
)
def test_formats(client, name, media_type, start):
    reply = post(client, format=name)
    assert (reply.headers["content-type"], reply.text[: len(start)]) == (f"{media_type}; charset=utf-8", start)


@pytest.mark.parametrize(
    ("fields", "status", "detail"),
    [
        ({"n_best": 3}, 422, "unknown option 'n_best'; did you mean 'nbest'?"),
        ({"model": "tyo"}, 404, "did you mean 'toy'?"),
        ({"model": "../more/levels"}, 404, "there is no model"),
        ({"beam": "nan"}, 422, "option beam"),
        ({"word_penalty": "inf"}, 422, "option word_penalty"),
        ({"nbest": 1001}, 422, "less than or equal to 1000"),
        ({"include": "latice"}, 422, "'lattice'"),
        ({"beam": [1, 2]}, 422, "more than once"),
        ({"channel": 0}, 422, "`channel` doesn't apply to scores"),
        ({"frame_shift": 0.01}, 422, "the model's is 0.02"),
        ({"blank": "_"}, 422, "go with `units`"),
        ({"units": LETTERS, "model": "toy"}, 422, "either it or `model`"),
        ({"hints": "x" * 201}, 413, "200 characters"),
        ({"scores": np.exp(CAT)}, 422, "set scores_kind to probs"),
        ({"scores": CAT, "scores_kind": "probs"}, 422, "frame 0, column 0"),
        ({"scores": CAT.T}, 422, "it looks transposed"),
        ({"scores": CAT[:, 1:]}, 422, "frames x 29 units, but the shape is 7 x 28"),
        ({"scores": CAT[:0]}, 422, "empty"),
        ({"scores": CAT * np.nan}, 422, "NaN"),
        ({"scores": np.zeros((5001, 29))}, 413, "5000 frames"),
    ],
)
def test_bad_options_and_scores(client, fields, status, detail):
    assert_problem(post(client, **fields), status, detail)


FORM, JSON = {"content-type": "multipart/form-data; boundary=b"}, {"content-type": "application/json"}


@pytest.mark.parametrize(
    ("request_parts", "status", "detail"),
    [
        ({}, 422, "exactly one input"),
        ({"files": {"audio": WAVE, "scores": npy(CAT)}}, 422, "exactly one input"),
        ({"files": [("audio", WAVE), ("audio", WAVE)]}, 422, "two `audio` parts"),
        ({"files": {"file": WAVE}}, 422, "an input is named `audio` or `scores`"),
        ({"files": {"audio": WAVE}}, 422, "takes `scores` and not audio"),
        ({"files": {"audio": b"hello\n" * 99}, "params": {"model": "levels"}}, 415, "send WAV, FLAC"),
        ({"files": {"scores": b"0," * 60_000}}, 413, "scores as text are limited"),
        ({"content": npy(CAT)}, 415, "file part named `scores`"),
        (
            {"content": b'--b\r\nContent-Disposition: form-data; name="audio"\r\n\r\nRIFF', "headers": FORM},
            422,
            "cut short",
        ),
        ({"content": b"--b\r\n\x00\r\n", "headers": FORM}, 422, "malformed"),
        ({"content": b"{", "headers": JSON}, 422, "invalid JSON"),
        ({"content": b"[" * 50_000, "headers": JSON}, 422, "invalid JSON"),
        ({"content": b" " * 100_001, "headers": JSON}, 413, "100000 bytes"),
        ({"json": [[0]]}, 422, "a JSON body is an object"),
        ({"json": {"scores": {"a": 1}}}, 422, "rows of numbers"),
        ({"json": {"scores": "/etc/passwd"}}, 422, "no row of numbers"),
        ({"json": {"audio": "speech.wav"}}, 422, "can't be sent in JSON"),
        ({"json": {"scores": [[0]], "hints": [{}], "include": 3}}, 422, "option include"),
        ({"content": bytes(30_000_001)}, 413, "30000000 bytes"),
        ({"content": [bytes(1_000_000)] * 31}, 413, "30000000 bytes"),
        ({"content": saved(np.zeros(701_000), 1000, "FLAC"), "params": {"model": "levels"}}, 413, "700 s"),
    ],
)
def test_bad_bodies(client, request_parts, status, detail):
    assert_problem(client.post("/v1/decode", **request_parts), status, detail)


def test_the_catalog_and_the_probes(client):
    listing = client.get("/v1/models").json()
    found = {model["id"]: (model["default"], model["inputs"]) for model in listing["data"]}
    assert found == {"demo": (False, ["scores"]), "toy": (True, ["scores"]), "levels": (False, ["audio", "scores"])}
    assert client.get("/v1/models/toy").json()["units"] == LETTERS
    assert [client.get(path).json()["status"] for path in ("/healthz", "/readyz")] == ["alive", "ready"]
    assert_problem(client.get("/v1/models/none"), 404, "there is no model 'none'")
    assert_problem(client.get("/v1/decode"), 405, "method not allowed")
    assert_problem(client.get("/nowhere"), 404, "/openapi.json")


def test_parallel_requests_equal_serial_ones_while_the_probe_answers(client):
    rng = np.random.default_rng(0)
    inputs = [np.log(rng.dirichlet([0.05] * 29, 150) + 1e-9) for _ in range(32)]

    def decode(scores):
        return post(client, scores, include="nbest,lattice,index").content

    with ThreadPoolExecutor(32) as pool:
        parallel = pool.map(decode, inputs)
        assert client.get("/healthz").status_code == 200
    assert list(parallel) == list(map(decode, inputs))


def test_a_model_that_does_not_load_stops_the_start(tmp_path):
    (toy_model(tmp_path / "graphs/bad") / "lm.arpa").write_text("not a model")
    command = [
        *COMMAND,
        "serve",
        "--port",
        "0",
        "--graphs",
        tmp_path / "graphs",
        "--data",
        tmp_path,
        "--cache",
        tmp_path,
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith(f"error: {tmp_path / 'graphs/bad/lm.arpa'}: it is not an ARPA file")


def test_a_port_in_use_is_named(client):
    command = [*COMMAND, "serve", "--port", str(client.base_url.port)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    assert (done.returncode, "choose another --host or --port" in done.stderr) == (1, True)
