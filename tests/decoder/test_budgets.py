"""Flat scores and other worst cases end within their budgets, and say what was given up."""

import numpy as np
import pytest

from support.folders import LETTERS, codes, peak
from support.graphs import fork, model_of
from wordlattice import Recognizer
from wordlattice.core.errors import Unavailable
from wordlattice.core.limits import Limits
from wordlattice.decoder import beam_search as search
from wordlattice.decoder.options import SearchOptions
from wordlattice.lattice.word_align import build as words


@pytest.mark.parametrize("noise", [0, 0.3])
def test_flat_scores_narrow_the_beams_and_say_so(toy, noise):
    scores = np.random.default_rng(0).normal(0, noise, (3000, len(LETTERS)))
    result = toy.decode_scores(scores, kind="logits", options=SearchOptions(lattice_beam=20, max_active=500))
    assert set(codes(result)) == {"beam_narrowed", "lattice_pruned"}
    assert len(result.lattice.word) <= words.ARCS + words.ARCS_PER_FRAME * 3000
    assert result.lattice.frame[-1] == 3000
    assert result.nbest(100)[0] == result.best


def test_ties_everywhere_still_leave_a_best_path():
    result = Recognizer.for_units(LETTERS).decode_scores(np.zeros((3000, len(LETTERS))), kind="logits")
    assert "lattice_pruned" in codes(result)
    assert result.best.cost.total == pytest.approx(3000 * np.log(len(LETTERS)), rel=1e-5)


def test_a_tighter_lattice_keeps_the_best_path(monkeypatch):
    recognizer = Recognizer.for_units(LETTERS)
    scores = np.log(np.random.default_rng(1).dirichlet([0.03] * len(LETTERS), 40) + 1e-9)
    whole = recognizer.decode_scores(scores)
    monkeypatch.setattr(words, "ARCS", 100)
    pruned = recognizer.decode_scores(scores)
    assert len(pruned.lattice.word) < len(whole.lattice.word)
    assert (pruned.best.text, pruned.best.cost) == (whole.best.text, whole.best.cost)
    assert "lattice_pruned" in codes(pruned)


def test_paths_that_never_merge_are_thinned_out(load, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "LINKS_KEPT", 10_000)
    options = SearchOptions(beam=1000, lattice_beam=1000)
    result = load(model_of(tmp_path, *fork(500))).decode_scores(np.full((3000, 3), -1.0), options=options)
    assert "beam_narrowed" in codes(result)
    assert result.lattice.frame[-1] == 3000


def test_more_candidates_than_a_frame_holds():
    recognizer = Recognizer.for_units(["<blank>", *(f"p{n}" for n in range(2000))])
    scores = np.zeros((6, 2001))
    scores[:, 7] = 0.5
    result = recognizer.decode_scores(scores, kind="logits", options=SearchOptions(lattice_beam=0.1))
    assert (result.best.text, codes(result)[0]) == ("p6", "beam_narrowed")


def test_spent_work_narrows_the_beam_the_same_way_every_time(toy, monkeypatch):
    monkeypatch.setattr(search, "STARTING_CREDIT", 0)
    scores = np.random.default_rng(2).normal(0, 0.3, (60, len(LETTERS)))
    options = SearchOptions(beam=100, lattice_beam=1, max_active=50_000)
    first, second = (toy.decode_scores(scores, kind="logits", options=options) for _ in range(2))
    assert "beam_narrowed" in codes(first)
    assert (first.nbest(5), first.index()) == (second.nbest(5), second.index())


def test_the_deadline_stops_a_search_and_the_next_one_works(toy):
    hurried = Recognizer(toy.model, Limits(max_search_seconds=1e-9))
    with pytest.raises(Unavailable, match="deadline"):
        hurried.decode_scores(np.zeros((3000, len(LETTERS))), kind="logits")
    assert toy.decode_scores(peak("C A T")).best.text == "cat"


@pytest.mark.parametrize("size", [1e-30, 1, 1e4, 1e8])
def test_extreme_scores_give_a_result(toy, size):
    scores = -np.random.default_rng(3).random((50, len(LETTERS))) * size
    scores[::3, 2:9] = -np.inf
    for options in (SearchOptions(acoustic_scale=1000), SearchOptions(beam=np.inf, lattice_beam=np.inf, max_active=50)):
        result = toy.decode_scores(scores, options=options)
        assert result.lattice.frame[-1] == 50
        assert np.isfinite(result.best.cost.total)
        assert all(0 <= entry.posterior <= 1 for entry in result.index())
