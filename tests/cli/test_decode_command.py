"""`wordlattice decode`: what it reads, and what it writes."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile

from support.commands import failure, output, run
from support.folders import npy, peak, toy_model
from wordlattice.audio.read import read_audio
from wordlattice.core.errors import ModelError
from wordlattice.core.limits import Limits
from wordlattice.corpus.kaldi_data_dir import cut
from wordlattice.corpus.sources import list_corpus
from wordlattice.recognizer.recognizer import Recognizer

SCORES = {"one": peak("C A T"), "two": peak("A | H A T")}
BOTH = "one cat\ntwo a hat\n"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy_model(Path("toy"))
    Path("in").mkdir()
    for name, matrix in SCORES.items():
        Path(f"in/{name}.npy").write_bytes(npy(matrix))


def decode(*arguments, **more):
    return output("decode", "--model", "toy", *arguments, **more)


def test_files_folders_archives_and_scripts_give_the_same_lines():
    entries = [
        f"{name} \0BFM ".encode() + struct.pack("<bibi", 4, len(matrix), 4, matrix.shape[1]) + matrix.tobytes()
        for name, matrix in SCORES.items()
    ]
    Path("all.ark").write_bytes(b"".join(entries))
    Path("all.txt").write_text(
        "".join(f"{k} [\n{chr(10).join(' '.join(map(str, r)) for r in m)} ]\n" for k, m in SCORES.items())
    )
    Path("in/feats.scp").write_text(f"\ufeffone\tall.ark:4\r\n\r\ntwo  ../all.ark:{len(entries[0]) + 4} \r\n")
    np.savez("all.npz", **SCORES)
    for inputs in ("in", "in/one.npy in/two.npy -j 1", "ark:all.ark", "all.txt", "in/feats.scp", "all.npz"):
        assert decode(*inputs.split()) == BOTH, inputs
    assert decode("-", stdin=b"".join(entries)) == BOTH
    assert decode("in/one.npy") == "cat\n"


def test_options_and_formats_are_those_of_the_route():
    Path("hints.txt").write_text("zorb\n")
    replies = list(map(json.loads, decode("in", "--nbest", 2, "--hints-file", "hints.txt").splitlines()))
    assert [(reply["id"], reply["nbest"][0]["text"], reply["hints"]) for reply in replies] == [
        ("one", "cat", ["zorb"]),
        ("two", "a hat", ["zorb"]),
    ]
    assert [line.split()[::4] for line in decode("in", "--format", "ctm").splitlines()][-1] == ["two", "hat"]
    assert "beam is '-1'" in failure("decode", "in", "--model", "absent", "--beam", -1)
    Path("lat.ark").write_bytes(run("decode", "-m", "toy", "in", "--format", "kaldi").stdout_bytes)
    assert decode("lat.ark") == BOTH


def test_output_files_replace_nothing_and_stay_in_their_folder():
    assert "--output-dir" in failure("decode", "-m", "toy", "in", "--format", "srt")
    Path("in/two.txt").write_text("mine")
    assert "two.txt exists" in failure("decode", "-m", "toy", "in", "-o", "in")
    assert Path("in/two.txt").read_text() == "mine" and not Path("in/one.txt").exists()
    decode("in", "-o", "in", "--overwrite")
    assert Path("in/two.txt").read_text() == "a hat\n"
    Path("x.scp").write_text("../up in/one.npy\n")
    decode("x.scp", "-o", "out", "--format", "vtt")
    assert list(Path().rglob("*.vtt")) == [Path("out/_/up.vtt")]


def test_one_failure_leaves_the_rest_and_no_command_is_run():
    Path("in/bad.npy").write_bytes(npy(np.zeros((2, 3))))
    result = run("decode", "-m", "toy", "in")
    assert (result.stdout, str(result.exception)) == (BOTH, "1 of 3 recordings failed") and "bad: " in result.stderr
    Path("wav.scp").write_text("a in/one.npy\nb touch ran |\n")
    assert "line 2 is a command" in failure("decode", "-m", "toy", "wav.scp") and not Path("ran").exists()
    assert "second recording is called 'one'" in failure("decode", "-m", "toy", "in/one.npy", "in/one.npy")
    assert "No such file" in failure("decode", "-m", "toy", "absent.wav")


def test_a_kaldi_data_folder_is_cut_by_its_segments_and_pooled_by_its_speakers(shared):
    digits = shared / "reference/kaldi-digits"
    command = ("decode", "-m", digits / "model", "--beam", 60)
    wanted = [line.strip() for line in (digits / "expected/best.txt").read_text().splitlines()]
    assert output(*command, digits / "wav.scp").splitlines() == wanted

    files = [digits / f"wav/utt0{number}.wav" for number in (1, 2)]
    first, second = (soundfile.read(file, dtype="int16")[0] for file in files)
    soundfile.write("in/long.flac", np.r_[first, np.zeros(-len(first) % 8000, "int16"), second], 8000)
    Path("in/wav.scp").write_text("long long.flac\n")
    Path("in/segments").write_text(f"utt01 long 0 {len(first) / 8000}\nutt02 long {-(-len(first) // 8000)} -1\n")
    assert output(*command, "in").splitlines() == wanted[:2]

    alone = [json.loads(line)["cost"]["total"] for line in output(*command[:3], "in", "--format", "json").splitlines()]
    Path("in/utt2spk").write_text("utt01 s\nutt02 s\n")
    pooled = [json.loads(line)["cost"]["total"] for line in output(*command[:3], "in", "--format", "json").splitlines()]
    speaker = Recognizer.load(digits / "model").for_speaker(files)
    assert pooled == pytest.approx([speaker.decode_audio(file).best.cost.total for file in files], abs=0.01)
    assert pooled != pytest.approx(alone, abs=0.1)


def test_a_folder_gives_every_recording_and_counts_what_it_skips():
    tone = np.zeros(800, "int16")
    for folder in ("calls", "elsewhere"):
        Path(folder).mkdir()
    for name in ("calls/a.aiff", "calls/b.wav", "calls/b.flac", "calls/.hidden.wav", "elsewhere/c.wav"):
        soundfile.write(name, tone, 8000)
    soundfile.write("calls/d.recording", tone, 8000, format="WAV")
    for name in ("e.MOV", "a.txt", "a.json", "text", ".DS_Store", "notes.txt", "scores.npy"):
        Path("calls", name).write_text("words")
    for name, target in (("linked", "../elsewhere"), ("loop", "."), ("broken.wav", "absent")):
        Path("calls", name).symlink_to(target)
    sources, skipped = list_corpus(["calls"], Limits())
    assert [source.name for source in sources] == ["a", "b.flac", "b.wav", "d", "e", "linked/c"]
    assert [path.name for path in skipped] == [".hidden.wav", "broken.wav", "loop", "notes.txt", "scores.npy"]
    Path("in/three.doc").write_text("words")
    result = run("decode", "-m", "toy", "in")
    assert result.stdout == BOTH and "skipped 1 " in result.stderr and "three.doc" in result.stderr


@pytest.mark.parametrize("separator", [",", "\t", " ", ";"])
def test_scores_as_text_on_standard_input(separator):
    assert decode("-", stdin="\n".join(separator.join(map(str, row)) for row in SCORES["one"])) == "cat\n"


def test_a_list_file_has_an_item_a_line_though_it_begin_with_a_bracket():
    Path("text").write_text("a the cat\n")
    Path("heard").write_text("a [noise] the uh cat\n")
    for ignored in ("[noise]\r\nuh\r\n", ' ["[noise]",\n "uh"]\n'):
        Path("ignored").write_text(ignored)
        assert "%WER 0.00" in output("score", "text", "heard", "--ignore-file", "ignored")
    Path("ignored").write_text('["[noise]",\n "uh",]\n')
    assert "JSON list" in failure("score", "text", "heard", "--ignore-file", "ignored")


def test_segments_may_name_a_channel():
    soundfile.write("in/call.wav", np.tile([0.25, -0.5], (8000, 1)), 8000)
    Path("in/wav.scp").write_text("call call.wav\n")
    Path("in/segments").write_text("left call 0 0.5 0\nright call 0.5 -1 1\n")

    def read(file, channel):
        return read_audio(file, 8000, max_seconds=10, channel=channel)

    parts = [source.load().mono for source in cut(list_corpus(["in"], Limits()).sources, read)]
    assert [(len(part), part.mean()) for part in parts] == [(4000, 0.25), (4000, -0.5)]


def test_an_empty_list_of_phrases_and_options_that_would_do_nothing_are_refused():
    Path("empty").write_bytes(b"\xef\xbb\xbf\r\n")
    assert "it is empty" in failure("decode", "-m", "toy", "in/one.npy", "--phrases-file", "empty")
    assert decode("in/one.npy", "--hints-file", "empty") == "cat\n"
    align = ("align", "-m", "toy", "in/one.npy", "--text", "cat")
    assert "can't show phones" in failure(*align, "--include", "phones", "--format", "srt")
    Path("in/text").write_text("one cat\n")
    assert "single words" in failure("score", "in", "in/text", "--ignore", "you know")


def test_a_recording_is_aligned_with_the_transcript_in_its_own_folder():
    Path("other").mkdir()
    Path("in/two.npy").rename("other/two.npy")
    for name, text in {"in/one.txt": "Cat!", "in/two.txt": "the cap", "other/two.lab": "A hat."}.items():
        Path(name).write_text(text)
    assert output("align", "-m", "toy", "in/one.npy", "other", "--format", "text") == "one Cat!\ntwo A hat.\n"


@pytest.mark.parametrize(
    ("command", "model"),
    [
        ("decode a.wav", "parakeet"),
        ("decode a.wav --phrases yes", "en"),
        ("decode in", "en"),
        ("decode a.wav in", "en"),
        ("align a.wav --text yes", "en"),
    ],
)
def test_a_command_loads_only_the_model_that_it_needs(command, model, monkeypatch):
    def load(name, **_):
        raise ModelError(f"loading {name}")

    monkeypatch.setattr(Recognizer, "load", load)
    soundfile.write("a.wav", np.zeros(800), 8000)
    assert failure(*command.split()) == f"loading {model}"
