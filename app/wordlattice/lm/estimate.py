"""Probabilities of n-grams, and the back-off weights that make each history's sum to one.

With an n-gram, its prefix and its suffix are always kept. So what backing off would give is one look-up away.
"""

from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Flags, Ints
from wordlattice.jit.compile import kernel, u64
from wordlattice.lm.counts import Grams
from wordlattice.lm.ngrams import NEVER, NGrams, Order

_NOTHING = 1e-12


class Estimate(NamedTuple):
    """The probabilities of the n-grams of one length."""

    probability: Doubles
    left: Doubles  # [history] what its n-grams leave for other words
    left_below: Doubles  # [history] what the shorter history gives those other words

    @property
    def backoff(self) -> Doubles:
        """[history] Its back-off weight."""
        return self.left / self.left_below


def unigram_estimate(probability: Doubles) -> Estimate:
    """The estimate of the unigrams, which have nothing to back off to."""
    return Estimate(probability, np.ones(1), np.ones(1))


def normalised(grams: Grams, probability: Doubles, below: Estimate) -> Estimate:
    """Find the back-off weights that make each history's probabilities sum to one.

    A history that leaves no word to back off to has its probabilities scaled, in place, to sum to one.
    """
    left, left_below = np.ones((2, len(below.probability)))
    _leave(grams.prefix, grams.suffix, probability, below.probability, left, left_below)
    if (full := left_below < _NOTHING).any():
        probability /= np.where(full, 1 - left, 1)[grams.prefix]
        left[full] = left_below[full] = 1
    return Estimate(probability, np.maximum(left, 0, out=left), left_below)


@kernel
def _leave(
    prefix: Ints, suffix: Ints, probability: Doubles, below: Doubles, left: Doubles, left_below: Doubles
) -> None:
    """Take each n-gram's probability off `left` for its history, and its suffix's off `left_below`."""
    for gram in range(len(prefix)):
        left[u64(prefix[gram])] -= probability[gram]
        left_below[u64(prefix[gram])] -= below[u64(suffix[gram])]


def closed(levels: list[Grams], wanted: list[Flags]) -> list[Flags]:
    """Add every unigram, and the parts of each wanted n-gram."""
    wanted[0][:] = True
    for length in range(len(levels) - 1, 1, -1):
        for part in (levels[length].prefix, levels[length].suffix):
            wanted[length - 1][part[wanted[length]]] = True
    return wanted


def selected(levels: list[Grams], kept: list[Flags]) -> list[Grams]:
    """The levels of a `closed` selection, without those that it leaves empty."""
    if all(flags.all() for flags in kept):
        return levels
    result = levels[:1]
    for grams, flags, below in zip(levels[1:], kept[1:], kept, strict=False):
        if flags.any():
            number = np.cumsum(below, dtype=np.int32) - 1
            word, prefix, suffix, count = (column[flags] for column in grams)
            result.append(Grams(word, number[prefix], number[suffix], count))
    return result


def as_ngrams(words: list[str], levels: list[Grams], estimates: list[Estimate]) -> NGrams:
    """Turn counted n-grams and their estimates into a model."""
    orders, rows = [], np.empty((1, 0), np.int32)
    for length, (grams, estimate) in enumerate(zip(levels, estimates, strict=True), 1):
        rows = _extended(rows, grams.prefix, grams.word)
        backoff = _costs(estimates[length].backoff) if length < len(levels) else np.zeros(len(rows))
        orders.append(Order(rows, _costs(estimate.probability), backoff))
    return NGrams(words, [Order._make(column[1:] for column in orders[0]), *orders[1:]])


@kernel
def _extended(rows: Ints, prefix: Ints, word: Ints) -> Ints:
    """Spell out each n-gram as its prefix's row of words and its last word."""
    longer = np.empty((len(word), rows.shape[1] + 1), np.int32)
    for gram in range(len(word)):
        for position in range(rows.shape[1]):
            longer[gram, position] = rows[u64(prefix[gram]), position]
        longer[gram, rows.shape[1]] = word[gram]
    return longer


def _costs(probability: Doubles) -> Doubles:
    costs = np.maximum(probability, np.exp(-NEVER))
    return np.negative(np.log(costs, out=costs), out=costs)
