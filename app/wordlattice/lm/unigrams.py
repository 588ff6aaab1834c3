"""A language model's unigram costs, looked up by spelling in bulk."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Ints, Longs, readonly
from wordlattice.jit.compile import kernel
from wordlattice.jit.hashmap import extend_hash, find, intern, new_map
from wordlattice.lm.on_the_fly import WORD_GAP

_STEPS = 100  # costs are kept in hundredths


class Unigrams(NamedTuple):
    """Unigram costs by spelling, in lower case."""

    table: Longs  # from a spelling's hash to its cost

    @staticmethod
    def of(spellings: Sequence[str], costs: Doubles) -> "Unigrams":
        """Make the table. Where words share a spelling, the likeliest one's cost counts."""
        table, order = new_map(len(spellings)), np.argsort(costs)
        steps = np.maximum(costs[order] * _STEPS, 0).round().astype(np.int64)
        _fill(table, _hashes(gapped("\n".join(spellings).lower()))[order], steps)
        return Unigrams(readonly(table))

    def costs(self, symbols: Ints) -> Doubles:
        """The cost of each word of a `gapped` text; infinity for one that the model lacks."""
        return _look_up(self.table, _hashes(symbols))


def gapped(text: str) -> Ints:
    """Lines of words with single spaces between them, as code points with a WORD_GAP around each line's every word."""
    gap = chr(WORD_GAP)
    text = gap + text.replace(" ", gap).replace("\n", 2 * gap) + gap
    return np.frombuffer(text.encode("utf-32-le"), np.int32)


@kernel
def _hashes(symbols: Ints) -> Longs:
    """Hash each word of a `gapped` text."""
    hashes, words, value = np.empty(len(symbols) // 2, np.int64), 0, 0
    for at in range(1, len(symbols)):
        if symbols[at] != WORD_GAP:
            value = extend_hash(value, symbols[at])
        elif symbols[at - 1] != WORD_GAP:
            hashes[words], words, value = value, words + 1, 0
    return hashes[:words]


@kernel
def _fill(table: Longs, hashes: Longs, steps: Longs) -> None:
    """Put each hash in the table with its cost, unless it is there."""
    for word in range(len(hashes)):
        intern(table, hashes[word], steps[word])


@kernel
def _look_up(table: Longs, hashes: Longs) -> Doubles:
    """The cost of each hash in the table, or infinity."""
    costs = np.empty(len(hashes))
    for word in range(len(hashes)):
        steps = find(table, hashes[word])
        costs[word] = steps / _STEPS if steps >= 0 else np.inf
    return costs
