"""A prefix tree of integer sequences, with suffix links."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Ints, Longs, readonly, with_capacity
from wordlattice.jit.compile import kernel
from wordlattice.jit.hashmap import find, intern, new_map, pair_key


class Trie(NamedTuple):
    """Node 0 is the root, and shallower nodes come first."""

    parent: Ints  # [node]
    symbol: Ints  # [node] on the arc from its parent
    suffix: Ints  # [node] the longest proper suffix of its sequence that is a node too
    levels: Longs  # [depth] its first node, and then the number of nodes
    ends: Ints  # [sequence] the node where it ends

    def depths(self) -> list[slice]:
        """The nodes of each depth from 1 on."""
        return [slice(low, high) for low, high in pairwise(self.levels[1:].tolist())]


def build_trie(symbols: Ints, offsets: Longs, expected_nodes: int | None = None) -> Trie:
    """Build the trie of some sequences, with the suffix links of Aho and Corasick.

    Sequence n is `symbols[offsets[n]:offsets[n + 1]]`. Symbols aren't negative.
    """
    symbols, offsets = readonly(symbols, np.int32), readonly(offsets, np.int64)

    def attempt(capacity: int) -> Trie | None:
        trie = Trie(*_build_trie(symbols, offsets, new_map(capacity), capacity))
        return trie if len(trie.levels) else None

    return with_capacity(attempt, min(len(symbols), expected_nodes or len(symbols)) + 1, factor=4)


@kernel
def _build_trie(symbols: Ints, offsets: Longs, children: Longs, capacity: int) -> tuple[Ints, Ints, Ints, Longs, Ints]:
    """Grow all sequences a level at a time, and return the fields of `Trie`. No levels means too little capacity."""
    parent, symbol, suffix = np.zeros(capacity, np.int32), np.zeros(capacity, np.int32), np.zeros(capacity, np.int32)
    ends, growing = np.zeros(len(offsets) - 1, np.int32), np.arange(len(offsets) - 1)
    levels, nodes, depth, live = [0], 1, 0, len(growing)
    while True:
        first, still = nodes, 0
        levels.append(first)
        for sequence in growing[:live]:
            if offsets[sequence] + depth < offsets[sequence + 1]:
                item = symbols[offsets[sequence] + depth]
                node = intern(children, pair_key(ends[sequence], item), nodes)
                if node == nodes:
                    if nodes == capacity:
                        return parent, symbol, suffix, np.zeros(0, np.int64), ends
                    parent[node], symbol[node], nodes = ends[sequence], item, nodes + 1
                ends[sequence], growing[still], still = node, sequence, still + 1
        if still == 0:
            return parent[:nodes], symbol[:nodes], suffix[:nodes], np.array(levels), ends
        for node in range(first, nodes):
            shorter, found = parent[node], -1
            while found < 0 and shorter != 0:
                shorter = suffix[shorter]
                found = find(children, pair_key(shorter, symbol[node]))
            suffix[node] = max(found, 0)
        depth, live = depth + 1, still
