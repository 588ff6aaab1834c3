"""The search and its lattice against every path of small random graphs."""

import math
from dataclasses import replace

import numpy as np
import pytest

from support.folders import codes
from support.graphs import WIDE, fork, model_of
from support.oracles import Path, assert_matches_enumeration, graph_paths
from wordlattice.core.errors import ModelError
from wordlattice.decoder import beam_search as search_module
from wordlattice.decoder.beam_search import search
from wordlattice.decoder.options import SearchOptions


def random_graph(rng, columns=3, cycles=False):
    """Epsilon arcs go up a hidden order of the states, unless `cycles`. Then no cycle's sum is negative."""
    states = int(rng.integers(1, 6))
    order, height = rng.permutation(states), rng.normal(size=states)
    arcs = [(0, int(rng.integers(states)), 0, None, 0.5)]
    for _ in range(rng.integers(states, 3 * states + 1)):
        source, target = rng.integers(states, size=2).tolist()
        word = f"w{rng.integers(3)}" if rng.random() < 0.4 else None
        if rng.random() < 0.4 and (cycles or order[source] < order[target]):
            arcs.append((source, target, None, word, round(rng.uniform(0.01, 1) + height[target] - height[source], 3)))
        else:
            arcs.append((source, target, int(rng.integers(columns)), word, round(rng.uniform(-0.5, 2), 3)))
    return arcs, {int(state): round(rng.uniform(-1, 1), 3) for state in rng.integers(states, size=2)}


def enumerate_paths(arcs, finals, scores, options, word_labels="end"):
    paths = []
    for path, final in graph_paths(arcs, finals, len(scores)):
        columns = [arc[2] for arc in path if arc[2] is not None]
        words = tuple(arc[3] for arc in path if arc[3])
        read = np.cumsum([0, *(arc[2] is not None for arc in path)]).tolist()
        if word_labels == "end":
            edges = [0, *(read[at + 1] for at, arc in enumerate(path) if arc[3])]
        else:
            edges = [*(read[at] for at, arc in enumerate(path) if arc[3]), len(scores)]
        total = (
            options.graph_scale * (final + sum(arc[4] for arc in path))
            - options.acoustic_scale * sum(float(scores[frame, column]) for frame, column in enumerate(columns))
            + options.word_penalty * len(words)
        )
        spans = tuple((edges[at], edges[at + 1]) for at in range(len(words)))
        paths.append(Path(total, words, spans, tuple(f"u{column}" for column in columns)))
    return paths


@pytest.mark.parametrize("word_labels", ["end", "start"])
@pytest.mark.parametrize("seed", range(120))
def test_wide_beams_give_what_enumeration_gives(seed, word_labels, load, tmp_path):
    rng = np.random.default_rng(seed)
    columns = 70 if seed % 10 == 0 else 3  # past 64 columns the search takes another route
    arcs, finals = random_graph(rng, columns)
    scores = rng.normal(size=(rng.integers(1, 6), columns)).astype(np.float32)
    options = replace(
        WIDE, acoustic_scale=rng.uniform(0.2, 2), graph_scale=rng.uniform(0.5, 2), word_penalty=rng.uniform(-1, 1)
    )
    result = load(model_of(tmp_path, arcs, finals, columns, word_labels)).decode_scores(
        scores, kind="log_likelihoods", options=options
    )
    paths = enumerate_paths(arcs, finals, scores, options, word_labels)
    assert codes(result) == ([] if paths else ["no_final_state"])
    if paths:
        assert_matches_enumeration(result, paths)


@pytest.mark.parametrize("seed", range(80))
def test_the_lattice_beam_keeps_every_alignment_within_it(seed, load, tmp_path):
    rng = np.random.default_rng(1000 + seed)
    arcs, _ = random_graph(rng)
    finals, scores = dict.fromkeys({arc[1] for arc in arcs}, 0), rng.normal(size=(5, 3)).astype(np.float32)
    arcs.append((arcs[0][1], arcs[0][1], 1, "w0", 1.0))  # so that there is a path
    options = replace(WIDE, lattice_beam=rng.uniform(0.1, 3))
    result = load(model_of(tmp_path, arcs, finals)).decode_scores(scores, options=options)
    paths = sorted(enumerate_paths(arcs, finals, scores, options))
    inside = [path for path in paths if path.total <= paths[0].total + options.lattice_beam]
    best = {path.words: path.total for path in reversed(inside)}
    assert {tuple(h.text.split()): h.cost.total for h in result.nbest(1000)} == pytest.approx(best, abs=1e-3)
    least, most = (sum(math.exp(-path.total) for path in group) for group in (inside, paths))
    assert least * 0.999 <= math.exp(-result.lattice.alpha_beta[1][0]) <= most * 1.001


@pytest.mark.parametrize("seed", range(80))
def test_epsilon_cycles_leave_the_best_path_exact(seed, load, tmp_path):
    rng = np.random.default_rng(2000 + seed)
    arcs, finals = random_graph(rng, cycles=True)
    scores = rng.normal(size=(3, 3)).astype(np.float32)
    result = load(model_of(tmp_path, arcs, finals)).decode_scores(scores, kind="log_likelihoods", options=WIDE)
    paths = enumerate_paths(arcs, finals, scores, WIDE)
    assert codes(result) == ([] if paths else ["no_final_state"])
    if paths:
        assert result.best.cost.total == pytest.approx(min(paths).total, abs=1e-3)


def test_a_negative_epsilon_cycle_is_refused(load, tmp_path):
    arcs = [(0, 1, 0, "w", 0), (1, 2, None, None, 1), (2, 1, None, None, -1.5)]
    with pytest.raises(ModelError, match=r"g\.txt.*cycle of negative cost"):
        load(model_of(tmp_path, arcs, {1: 0}))


def test_a_graph_that_ends_before_the_input_gives_the_partial_path(load, tmp_path):
    result = load(model_of(tmp_path, [(0, 1, 0, "short", 0)], {1: 0})).decode_scores(np.full((4, 3), -1.0))
    assert (result.best.text, result.frames, codes(result)) == ("short", 4, ["no_final_state"])
    assert "frame 1" in result.warnings[0].message


@pytest.mark.parametrize(
    ("pruning", "survivors"),
    [
        ({"beam": 10.5, "min_active": 0}, range(11, 12)),
        ({"beam": 1000, "max_active": 32, "min_active": 0}, range(28, 33)),
        ({"beam": 0.5, "min_active": 40}, range(40, 50)),
        ({"beam": 0.5, "min_active": 1000}, range(100, 101)),
    ],
)
def test_pruning_keeps_the_best_tokens(pruning, survivors, load, tmp_path):
    options = SearchOptions(lattice_beam=1000, **pruning)
    result = load(model_of(tmp_path, *fork(100))).decode_scores(np.full((5, 3), -1.0), options=options)
    kept = len(result.nbest(1000))
    assert kept in survivors
    assert result.best.text == f"w{kept}"


def test_chunks_and_periodic_pruning_change_nothing(toy, monkeypatch):
    scores = np.log(np.random.default_rng(0).dirichlet([0.05] * 29, 300) + 1e-9).astype(np.float32)
    model, language = toy.model, toy.model.search_space

    def steps(size):
        chunks = [scores[at : at + size] for at in range(0, len(scores), size)]
        return search(language, model.units, model.search, chunks, 600).steps

    whole = steps(300)
    assert len(whole) > 1000
    monkeypatch.setattr(search_module, "FIRST_PRUNING", 500)
    for size in (1, 7, 50):
        assert np.array_equal(steps(size), whole)
