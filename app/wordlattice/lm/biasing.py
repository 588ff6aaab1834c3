"""Contextual biasing: compiles phrases to favour into an Aho-Corasick automaton that pays for each whole match."""

import numpy as np

from wordlattice.core.arrays import Doubles, Ints, Longs, readonly
from wordlattice.jit.compile import kernel
from wordlattice.jit.trie import Trie, build_trie
from wordlattice.lm.backoff_fsa import UNSEEN, pack
from wordlattice.lm.on_the_fly import NO_HINTS, BiasingFsa


def compile_hints(symbols: Ints, offsets: Longs, rewards: Doubles, letters: Ints = NO_HINTS.letters) -> BiasingFsa:
    """Compile phrases and their rewards into an automaton.

    Phrases are word labels or, with the units' `letters`, code points with WORD_GAP before and after each word. Part of
    a reward is advanced along the phrase, so that the beam keeps it. The advance is taken back when the match fails or
    the input ends.
    """
    trie, spelled = build_trie(symbols, offsets), len(letters) > 0
    cost, backoff = _weigh(trie, readonly(np.diff(offsets)), readonly(rewards, np.float64), int(spelled))
    arcs = (trie.parent[1:], trie.symbol[1:], cost[1:], np.arange(1, len(cost), dtype=np.int32))
    automaton = pack(int(spelled), UNSEEN, arcs, (backoff, trie.suffix))  # node 1 is just after a WORD_GAP
    return BiasingFsa(automaton, float(max(0, -cost.min())), letters)


@kernel
def _weigh(trie: Trie, lengths: Longs, rewards: Doubles, lead: int) -> tuple[Doubles, Doubles]:
    """The cost of the arc into each node, and of its back-off. The first `lead` symbols of a phrase earn nothing."""
    earned, advance = np.zeros(len(trie.parent)), np.zeros(len(trie.parent))
    for phrase in range(len(lengths)):
        node = trie.ends[phrase]
        earned[node] = max(earned[node], rewards[phrase])
        for depth in range(lengths[phrase] - 1, lead, -1):
            node = trie.parent[node]
            advance[node] = max(advance[node], rewards[phrase] * (depth - lead) / (lengths[phrase] - lead))
    for node in range(1, len(earned)):
        earned[node] += earned[trie.suffix[node]]
        advance[node] = max(advance[node], advance[trie.suffix[node]])
    return advance[trie.parent] - advance - earned, advance - advance[trie.suffix]
