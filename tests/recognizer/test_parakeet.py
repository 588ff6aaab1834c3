"""The default model, with its real weights."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.servers import running_server
from wordlattice import Recognizer, Stream

pytestmark = pytest.mark.real_models
SAID, RATE = "the meeting starts at nine in the large room", 16000


@pytest.fixture(scope="module")
def parakeet():
    return Recognizer.load("parakeet")


def spoken(text):
    return text.lower().replace(".", "").replace(",", "").replace("9", "nine")


def test_a_default_server_writes_audio_as_a_sentence_and_finds_it(tmp_path, sample):
    with running_server(tmp_path, WORDLATTICE_GRAPHS="") as client:
        audio = {"audio": sample.read_bytes()}
        reply = client.post("/v1/decode?include=nbest,lattice,index", files=audio).json()
        assert (reply["model"], spoken(reply["text"])) == ("parakeet", SAID)
        assert reply["text"].startswith("The") and reply["text"].endswith(".")
        assert {"the", "room"} <= {entry["word"] for entry in reply["index"]}
        assert client.post("/v1/align", files=audio, data={"transcript": SAID}).json()["model"] == "en"
        client.put("/v1/indexes/i/recordings/r", files=audio).raise_for_status()
        for query in ('"at nine"', '"at 9"', "room"):
            assert len(client.get("/v1/indexes/i/search", params={"q": query}).json()["hits"]) == 1


@pytest.mark.parametrize("level", [0, 1e-4, 1e-3, 0.1])
def test_silence_and_noise_give_no_words(parakeet, level):
    noise = np.random.default_rng(0).normal(0, level, 5 * RATE).astype(np.float32)
    assert parakeet.decode_audio(noise, sample_rate=RATE).best.words == []


@pytest.mark.parametrize("seconds", [0.5, 3])
def test_silence_before_speech_only_shifts_its_words(parakeet, clip, seconds):
    padded = np.pad(clip, (round(seconds * RATE), 0))
    plain, late = (parakeet.decode_audio(samples, sample_rate=RATE).best for samples in (clip, padded))
    assert spoken(late.text) == SAID
    assert [word.start - seconds for word in late.words] == pytest.approx([w.start for w in plain.words], abs=0.2)


@pytest.mark.parametrize("hint", ["at nine in quixotic", "zorb", "small room"])
def test_a_hint_that_is_not_spoken_changes_nothing(parakeet, sample, hint):
    assert spoken(parakeet.decode_audio(sample, hints=[hint]).best.text) == SAID


def test_requests_at_once_get_what_they_get_alone(parakeet, clip):
    def decode(length):
        return parakeet.decode_audio(clip[:length], sample_rate=RATE).best

    lengths = [9000, 20_000, len(clip), 30_000]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(decode, lengths * 4)) == list(map(decode, lengths)) * 4


def test_a_stream_gives_each_sentence_as_it_ends(parakeet, clip):
    stream, pause = Stream(parakeet, sample_rate=RATE), np.random.default_rng(0).normal(0, 1e-4, 3 * RATE)
    pcm = (np.tile(np.r_[clip, pause], 2) * 32767).astype("<i2").tobytes()
    ended = [utterance for at in range(0, len(pcm), 6400) for utterance in stream.feed(pcm[at : at + 6400])]
    assert [spoken(utterance.best.text) for utterance in ended if utterance.best.text] == [SAID] * 2
