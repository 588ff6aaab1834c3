"""Laws that hold for the search on any scores."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from support.graphs import WIDE
from wordlattice import Recognizer

UNITS = ["<blank>", " ", "a", "b"]
SCORES = arrays(np.float32, st.tuples(st.integers(1, 7), st.just(len(UNITS))), elements=st.floats(-8, 0, width=32))


@pytest.fixture(scope="module")
def decode():
    recognizer = Recognizer.for_units(UNITS)
    return lambda scores, **options: recognizer.decode_scores(
        scores, kind="log_likelihoods", options=replace(WIDE, **options)
    )


@given(SCORES)
def test_with_no_lexicon_the_best_path_is_greedy_and_the_lattice_holds_all_the_mass(decode, scores):
    result = decode(scores)
    assert result.best.cost.total == pytest.approx(-scores.max(1).sum(), abs=1e-3)
    assert result.lattice.alpha_beta[1][0] == pytest.approx(-np.log(np.exp(scores).sum(1)).sum(), abs=1e-3)


@given(SCORES, st.floats(-5, 5))
def test_adding_a_constant_to_every_score_changes_no_posterior(decode, scores, shift):
    one, other = (
        {entry.text: entry.confidence for entry in decode(each).nbest(1000)} for each in (scores, scores + shift)
    )
    assert one == pytest.approx(other, abs=1e-4)


@given(SCORES, st.floats(0.1, 10), st.integers(1, 5))
def test_pruning_never_finds_a_better_path(decode, scores, beam, max_active):
    narrow = decode(scores, beam=beam, max_active=max_active, min_active=0, word_penalty=1)
    assert narrow.best.cost.total >= decode(scores, word_penalty=1).best.cost.total - 1e-3
