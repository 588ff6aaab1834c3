"""Laws that hold for every lattice."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.oracles import lattice_paths
from wordlattice import read_lattice
from wordlattice.lattice.io.json import write_json
from wordlattice.lattice.lattice import RUN, Lattice, Scales, pruned
from wordlattice.lattice.nbest import best_paths, sequence_posterior

COSTS = st.integers(0, 24).map(lambda eighths: eighths / 8)  # exact in binary, and often tied


@st.composite
def lattices(draw):
    nodes = draw(st.integers(2, 7))
    ends = st.lists(st.integers(0, nodes - 1), min_size=2, max_size=2, unique=True).map(sorted)
    source, target = np.array(
        sorted([[node, node + 1] for node in range(nodes - 1)] + draw(st.lists(ends, max_size=8)))
    ).T

    def column(values):
        return np.array(draw(st.lists(values, min_size=len(source), max_size=len(source))))

    return Lattice(
        frame=np.arange(nodes),
        source=source,
        target=target,
        word=column(st.integers(0, 2)),
        graph_cost=column(COSTS),
        acoustic_cost=column(COSTS),
        lm_cost=np.zeros(len(source)),
        log_mass=column(COSTS),
        last_run=np.full(len(source), -1),
        runs=np.empty(0, RUN),
        words=("", "a", "b"),
        scales=Scales(0.5, 1.0, draw(COSTS)),
        beam=math.inf,
    )


def best_costs(lattice):
    """Each word sequence's least cost."""
    best = {}
    for path in lattice_paths(lattice):
        words = tuple(lattice.words[word] for word in lattice.word[path] if word)
        best[words] = min(best.get(words, math.inf), lattice.cost[path].sum())
    return best


@given(lattices())
def test_the_posteriors_of_the_arcs_over_any_frame_sum_to_one(lattice):
    for frame in range(lattice.frame[-1]):
        assert lattice.posterior[(lattice.start_frame <= frame) & (frame < lattice.end_frame)].sum() == pytest.approx(1)


@given(lattices())
def test_the_nbest_list_is_every_word_sequence_in_order_and_their_posteriors_sum_to_one(lattice):
    paths = best_paths(lattice, 1000)
    assert [lattice.cost[path].sum() for path in paths] == sorted(best_costs(lattice).values())
    sequences = [lattice.word[path][lattice.word[path] > 0] for path in paths]
    assert sum(sequence_posterior(lattice, words) for words in sequences) == pytest.approx(1)


@given(lattices(), COSTS.filter(bool))
def test_pruning_keeps_what_is_within_the_beam_and_is_idempotent(lattice, beam):
    whole, once = best_costs(lattice), pruned(lattice, beam)
    within = {words: cost for words, cost in whole.items() if cost <= min(whole.values()) + beam}
    assert within.items() <= best_costs(once).items()
    assert len(pruned(once, beam).word) == len(once.word)


@given(lattices())
def test_our_json_keeps_every_word_sequence_and_its_cost(lattice):
    assert best_costs(read_lattice(write_json(lattice, 0.01)).lattice) == best_costs(lattice)
