"""Contextual biasing: compiles phrases to favour into an Aho-Corasick automaton that pays for each whole match."""

import numpy as np

from wordlattice.core.arrays import Doubles, Ints, Longs, readonly
from wordlattice.jit.compile import kernel
from wordlattice.jit.trie import Trie, build_trie
from wordlattice.lm.backoff_fsa import UNSEEN, pack
from wordlattice.lm.on_the_fly import NO_HINTS, WORD_GAP, BiasingFsa


def compile_hints(
    symbols: Ints, offsets: Longs, rewards: Doubles, rates: Doubles, letters: Ints = NO_HINTS.letters
) -> BiasingFsa:
    """Compile phrases and their rewards into an automaton.

    Phrases are word labels or, with the units' `letters`, code points with a WORD_GAP around each word. A reward is
    paid on leaving the state where its phrase ends: only then is it sure that the last word doesn't go on. Along a
    phrase the advance grows by its rate with each symbol, up to its reward.
    """
    trie, spelled = build_trie(symbols, offsets), len(letters) > 0
    lengths, rewards, rates = readonly(np.diff(offsets)), readonly(rewards, np.float64), readonly(rates, np.float64)
    due, advance = _weigh(trie, lengths, rewards, rates, int(spelled))
    reach = _reach(trie, due, advance, max(letters.shape[1], 1))
    gaps = np.flatnonzero(trie.symbol == WORD_GAP) if spelled else np.arange(0)  # several gaps in a row count as one
    arcs = (
        np.append(trie.parent[1:], gaps).astype(np.int32),
        np.append(trie.symbol[1:], trie.symbol[gaps]),
        np.append(-due[trie.parent[1:]], np.zeros(len(gaps))),
        np.append(np.arange(1, len(due)), gaps).astype(np.int32),
    )
    automaton = pack(int(spelled), UNSEEN, arcs, (due[trie.suffix] - due, trie.suffix))  # node 1 follows a WORD_GAP
    return BiasingFsa(
        automaton, readonly(advance, np.float32), readonly(reach, np.float32), float(reach.max()), letters
    )


@kernel
def _weigh(trie: Trie, lengths: Longs, rewards: Doubles, rates: Doubles, lead: int) -> tuple[Doubles, Doubles]:
    """For each node: the rewards of the phrases that end there, and its advance, which includes them.

    The first `lead` symbols of a phrase earn no advance.
    """
    due, advance = np.zeros(len(trie.parent)), np.zeros(len(trie.parent))
    for phrase in range(len(lengths)):
        node = trie.ends[phrase]
        due[node] = max(due[node], rewards[phrase])
        for depth in range(lengths[phrase] - 1, lead, -1):
            node = trie.parent[node]
            advance[node] = max(advance[node], min(rewards[phrase], rates[phrase] * (depth - lead)))
    for node in range(1, len(due)):
        due[node] += due[trie.suffix[node]]
        advance[node] = max(advance[node], advance[trie.suffix[node]])
    return due, due + advance


@kernel
def _reach(trie: Trie, due: Doubles, advance: Doubles, symbols: int) -> Doubles:
    """For each node: the most that rewards and advance can come to within so many more symbols, by value iteration."""
    reach = advance.copy()
    for _ in range(symbols):
        for node in range(1, len(due)):  # parents come first, so each still sees its children's last values
            parent = trie.parent[node]
            reach[parent] = max(reach[parent], due[parent] + reach[node])
        for node in range(1, len(due)):
            suffix = trie.suffix[node]
            reach[node] = max(reach[node], due[node] - due[suffix] + reach[suffix])
    return reach
