"""A back-off n-gram model as its file lists it, and its compilation to an automaton."""

import os
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Ints, offsets_of
from wordlattice.jit.trie import Trie, build_trie
from wordlattice.lm.backoff_fsa import UNSEEN, BackoffFsa, pack

SENTENCE_START, SENTENCE_END, UNKNOWN = "<s>", "</s>", "<unk>"
NEVER = 300.0
"""The cost that stands for a probability of 0. It is past the -99 or -100 that toolkits write for that in log10."""
THREADS = min(os.cpu_count() or 1, 8)
"""For reading and writing a model's file."""


class Order(NamedTuple):
    """The n-grams of one length. Costs are negative natural logs."""

    words: Ints  # [n-gram, position] indexes into `NGrams.words`
    cost: Doubles
    backoff: Doubles


@dataclass(frozen=True, slots=True, eq=False)
class NGrams:
    """A back-off n-gram model, as an ARPA file lists it."""

    words: list[str]  # word 0 is no word; every other one has a unigram
    orders: list[Order]

    def unigram_costs(self) -> Doubles:
        """[word] Its cost with no history."""
        costs = np.full(len(self.words), NEVER)
        costs[self.orders[0].words[:, 0]] = self.orders[0].cost
        return costs


def compile_ngrams(model: NGrams) -> BackoffFsa:
    """An automaton that scores as the model does. Its states are the histories that can still matter."""
    lengths = np.concatenate([np.full(*order.words.shape) for order in model.orders])
    symbols = np.concatenate([order.words.ravel() for order in model.orders])
    trie = build_trie(symbols, offsets_of(lengths), len(lengths) + len(lengths) // 8)
    cost, backoff = np.full(len(trie.parent), np.nan), np.zeros(len(trie.parent))
    cost[trie.ends] = np.concatenate([order.cost for order in model.orders])
    backoff[trie.ends] = np.concatenate([order.backoff for order in model.orders])
    if len(trie.levels) > len(model.orders) + 1:
        backoff[trie.levels[len(model.orders)] :] = 0  # the longest n-grams are never histories
    _score_unlisted(trie, cost, backoff)

    matters = backoff != 0
    matters[trie.parent] = True
    state = np.cumsum(matters, dtype=np.int32) - 1
    for nodes in trie.depths():
        state[nodes] = np.where(matters[nodes], state[nodes], state[trie.suffix[nodes]])
    label = {word: number for number, word in enumerate(model.words) if word in (SENTENCE_START, SENTENCE_END)}
    opening = np.flatnonzero((trie.symbol == label.get(SENTENCE_START, -1)) & (trie.parent == 0))
    return pack(
        state[opening[0]] if len(opening) else 0,
        label.get(SENTENCE_END, UNSEEN),
        (state[trie.parent[1:]], trie.symbol[1:], cost[1:], state[1:]),
        (backoff[matters], state[trie.suffix[matters]]),
    )


def _score_unlisted(trie: Trie, cost: Doubles, backoff: Doubles) -> None:
    """A pruned model can list an n-gram but not its prefix. The prefix then costs what backing off gives."""
    for nodes in trie.depths():
        unlisted = nodes.start + np.flatnonzero(np.isnan(cost[nodes]))
        history, shorter = trie.parent[unlisted], trie.suffix[unlisted]
        cost[unlisted] = cost[shorter]
        while (pending := history != trie.parent[shorter]).any():
            cost[unlisted] += np.where(pending, backoff[history], 0)
            history = np.where(pending, trie.suffix[history], history)
