"""The body of an OpenFst file of type `ngram`: a back-off model whose arcs' targets are left for the reader to find.

Its states form a tree of histories, latest word first, written level by level as a 1 for each child and then a 0.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from wordlattice.core.arrays import Floats, Ints, Longs, Records
from wordlattice.core.errors import InvalidInput
from wordlattice.graph.fst import FST_ARC
from wordlattice.graph.graph import records

NGRAM_START = 1
MAX_ORDER = 32


def ngram_body(take: Callable[[Any, int], Records]) -> tuple[Floats, Ints, Records]:
    """The final weights, the arcs' sources and the arcs. `take` reads so many values of a type."""

    def bits(count: int) -> Longs:
        return np.flatnonzero(np.unpackbits(take("u1", (count + 63) // 64 * 8), count=count, bitorder="little"))

    states, futures, finals = take("<u8", 3).tolist()
    children, successors, ending = bits(2 * states + 1), bits(futures + states + 1), bits(states)
    history, word = take("<i4", states + 1)[:states], take("<i4", futures)
    backoff, final_weights, weight = take("<f4", states + 1), take("<f4", finals), take("<f4", futures)
    parent, source = (ones - np.arange(len(ones)) - 1 for ones in (children, successors))
    sound = (len(parent), len(source), len(ending)) == (states, futures, finals) and states > NGRAM_START
    if not (
        sound
        and parent[0] == -1 < parent[1]
        and np.all(parent < np.arange(states))
        and np.all((source >= 0) & (source < states))
    ):
        raise InvalidInput("the n-gram FST is damaged")
    final = np.full(states, np.inf, np.float32)
    final[ending] = final_weights
    arcs = (
        records(FST_ARC, 0, 0, backoff[1:states], parent[1:]),
        records(FST_ARC, word, word, weight, _targets(parent, history, source, word)),
    )
    return final, np.concatenate((np.arange(1, states), source), dtype=np.int32), np.concatenate(arcs)


def _targets(parent: Longs, history: Ints, source: Longs, word: Ints) -> Longs:
    """Each arc leads to the longest history that ends with its source's history and then its word."""
    levels = [1]  # where each ends
    while levels[-1] < len(parent):
        levels.append(int(np.searchsorted(parent, levels[-1])))
        if len(levels) > MAX_ORDER:
            raise InvalidInput(f"its n-grams have more than {MAX_ORDER} words")
    keys, target, going = (parent << 32) + history, np.zeros(len(source), np.int64), np.arange(len(source))
    for level, end in enumerate(levels):
        ancestor = source[going]
        while level and (deeper := ancestor >= end).any():
            ancestor = np.where(deeper, parent[ancestor], ancestor)
        wanted = (target[going] << 32) + (history[ancestor] if level else word)
        child = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        found = keys[child] == wanted
        target[going[found]] = child[found]
        going = going[found & (source[going] >= end)]
    return target
