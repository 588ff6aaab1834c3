"""The bundled `parakeet-ctc` on real audio: all that works on `en` works on it."""

from concurrent.futures import ThreadPoolExecutor
from shutil import copy

import numpy as np
import pytest

from wordlattice import Aligner, GrammarRecognizer, Recipe, Recognizer, Stream, build_model, rescore

pytestmark = pytest.mark.real_models
SAID, RATE = "the meeting starts at nine in the large room", 16000


@pytest.fixture(scope="module")
def parakeet():
    return Recognizer.load("parakeet-ctc")


def edges(words):
    return np.array([(word.start, word.end) for word in words])


def test_decoded_and_aligned_words_lie_where_en_puts_them(parakeet, en, sample):
    result, expected = parakeet.decode_audio(sample), edges(en.decode_audio(sample).best.words)
    assert result.best.text == SAID and min(word.confidence for word in result.best.words) > 0.7
    for words in (result.best.words, Aligner(parakeet).align_audio(sample, SAID).words):
        assert np.abs(edges(words) - expected).mean() < 0.035


@pytest.mark.parametrize("level", [0, 1e-4, 1e-3, 0.1])
@pytest.mark.parametrize("seconds", [0.1, 1, 10])
def test_silence_and_noise_give_no_words(parakeet, level, seconds):
    noise = np.random.default_rng(0).normal(0, level, round(seconds * RATE)).astype(np.float32)
    assert parakeet.decode_audio(noise, sample_rate=RATE).best.words == []


def test_a_long_recording_has_each_word_once_and_on_time(parakeet, clip):
    words = parakeet.decode_audio(np.tile(clip, 30), sample_rate=RATE).best.words
    assert [word.word for word in words] == SAID.split() * 30
    starts = edges(words)[2::9, 0] - np.arange(30) * len(clip) / RATE
    assert np.ptp(starts) < 0.1


@pytest.mark.parametrize("hint", ["at nine in quixotic", "zorb", "small room"])
def test_a_hint_that_is_not_spoken_changes_nothing(parakeet, sample, hint):
    assert parakeet.decode_audio(sample, hints=[hint]).best.text == SAID


def test_requests_at_once_get_what_they_get_alone(parakeet, clip):
    def decode(length):
        return parakeet.decode_audio(clip[:length], sample_rate=RATE).best

    lengths = [9000, 20_000, len(clip), 30_000]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(decode, lengths * 4)) == list(map(decode, lengths)) * 4


def test_a_phrase_list_takes_what_was_said_and_rejects_what_was_not(parakeet, sample):
    others = ["call mom", "the meeting is cancelled"]
    assert GrammarRecognizer.of_phrases(parakeet, [*others, SAID]).decode_audio(sample).best.text == SAID
    assert GrammarRecognizer.of_phrases(parakeet, others).decode_audio(sample).warns("no_match")


def test_a_stream_gives_each_sentence_as_it_ends(parakeet, clip):
    stream, pause = Stream(parakeet, sample_rate=RATE), np.random.default_rng(0).normal(0, 1e-4, 3 * RATE)
    pcm = (np.tile(np.r_[clip, pause], 2) * 32767).astype("<i2").tobytes()
    ended = [utterance for at in range(0, len(pcm), 6400) for utterance in stream.feed(pcm[at : at + 6400])]
    assert [utterance.best.text for utterance in ended if utterance.best.text] == [SAID] * 2


def test_a_model_is_built_on_it_and_rescores(tmp_path, sample):
    (text := tmp_path / "text.txt").write_text(f"{SAID}\nthe meeting ends at ten\n")
    build_model(tmp_path / "office", Recipe(text=[text], base="parakeet-ctc"))
    (tmp_path / "office" / "rescore").mkdir(exist_ok=True)
    copy(next((tmp_path / "office").glob("lm.arpa*")), tmp_path / "office" / "rescore" / "same.arpa.gz")
    result = Recognizer.load(tmp_path / "office").decode_audio(sample)
    assert result.best.text == rescore(result, "same").best.text == SAID
