"""`Stream`, and the parts under it."""

import math
import struct
from dataclasses import replace

import jiwer
import numpy as np
import pytest
import soundfile

from support.folders import LETTERS, codes, peak
from support.tones import RATE, SHIFT, chunks, pause, pcm, spoken, tone_model, wav
from wordlattice import GrammarRecognizer, Recognizer
from wordlattice.audio.pcm_stream import PcmReader
from wordlattice.core.errors import InvalidInput, TooLarge, UnsupportedAudio
from wordlattice.decoder.beam_search import search
from wordlattice.decoder.online import OnlineDecoder
from wordlattice.models.load import load_model
from wordlattice.models.tuning import Endpointing
from wordlattice.streaming.endpointing import PartialHypothesis
from wordlattice.streaming.stream import Stream

TALK = [*pause(0.3), *spoken("the cat sat"), *pause(2.5), *spoken("turn right"), *pause(7), *spoken("a hat")]


@pytest.fixture(scope="module")
def tones(tmp_path_factory):
    return Recognizer(load_model(tone_model(tmp_path_factory.mktemp("tones")), tmp_path_factory.mktemp("cache")))


def streamed(recognizer, data, size=6400, rate=RATE, **options):
    stream = Stream(recognizer, rate, **options)
    return [utterance for chunk in chunks(data, size) for utterance in stream.feed(chunk)] + stream.flush()


def timed(utterances):
    return [(word.word, word.start, word.end) for utterance in utterances for word in utterance.best.words]


def whole(recognizer, frames):
    return [(word.word, word.start, word.end) for word in recognizer.decode_audio(wav(frames)).best.words]


@pytest.mark.parametrize("seed", range(10))
def test_a_followed_search_has_the_best_path_of_a_whole_one(toy, seed):
    rng, model, language = np.random.default_rng(seed), toy.model, toy.model.search_space
    scores = np.log(rng.dirichlet([0.05] * len(LETTERS), 60) + 1e-6).astype("f4")
    follower, read = OnlineDecoder(language, model.units, model.search), 0

    def least_cost(graph, frames):
        tokens = search(
            replace(language, graph=graph), model.units, replace(model.search, lattice_beam=0), [scores[:frames]], 60
        )
        return cost(tokens) if tokens.finished or graph is not language.graph else math.inf

    def cost(tokens):
        return tokens.scales.total(tokens.steps["graph"], tokens.steps["acoustic"], tokens.steps["output"] > 0).sum()

    while read < 50:
        size, ahead = rng.integers(1, 8), rng.integers(0, 4)
        partial_path = follower.advance(scores[read : read + size], scores[read + size : read + size + ahead])
        read += size
        anywhere = least_cost(language.graph._replace(finals=language.graph.finals[:0]), read + ahead)
        assert cost(partial_path.path) == pytest.approx(anywhere, abs=1e-2)
        assert anywhere + partial_path.ending_cost == pytest.approx(least_cost(language.graph, read + ahead), abs=1e-2)


def test_tentative_frames_leave_no_trace(toy):
    model, language = toy.model, toy.model.search_space
    follower = OnlineDecoder(language, model.units, model.search)
    assert PartialHypothesis.of(follower.advance(peak("_ C A"), peak("P | _")), model).text == "cap"
    assert PartialHypothesis.of(follower.advance(peak("T | _"), peak("_")), model).text == "cat"


@pytest.mark.parametrize("size", [641, 7 * 640, 50 * 640, 10**7])
def test_any_chunks_give_the_words_and_times_of_the_whole(tones, size):
    utterances = streamed(tones, pcm(TALK), size)
    assert [each.best.text for each in utterances] == ["the cat sat", "turn right", "", "a hat"]
    assert timed(utterances) == whole(tones, TALK)


def test_partial_results_grow_and_start_again_after_an_endpoint(tones):
    stream, seen = Stream(tones, RATE), []
    for chunk in chunks(pcm([*spoken("the cat sat in the hat"), *pause(2.5)]), 3200):
        seen.append([each.best.text for each in stream.feed(chunk)] or stream.partial)
    final = seen.index(["the cat sat in the hat"])
    assert 0.5 <= (final + 1) * 0.1 - len(spoken("the cat sat in the hat")) * SHIFT <= 1.7
    assert len(set(seen[:final])) >= 3 and set(seen[final + 1 :]) == {""}
    assert all("the cat sat in the hat".startswith(partial.rpartition(" ")[0]) for partial in seen[:final])


def test_speech_with_no_pause_is_cut_between_words(tones):
    frames = spoken("the cat sat in a hat " * 40)
    utterances = streamed(tones, pcm(frames))
    assert len(utterances) >= 4 and max(each.result.duration for each in utterances) < Endpointing().longest + 1
    assert timed(utterances) == whole(tones, frames)


def test_a_stream_takes_its_own_endpoint_settings(tones):
    def texts(frames, **settings):
        return [each.best.text for each in streamed(tones, pcm(frames), **settings)]

    talk = [*spoken("the cat sat"), *pause(3), *spoken("turn right")]
    assert texts(talk) == ["the cat sat", "turn right"] and texts(talk, pause=4) == ["the cat sat turn right"]
    assert len(texts(pause(9), silence=2)) > len(texts(pause(9))) + 1
    utterances = streamed(tones, pcm(frames := spoken("the cat sat in a hat " * 8)), longest=3)
    assert max(each.best.words[-1].end - each.best.words[0].start for each in utterances) <= 3.5
    assert timed(utterances) == whole(tones, frames)
    with pytest.raises(InvalidInput, match="longest"):
        Stream(tones, RATE, longest=600)


def test_times_never_drift_across_resampling_and_flushes(tones):
    rate, stream, starts = 22050, Stream(tones, 22050), []
    minute = pcm([*pause(1), *spoken("cat"), *pause(59 - len(spoken("cat")) * SHIFT)], rate)
    for _ in range(11):
        found = [*stream.feed(minute[:-2222]), *stream.flush(), *stream.feed(minute[-2222:]), *stream.flush()]
        starts += [start for _, start, _ in timed(found)]
    assert starts == pytest.approx([1 + 60 * number for number in range(11)], abs=1e-3)


def test_a_stream_holds_only_its_unfinished_utterance(tones):
    stream, held = Stream(tones, RATE), []
    for chunk in chunks(pcm([*spoken("a cat " * 200), *pause(60)]), 32000):
        stream.feed(chunk)
        held.append(len(stream._listener._samples) / RATE)
    assert max(held) < Endpointing().longest + 4 and held[-1] < 9


def test_speech_cut_inside_a_word_gives_the_best_partial_path_flagged(tones):
    frames = spoken("the turn")[:-12]
    (utterance,) = streamed(tones, pcm(frames))
    assert utterance.best == tones.decode_audio(wav(frames)).best
    assert utterance.best.text.startswith("the")
    (utterance,) = streamed(GrammarRecognizer.of_phrases(tones, ["turn the cat"]), pcm(spoken("turn the")))
    assert utterance.best.text == "turn the" and "no_final_state" in codes(utterance)


def test_a_partial_result_never_shows_a_grammars_next_word(tones):
    stream = Stream(GrammarRecognizer.of_phrases(tones, ["turn left", "a cat"]), RATE)
    stream.feed(pcm([*pause(0.4), *spoken("turn"), *pause(0.9)]))
    assert stream.partial == "turn"


@pytest.mark.parametrize("samples", [0, 1, 399, 1600, 16000])
def test_little_or_silent_audio_gives_an_empty_utterance(tones, samples):
    assert [each.best.text for each in streamed(tones, bytes(2 * samples))] == [""]


def test_a_model_without_an_observation_model_is_refused(toy):
    with pytest.raises(InvalidInput, match="no observation model"):
        Stream(toy)


@pytest.mark.parametrize("rate", [8000, 44100, 48000])
def test_resampling_is_continuous_across_chunks(rate):
    data = (16384 * np.sin(np.arange(rate) * 2 * np.pi * 440 / rate)).astype("<i2").tobytes()
    results = []
    for size in (333, len(data)):
        reader = PcmReader(RATE, rate, 8000)
        results.append(np.concatenate([*map(reader.read, chunks(data, size)), reader.flush()]))
    assert np.array_equal(*results)
    assert results[0][200:-200] == pytest.approx(
        np.sin(np.arange(RATE) * 2 * np.pi * 440 / RATE)[200:-200] / 2, abs=2e-3
    )


def test_a_wav_header_gives_the_rate_and_is_not_heard(tones):
    frames = spoken("the cat")
    plain = wav(frames, 48000, channels=2)
    piped = b"RIFF\0\0\0\0" + plain[8:36] + b"LIST\3\0\0\0abc\0" + b"data\xff\xff\xff\xff" + plain[44:]
    for data, size in ((plain, 8000), (piped, 7)):
        assert timed(streamed(tones, data, size, None)) == whole(tones, frames)


@pytest.mark.parametrize(
    ("data", "error", "cause"),
    [
        (wav([0], 8000), InvalidInput, "header says 8000"),
        (wav([0])[:34] + struct.pack("<H", 24) + wav([0])[36:], UnsupportedAudio, "another encoding"),
        (wav([0])[:12] + b"data\0\0\0\0", UnsupportedAudio, "another encoding"),
        (wav([0])[:36] + b"LIST\xff\xff\xff\x7f", TooLarge, "header is longer"),
        (b"\x1aE\xdf\xa3" + bytes(100), UnsupportedAudio, "16-bit PCM"),
    ],
    ids=["rate", "24-bit", "no format", "endless header", "WebM"],
)
def test_audio_that_is_not_what_a_stream_takes_is_refused(tones, data, error, cause):
    with pytest.raises(error, match=cause):
        streamed(tones, data)


@pytest.mark.parametrize("model", ["kaldi-digits/model", "kaldi-digits/model-lda", "kaldi-nnet3/model"])
def test_kaldi_models_stream_as_well_as_they_decode(shared, load, model):
    folder = shared / "reference" / model
    recognizer, files = load(folder), sorted(folder.parent.glob("wav/*.wav"))
    truth = [line.split(" ", 1)[1] for line in (folder.parent / "text").read_text().splitlines()]
    batch = [recognizer.decode_audio(file).best.text for file in files]
    live = [streamed(recognizer, file.read_bytes(), 3200, None) for file in files]
    texts = [" ".join(word for word, _, _ in timed(utterances)) for utterances in live]
    assert jiwer.wer(truth, texts) <= jiwer.wer(truth, batch) + 0.01
    speech, quiet = soundfile.read(files[0], dtype="int16")[0], np.random.default_rng(0).normal(0, 12, 3 * 8000)
    twice = streamed(recognizer, np.concatenate([speech, quiet, speech]).astype("<i2").tobytes(), 3200, 8000)
    assert [each.best.text for each in twice] == [truth[0]] * 2
