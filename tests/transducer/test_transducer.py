"""The transducer's networks and search against plain numpy and enumeration, and its checks on what it wrote."""

from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from support.folders import codes
from support.transducers import HOP, RATE, decoder_weights, listening, said, transducer_folder
from wordlattice import Recognizer
from wordlattice.acoustic.transducer.linear import Linear, apply_linear
from wordlattice.acoustic.transducer.networks import TransducerWeights, joint, predict
from wordlattice.core.errors import InvalidInput, ModelError, Unavailable
from wordlattice.core.limits import Limits
from wordlattice.core.progress import watching_progress
from wordlattice.decoder.options import SearchOptions
from wordlattice.models.load import load_model
from wordlattice.recognizer.emissions import Emissions
from wordlattice.streaming.stream import Stream

SENTENCE = "_ ▁The _ ▁cat _ _ , ▁sat _ . _"
NOISE = (np.random.default_rng(0).normal(0, 0.1, 3 * RATE) * np.sin(np.arange(3 * RATE) / 900)).astype(np.float32)


def loaded(folder, **settings):
    return Recognizer(load_model(transducer_folder(folder / "model", **settings), folder / "cache"))


@pytest.fixture(scope="module")
def random(tmp_path_factory):
    return loaded(tmp_path_factory.mktemp("transducer"), languages=["en", "ru"])


@pytest.fixture(scope="module")
def scripted(random):
    return listening(random)


def text_of(recognizer, frames, **options):
    return recognizer.decode_audio(said(frames), sample_rate=RATE, **options).best.text


def test_a_linear_layer_is_close_to_floats_and_keeps_rows_apart():
    rng = np.random.default_rng(0)
    weights, bias, inputs = rng.normal(size=(70, 33)), rng.normal(size=70), rng.normal(size=(7, 33)).astype("f4")
    layer, together, alone = Linear.of(weights, bias), np.empty((7, 128), "f4"), np.empty((7, 128), "f4")
    apply_linear(layer, inputs, together, False)
    for row in range(7):
        apply_linear(layer, inputs[row : row + 1], alone[row : row + 1], False)
    assert np.array_equal(together, alone)
    assert together[:, :70] == pytest.approx(inputs @ weights.T + bias, abs=0.12)


def logits_after(weights, pieces, frame):
    states = np.zeros((1, 5, len(frame)), np.float32)
    for piece in pieces:
        predict(weights, np.array([piece], np.int32), states)
    logits = np.empty((1, len(weights.joint_bias)), np.float32)
    joint(weights, frame, states, np.zeros(1, np.int32), logits)
    return logits[0].astype(float)


def test_the_predictor_is_an_lstm_and_the_joint_a_relu_layer():
    rng = np.random.default_rng(1)
    tensors, frame, pieces = decoder_weights(5, 2, 16, rng), rng.normal(size=16).astype("f4"), [4, 0, 3, 3, 1]

    def layer(name, x):
        return tensors[name.format("weight")] @ x + tensors[name.format("bias")]

    h, c = np.zeros((2, 2, 16))
    for piece in pieces:
        x = tensors["decoder.embedding.weight"][piece]
        for n in range(2):
            gates = layer(f"decoder.lstm.{{}}_ih_l{n}", x) + layer(f"decoder.lstm.{{}}_hh_l{n}", h[n])
            i, f, _, o = 1 / (1 + np.exp(-gates.reshape(4, 16)))
            c[n] = f * c[n] + i * np.tanh(gates[32:48])
            x = h[n] = o * np.tanh(c[n])
    expected = layer("joint.head.{}", np.maximum(frame + layer("decoder.decoder_projector.{}", x), 0))
    found = logits_after(TransducerWeights.of(tensors.__getitem__, 2), pieces, frame)
    assert found[:7] == pytest.approx(expected, abs=0.06)


def every_sentence(weights, names, durations, frames, bonus):
    """Each text's probability over all its alignments, and that of its best one. A frame holds at most two pieces."""
    blank, total, best = len(names) - 1, defaultdict(float), defaultdict(float)

    @cache
    def choices(pieces, frame):
        logits = np.exp(logits_after(weights, (blank, *pieces), frames[frame]))
        units, skips = logits[: blank + 1], logits[blank + 1 :][: len(durations)]
        return units / units.sum(), dict(zip(durations, skips / skips.sum(), strict=True)) if durations else {0: 1}

    def walk(pieces, frame, here, prob):
        if frame == len(frames):
            text = " ".join("".join(names[piece] for piece in pieces).replace("▁", " ").split())
            total[text], best[text] = total[text] + prob, max(best[text], prob)
            return
        units, skips = choices(pieces, frame)
        for unit, unit_prob in enumerate(units):
            onward = defaultdict(float)
            for skip, skip_prob in skips.items():
                onward[min(frame + max(skip, unit == blank or here == 1), len(frames))] += skip_prob
            for target, skip_prob in onward.items():
                longer, weight = (pieces, 1) if unit == blank else ((*pieces, unit), np.exp(bonus))
                walk(longer, target, (here + 1) * (target == frame), prob * unit_prob * skip_prob * weight)

    walk((), 0, 0, 1.0)
    return total, best


@pytest.mark.parametrize("durations", [(0, 1, 2), (1, 3), ()], ids=["TDT", "TDT that always moves", "RNN-T"])
def test_wide_beams_give_what_enumeration_gives(durations, tmp_path):
    model = loaded(tmp_path, pieces=["▁a", "b"], durations=durations).model
    tuning = model.decoder.tuning.model_copy(update={"context": 9, "least_posterior": 0, "retry_seconds": 99})
    config = model.decoder.config.model_copy(update={"max_symbols_per_step": 2})
    for seed in range(4):
        frames = np.random.default_rng(seed).normal(0, 0.3, (3, 16)).astype(np.float32)
        observation = replace(model.observation, encoder=lambda _, frames=frames: frames)
        decoder = replace(model.decoder, observation=observation, tuning=tuning, config=config)
        result = Recognizer(replace(model, decoder=decoder)).decode(
            Emissions([NOISE[: 3 * HOP].reshape(3, HOP)], 0.08, 0.24),
            options=SearchOptions(beam=60, lattice_beam=200, max_active=64),
        )
        total, best = every_sentence(decoder.weights, model.units.names, durations, frames, tuning.piece_bonus)
        found = {each.text: each for each in result.nbest(200)}
        assert found.keys() == total.keys() and not result.warnings
        for text, prob in total.items():
            assert found[text].confidence == pytest.approx(prob / sum(total.values()), rel=1e-3, abs=1e-7)
            assert found[text].cost.total == pytest.approx(-np.log(best[text]), abs=1e-3)


def test_narrow_beams_give_a_sound_lattice_and_the_same_one_every_time(random):
    first, second = (random.decode_audio(NOISE, sample_rate=RATE) for _ in range(2))
    assert first.best.words and first.nbest(5) == second.nbest(5) and first.index() == second.index()
    assert first.lattice.frame[-1] == first.frames == 38
    assert first.lattice.posterior[first.lattice.source == 0].sum() == pytest.approx(1)


def test_a_search_has_budgets_and_can_be_cancelled(random):
    wide = SearchOptions(beam=1e9, lattice_beam=3, max_active=10**6)
    assert "beam_narrowed" in codes(random.decode_audio(NOISE[:RATE], sample_rate=RATE, options=wide))
    with pytest.raises(Unavailable, match="deadline"):
        Recognizer(random.model, Limits(max_search_seconds=1e-9)).decode_audio(np.tile(NOISE, 14), sample_rate=RATE)
    seen = []

    def cancel(done):
        seen.append(done)
        if done:
            raise KeyboardInterrupt

    with watching_progress(cancel), pytest.raises(KeyboardInterrupt):
        random.decode_audio(np.tile(NOISE, 30), sample_rate=RATE)
    assert 0 < seen[-1] < 0.5


def test_it_takes_only_audio_and_no_language_model(random, tmp_path):
    with pytest.raises(InvalidInput, match="can't be used for scores"):
        random.decode_scores(np.zeros((3, 14)))
    with pytest.raises(ModelError, match="doesn't apply to a transducer"):
        loaded(tmp_path, language_model={"source": "lm.arpa"})


def test_words_are_written_with_their_own_frames_and_a_repeated_one_counts_twice(scripted):
    words = scripted.decode_audio(said("▁The ▁cat ▁cat _ _ , ▁zo e _ ."), sample_rate=RATE).best.words
    assert [(word.word, word.start_frame, word.end_frame) for word in words] == [
        ("The", 0, 1),
        ("cat", 1, 2),
        ("cat,", 2, 3),
        ("zoe.", 6, 8),
    ]


def test_a_short_word_that_may_be_in_either_of_two_frames_is_one_occurrence(scripted):
    index = scripted.decode_audio(said("▁The ▁cat=_ ▁cat=_ ▁sat ▁sat"), sample_rate=RATE).index()
    assert sorted(entry.word for entry in index if entry.posterior > 0.1).count("sat") == 2
    result = scripted.decode_audio(said("▁The ▁cat=_=▁wi=▁fi ▁cat=_=▁wi=▁fi ▁sat"), sample_rate=RATE)
    assert [entry.word for entry in result.index()].count("cat") == 1
    assert [entry.word for entry in result.index(merged=False)].count("cat") == 2


def test_a_long_recording_loses_and_doubles_no_word_and_its_times_skip_no_silence(scripted):
    result = scripted.decode_audio(said(f"{SENTENCE} {'~ ' * 39}" * 30), sample_rate=RATE)
    assert result.best.text == " ".join(["The cat, sat."] * 30)
    assert [word.start_frame for word in result.best.words[::3]] == list(range(1, 1500, 50))


def test_silence_and_hiss_are_not_even_encoded(random):
    def refuse(samples):
        raise AssertionError

    for level, seconds in ((0, 10), (3e-4, 10), (0.1, 2), (1e-3, 0.7)):
        hiss = np.random.default_rng(0).normal(0, level, int(seconds * RATE)).astype(np.float32)
        assert listening(random, refuse).decode_audio(hiss, sample_rate=RATE).best.text == ""


def test_a_lone_unlikely_word_is_taken_for_noise(scripted):
    assert text_of(scripted, "_ ▁cat=▁sat=▁wi=▁fi _") == "" and text_of(scripted, "_ ▁cat/▁sat _") == "cat"


@pytest.mark.parametrize(("lead", "times"), [("", 4), ("~ " * 10, 4), ("", 1)])
def test_speech_that_gave_no_words_is_decoded_again(random, lead, times):
    frames = lead + f"{SENTENCE} " * times
    failing = listening(random, lambda samples: len(samples) == len(said(frames)))
    assert text_of(failing, frames).replace(",", "") == " ".join(["The cat sat."] * times)


def test_a_language_keeps_its_script(scripted):
    assert [text_of(scripted, "_ ▁да/▁da _", language=code) for code in (None, "en-GB")] == ["да", "da"]
    assert [text_of(scripted, "_ ▁da/▁да _", language=code) for code in (None, "ru")] == ["da", "да"]
    assert text_of(scripted, "▁да ▁da/▁да ▁да", language="ru") == "да da да"


@pytest.mark.parametrize(
    ("frames", "hints", "text"),
    [
        ("▁The ▁sat/▁cat .", ["CAT"], "The CAT."),
        ("▁The ▁sat/▁zo e ,", ["Zoe", "catsat"], "The Zoe,"),
        ("▁The ▁wi ▁fi , ▁cat", ["Wi-Fi"], "The Wi-Fi, cat"),
        ("▁The ▁cat ▁sat .", ["the Cat"], "The Cat sat."),
        ("▁The ▁cat ▁sat .", ["the cat sat zoe", "ca"], "The cat sat."),
    ],
)
def test_hints_settle_a_close_choice_and_are_written_as_given(scripted, frames, hints, text):
    assert text_of(scripted, frames, hints=hints) == text


def streamed(recognizer, samples, size):
    stream, data = Stream(recognizer, RATE), (samples * 2**15).astype("<i2").tobytes()
    seen = [(at + size, stream.feed(data[at : at + size]), stream.partial) for at in range(0, len(data), size)]
    finals = [(at / 2 / RATE, utterance.best) for at, utterances, _ in seen for utterance in utterances]
    return [*finals, *((len(samples) / RATE, each.best) for each in stream.flush())], [text for *_, text in seen]


@pytest.mark.parametrize("size", [2 * HOP, 33_333])
def test_a_stream_gives_sentences_at_pauses_and_cuts_endless_speech_between_words(scripted, size):
    samples = said(f"{SENTENCE} {'~ ' * 90} ▁The {'▁cat _ _ ▁cat ▁sat _ ▁zo e _ ' * 30} . {'~ ' * 12} {SENTENCE}")
    finals, partials = streamed(scripted, samples, size)
    whole = scripted.decode_audio(samples, sample_rate=RATE).best.words
    assert [(w.word, w.start) for _, best in finals for w in best.words] == [(w.word, w.start) for w in whole]
    assert [best.text for _, best in (*finals[:2], finals[-1])] == ["The cat, sat.", "", "The cat, sat."]
    assert max(best.words[-1].end - best.words[0].start for _, best in finals if best.words) <= 7
    assert any(text.startswith("The cat cat sat zoe") for text in partials)
    if size == 2 * HOP:
        assert finals[0][0] - finals[0][1].words[-1].end < 1
