"""The bundled English model on real audio."""

import io
import re
import shlex
import subprocess

import jiwer
import numpy as np
import pytest
import soundfile

from support.audio import saved
from support.paths import ROOT
from wordlattice.core.errors import InvalidInput

SAID = "the meeting starts at nine in the large room"


def test_the_readme_requests(en_client):
    commands = re.findall(r"^curl .*", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert commands
    for command in commands:
        local = command.replace("localhost:8000", str(en_client.base_url).rstrip("/"))
        reply = subprocess.check_output([*shlex.split(local), "-sS", "--fail-with-body", "--noproxy", "*"], cwd=ROOT)
        special = {"model=demo": "go stop", "PUT": '"id":"first"', "/search": '"recording":"first"'}
        expected = next((text for mark, text in special.items() if mark in command), SAID)
        assert expected.encode() in reply.replace(b"\n", b" ")


def test_words_times_and_every_part(en_client, sample):
    reply = en_client.post("/v1/decode?include=nbest,lattice,index", files={"audio": sample.read_bytes()}).json()
    assert (reply["model"], reply["text"], reply["nbest"][0]["text"]) == ("en", SAID, SAID)
    times = [time for word in reply["words"] for time in (word["start"], word["end"])]
    assert times == sorted(times)
    assert (times[0], times[-1]) == pytest.approx((0.2, reply["duration"] - 0.3), abs=0.15)  # the file's silent margins
    assert min(word["confidence"] for word in reply["words"]) > 0.7
    assert sum(hypothesis["confidence"] for hypothesis in reply["nbest"]) <= 1
    assert {entry["word"] for entry in reply["index"]} >= set(SAID.split())
    assert {arc["word"] for arc in reply["lattice"]["arcs"]} >= set(SAID.split())


@pytest.mark.parametrize("kind", ["silence", "hiss", "rumble", "hum"])
def test_silence_and_faint_noise_give_no_words(en, kind):
    noise = np.random.default_rng(0).normal(0, 0.002, 48000)
    hum = 0.003 * np.sin(np.arange(48000) * 2 * np.pi / 320) + noise / 20
    samples = {"silence": 0 * noise, "hiss": noise, "rumble": np.convolve(noise, np.ones(50) / 7), "hum": hum}[kind]
    assert en.decode_audio(saved(samples)).best.words == []


def test_a_long_recording_has_each_word_once_and_on_time(en, sample):
    clip = soundfile.read(sample)[0]
    alone, repeats = en.decode_audio(sample).best.words, 30
    words = en.decode_audio(saved(np.tile(clip, repeats))).best.words
    assert " ".join(word.word for word in words) == " ".join([SAID] * repeats)
    expected = [word.end + n * len(clip) / 16000 for n in range(repeats) for word in alone]
    assert [word.end for word in words] == pytest.approx(expected, abs=0.1)


def test_better_than_greedy_decoding_on_real_speech(en, shared):
    truth = dict(line.lower().split(" ", 1) for line in (shared / "speech/dev-other/text").read_text().splitlines())
    matrices = np.load(shared / "scores/dev-other.npz")
    greedy = type(en).for_units(en.model.units.names)
    ours, theirs = (
        jiwer.wer(list(truth.values()), [recognizer.decode_scores(matrices[key]).best.text.lower() for key in truth])
        for recognizer in (en, greedy)
    )
    assert theirs == pytest.approx(0.1215, abs=1e-4)
    assert ours < 0.104


def test_an_open_file_is_read_like_its_path(en, sample):
    assert en.decode_audio(io.BytesIO(sample.read_bytes())).best == en.decode_audio(str(sample)).best


@pytest.mark.usefixtures("en")
@pytest.mark.parametrize(("page", "start"), [("api", SAID), ("lattices", "cat ["), ("keyword-search", "[Hit(")])
def test_the_python_examples_in_the_docs(monkeypatch, capsys, page, start):
    monkeypatch.chdir(ROOT)
    exec(re.search(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)[1], {})
    assert capsys.readouterr().out.startswith(start)


def test_an_array_decodes_like_its_file(en, sample):
    samples, rate = soundfile.read(sample, dtype="float32")
    wanted = en.decode_audio(sample).best
    assert en.decode_audio(samples, sample_rate=rate).best == wanted
    assert en.decode_audio(np.stack((0 * samples, samples)), sample_rate=rate, channel=1).best == wanted
    with pytest.raises(InvalidInput, match="sample_rate"):
        en.decode_audio(samples)
