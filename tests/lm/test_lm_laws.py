"""Laws that hold for a language model that is trained on any text."""

import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordlattice.lm.arpa import parse_arpa
from wordlattice.lm.mixing import mix
from wordlattice.lm.scoring import LanguageModel
from wordlattice.lm.training import Training, train
from wordlattice.lm.writing import stream_arpa

WORDS = st.sampled_from(["a", "b", "c", "d"])
HISTORIES = st.lists(WORDS, max_size=4).map(lambda words: ["<s>", *words])


@st.composite
def models(draw):
    sentences = draw(st.lists(st.lists(WORDS, min_size=1, max_size=6), min_size=1, max_size=8))
    training = Training(
        order=draw(st.integers(1, 4)),
        smoothing=draw(st.sampled_from(["kneser-ney", "witten-bell"])),
        interpolate=draw(st.booleans()),
        vocabulary="abcd",
        prune=draw(st.sampled_from([0, 1e-3])),
    )
    return train("\n".join(map(" ".join, sentences)).encode(), training)


def distribution(ngrams, history):
    model = LanguageModel.of(ngrams)
    return [model.probability(word, history) for word in (*"abcd", "</s>")]


@given(models(), HISTORIES)
def test_the_next_words_probabilities_sum_to_one(model, history):
    assert sum(distribution(model, history)) == pytest.approx(1, abs=1e-5)


@given(models(), models(), st.floats(0.05, 0.95), HISTORIES)
def test_so_do_those_of_a_mixture(one, other, weight, history):
    assert sum(distribution(mix([one, other], [weight, 1 - weight]), history)) == pytest.approx(1, abs=1e-5)


@given(models(), HISTORIES)
def test_arpa_keeps_every_probability(model, history):
    stream_arpa(model, file := io.BytesIO())
    assert distribution(parse_arpa(file.getvalue()), history) == pytest.approx(distribution(model, history), abs=1e-5)
