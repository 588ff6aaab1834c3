"""Posteriors, n-best lists and the merged word index against every path of random lattices."""

import math

import numpy as np
import pytest

from support.folders import peak
from support.oracles import lattice_paths
from wordlattice.core.errors import InvalidInput
from wordlattice.lattice.lattice import RUN, Lattice, Scales
from wordlattice.lattice.nbest import best_paths, sequence_posterior
from wordlattice.lattice.word_index import word_spans


def lattice_of(frames, ends, rng):
    source, target = np.array(sorted(ends)).T
    costs = (rng.random(len(ends)) for _ in range(4))
    word, no_runs = rng.integers(3, size=len(ends)), (np.full(len(ends), -1), np.empty(0, RUN))
    return Lattice(frames, source, target, word, *costs, *no_runs, ("", "a", "b"), Scales(0.7, 1.2, 0.3), math.inf)


def random_lattice(seed):
    rng = np.random.default_rng(seed)
    nodes = int(rng.integers(2, 9))
    extra = [tuple(sorted(rng.choice(nodes, 2, replace=False))) for _ in range(2 * nodes)]
    lattice = lattice_of(np.cumsum(rng.integers(1, 3, nodes)), [(n, n + 1) for n in range(nodes - 1)] + extra, rng)
    cost = 1.2 * lattice.graph_cost + 0.7 * lattice.acoustic_cost + 0.3 * (lattice.word > 0)
    paths = lattice_paths(lattice)
    mass = np.array([math.exp((lattice.log_mass - cost)[path].sum()) for path in paths])
    return lattice, paths, [cost[path].sum() for path in paths], mass / mass.sum()


@pytest.mark.parametrize("seed", range(60))
def test_posteriors_and_nbest(seed):
    lattice, paths, costs, share = random_lattice(seed)
    assert lattice.posterior == pytest.approx([share[[a in p for p in paths]].sum() for a in range(len(lattice.word))])
    sequences = [tuple(word for word in lattice.word[path] if word) for path in paths]
    best = {}
    for at in np.argsort(costs):
        best.setdefault(sequences[at], paths[at])
    for count in (1, 3, 1000):
        assert [path.tolist() for path in best_paths(lattice, count)] == list(best.values())[:count]
    for words in best:
        expected = share[[sequence == words for sequence in sequences]].sum()
        assert sequence_posterior(lattice, np.array(words, np.int32)) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(60))
def test_a_merged_span_counts_each_path_once(seed):
    lattice, paths, _, share = random_lattice(seed)
    exact = {}
    for arc in np.flatnonzero(lattice.word):
        key = lattice.word[arc], lattice.frame[lattice.source[arc]], lattice.frame[lattice.target[arc]]
        exact.setdefault(key, set()).add(arc)

    def posterior(arcs):
        return share[[not arcs.isdisjoint(path) for path in paths]].sum()

    groups = {}
    for word, start, end in sorted(exact, key=lambda key: -posterior(exact[key])):
        leader = next((k for k in groups if k[0] == word and k[1] < end and start < k[2]), (word, start, end))
        groups.setdefault(leader, set()).update(exact[word, start, end])
    spans = word_spans(lattice)
    keys = zip(
        lattice.word[spans.arc], *lattice.frame[[lattice.source[spans.arc], lattice.target[spans.arc]]], strict=True
    )
    assert dict(zip(keys, spans.posterior, strict=True)) == pytest.approx({k: posterior(a) for k, a in groups.items()})


@pytest.mark.parametrize("ends", [[(0, 1), (1, 1), (1, 2)], [(0, 2), (1, 2)], [(0, 1), (0, 2)]])
def test_a_lattice_refuses_cycles_and_dead_ends(ends):
    with pytest.raises(InvalidInput):
        lattice_of([0, 1, 2], ends, np.random.default_rng(0))


def test_alternatives_come_once_each_whatever_their_timing(toy):
    result = toy.decode_scores(
        peak(["C", "A", {"A": 0.5, "_": 0.5}, {"T": 0.6, "P": 0.3, "B": 0.1}, {"_": 0.5, "|": 0.5}])
    )
    assert [h.text for h in result.nbest(5)][:3] == ["cat", "cap", "cab"]
    assert sum(h.confidence for h in result.nbest(5)) <= 1
    assert [entry.word for entry in result.index(min_posterior=0.01)] == ["cat", "cap", "cab"]


def test_an_even_split_gives_half_each(toy):
    result = toy.decode_scores(peak(["C", "A", {"T": 0.5, "P": 0.5}]))
    assert {e.word: round(e.confidence, 2) for e in result.index(size=2)} == {"cat": 0.5, "cap": 0.5}


def test_index_options(toy):
    result = toy.decode_scores(peak(["C", "A", "T", {"T": 0.5, "_": 0.5}, "|", "C", "A", {"T": 0.7, "P": 0.3}]))

    def listed(**options):
        return [(e.word, e.start_frame) for e in result.index(min_posterior=0.05, **options)]

    assert listed() == [("cat", 0), ("cat", 5), ("cap", 5)]
    assert listed(best_only=True) == [("cat", 0), ("cap", 5)]
    assert listed(merged=False) == [("cat", 5), ("cat", 0), ("cat", 0), ("cap", 5)]


def test_times_do_not_drift_over_half_an_hour(toy):
    scores = np.repeat(peak("_"), 1803 * 50, axis=0)
    scores[:, 1:] -= 8  # as sure of silence as a real model is
    for second in (1, 601, 1201, 1801):
        scores[50 * second : 50 * second + 4] = peak("C A T |")
    words = toy.decode_scores(scores).best.words
    assert [(w.word, w.start, w.end) for w in words] == [("cat", s, s + 0.06) for s in (1, 601, 1201, 1801)]
