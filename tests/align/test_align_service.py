import json
import subprocess

import numpy as np
import pytest

from support.folders import LETTERS, npy, peak, toy_model
from support.servers import COMMAND, running_server

SPEECH = npy(2 * peak("_ T H E | C A T | _ _ S A T _"))
ACTIONS = np.log(np.full((9, 3), 0.05) + 0.85 * np.eye(3)[[2, 2, 0, 0, 0, 0, 1, 1, 1]])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return toy_model(tmp_path_factory.mktemp("graphs") / "toy")


@pytest.fixture(scope="module")
def client(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with running_server(folder, "--graphs", model.parent, "--cache", folder / "cache") as client:
        yield client


def align(client, **fields):
    return client.post("/v1/align", files={"scores": ("talk.npy", SPEECH)}, data=fields)


def segment(client, files=None, **fields):
    return client.post("/v1/segment", files={"scores": npy(ACTIONS), **(files or {})}, data=fields)


def run(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)


def test_align_replies_with_words_path_and_phones(client):
    reply = align(client, transcript="The cat,\nnevertheless, sat.", include="phones").json()
    assert [tuple(word.values()) for word in reply["words"]] == [
        ("The", 0.02, 0.08, 1, 4, 1, "aligned", "THE", 1),
        ("cat,", 0.1, 0.16, 5, 8, 1, "aligned", "CAT", 1),
        ("nevertheless,", 0.16, 0.16, 8, 8, 0, "not_in_audio", "", 2),
        ("sat.", 0.22, 0.28, 11, 14, 1, "aligned", "SAT", 2),
    ]
    assert reply["path"][1] == {"label": "T", "start_frame": 1, "end_frame": 2}
    assert reply["phones"][-1] == {"label": "T", "start": 0.26, "end": 0.28, "word": 3}
    assert (reply["model"], reply["frames"], reply["skipped"], reply["warnings"]) == ("toy", 15, [], [])


def test_align_in_each_format(client):
    srt, vtt, ctm, grid = (
        align(client, transcript="The cat,\nnevertheless, sat.", format=form).text
        for form in ("srt", "vtt", "ctm", "textgrid")
    )
    assert srt == "1\n00:00:00,020 --> 00:00:00,220\nThe cat,\n\n2\n00:00:00,220 --> 00:00:00,280\nsat.\n\n"
    assert align(client, transcript=srt, format="vtt").text == vtt
    assert ctm.splitlines()[2] == "talk 1 0.220 0.060 sat. 1.0000"
    assert all(line in grid for line in ('text = "cat,"', 'text = "C"', 'mark = "nevertheless,"'))


def test_a_transcript_may_be_a_file_and_the_model_a_list_of_units(client):
    files = {"scores": SPEECH, "transcript": "\ufeffThe cat\r\nsat\r\n".encode(), "units": "\n".join(LETTERS).encode()}
    assert client.post("/v1/align", files=files, data={"format": "text"}).text == "The cat sat\n"


@pytest.mark.parametrize(
    ("fields", "status", "message"),
    [
        ({}, 422, "transcript is required"),
        ({"transcript": "?!"}, 422, "no words"),
        ({"transcript": "a" * 2000}, 413, "limit"),
        ({"transcript": "cat", "language": "xx"}, 422, "language"),
        ({"transcript": "cat " * 9, "strict": True}, 422, "no path"),
    ],
)
def test_align_refuses_with_the_cause(client, fields, status, message):
    reply = align(client, **fields)
    assert reply.status_code == status and message in reply.json()["detail"]


def test_segment_takes_its_lists_in_every_form(client):
    reply = segment(client, transcript=[2, 0, 1], mean_lengths=[4, 3, 2]).json()
    assert (reply["score"], reply["frame_labels"]) == (0, [2, 2, 0, 0, 0, 0, 1, 1, 1])
    assert reply["segments"][1] == {"label": 0, "start_frame": 2, "end_frame": 6, "fraction": 4 / 9}
    body = {"scores": ACTIONS.tolist(), "transcript": [2, 0, 1], "mean_lengths": [4, 3, 2]}
    files = {"transcript": b"\xef\xbb\xbf2\r\n0\r\n\r\n1", "mean_lengths": b"mean\r\n4.0e+00\r\n3\r\n2\r\n"}
    others = [
        client.post("/v1/segment", json=body),
        segment(client, transcript="2, 0 1", mean_lengths="[4, 3, 2]"),
        segment(client, files),
    ]
    assert [other.json() for other in others] == [reply] * 3


@pytest.mark.parametrize("candidates", ["[[0, 1], [2, 0, 1]]", ["[0, 1]", "[2, 0, 1]"], ["0 1", "2 0 1"]])
def test_segment_chooses_among_candidates(client, candidates):
    reply = segment(client, candidates=candidates).json()
    assert reply["candidate"] == 1 and reply["candidate_scores"][0] < reply["candidate_scores"][1] == 0


def test_segment_labels_may_be_names(client):
    files = {"units": b"0 pour milk\n1 stir\n2 SIL\n", "transcript": b"SIL\npour milk\nstir\n"}
    assert segment(client, files, format="text").text == "SIL\n" * 2 + "pour milk\n" * 4 + "stir\n" * 3
    reply = client.post("/v1/segment", files={"scores": npy(peak("C C A T"))}, data={"transcript": "C A T"})
    assert reply.json()["frame_labels"] == list("CCAT")


@pytest.mark.parametrize(
    ("files", "fields", "message"),
    [
        ({}, {"transcript": "0 1", "max_length": 4}, "no alignment exists"),
        ({}, {"transcript": "0", "candidates": "0"}, "either"),
        ({}, {"transcript": "[1.5]"}, "transcript"),
        ({}, {"transcript": "stir"}, "not a class number"),
        ({"mean_lengths": b"0 4\n1 3\n2 2\n"}, {"transcript": "0"}, "2 columns"),
        ({"mean_lengths": b"4\n3\nx\n"}, {"transcript": "0"}, "line 3"),
    ],
)
def test_segment_refuses_with_the_cause(client, files, fields, message):
    reply = segment(client, files, **fields)
    assert reply.status_code == 422 and message in reply.json()["detail"]


def test_the_command_finds_each_recordings_transcript(model, tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.npy").write_bytes(SPEECH)
    (tmp_path / "a.lab").write_text("The cat sat.")
    (tmp_path / "text").write_text("b THE CAT SAT\n")
    done = run("align", tmp_path, "-m", model, "--format", "text")
    assert (done.returncode, done.stdout) == (1, "a The cat sat.\nb THE CAT SAT\n")
    assert "c: no .txt or .lab file" in done.stderr


def test_lengths_feed_segment_and_come_from_it(tmp_path):
    (tmp_path / "video.npy").write_bytes(npy(ACTIONS))
    (tmp_path / "mapping").write_text("0 pour\n1 stir\n2 SIL\n")
    (tmp_path / "truth").write_text("pour\n" * 3 + "SIL\n" * 2 + "pour\n" * 7)
    means = run("lengths", "truth", "--units", "mapping", cwd=tmp_path).stdout
    assert means == "5\n4\n2\n"
    (tmp_path / "means").write_text(means)
    reply = run("segment", "video.npy", "--text", "2 0 1", "--mean-lengths", "means", cwd=tmp_path).stdout
    assert [part["end_frame"] for part in json.loads(reply)["segments"]] == [2, 6, 9]
    (tmp_path / "reply").write_text(reply)
    assert run("lengths", "reply", "--classes", 4, cwd=tmp_path).stdout == "4\n3\n2\n3\n"
