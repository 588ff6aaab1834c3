"""A confusion network, and the words of least expected edit distance.

The method is that of Xu, Povey, Mangu and Zhu (2011), which Kaldi uses too: align the whole lattice with a hypothesis,
put the likeliest word in each slot, and repeat. Each node is aligned only with the slots near it, so time is linear.
"""

from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Ints, Longs, readonly
from wordlattice.jit.compile import inner, kernel
from wordlattice.jit.hashmap import intern, new_map, pair_key
from wordlattice.lattice.lattice import Lattice

_BAND, _MOST_ROUNDS, _MOST_CELLS = 48, 100, 4_000_000
_INSERTION = 1 + 1e-5  # so that a word rather takes an empty slot than none
_SLOT, _WORD, _MASS, _START, _END, _NODE = range(6)


class Confusions(NamedTuple):
    """The choices of each slot, likeliest first. Word 0 is the choice of no word."""

    slot: Longs  # [choice]
    word: Longs  # [choice]
    posterior: Doubles  # [choice]
    start: Doubles  # [choice] the mean of its start frames
    end: Doubles  # [choice]
    risk: float  # the expected edit distance between the lattice and the likeliest choices


class _Arcs(NamedTuple):
    first: Longs
    target: Ints
    word: Ints
    frame: Ints
    share: Doubles  # [arc] of the probability that reaches its target


def confusions(lattice: Lattice, best_arcs: Ints) -> Confusions:
    """Make the confusion network, starting from the best path, as Kaldi's `MinimumBayesRisk` does."""
    alpha, _ = lattice.alpha_beta
    share = np.exp(np.minimum(alpha[lattice.target] - alpha[lattice.source] - lattice.summed_cost, 0))
    arcs = _Arcs(lattice.first_arc, lattice.target, lattice.word, lattice.frame, readonly(share))
    spoken = best_arcs[lattice.word[best_arcs] > 0]
    words, nodes = lattice.word[spoken], lattice.target[spoken].astype(np.float64)
    for _ in range(_MOST_ROUNDS):
        slots = np.zeros(2 * len(words) + 2, np.int32)  # from 1, with an empty one around each word
        slots[2::2] = words
        width = min(len(slots), _BAND)
        middle = 2 * np.searchsorted(np.maximum.accumulate(nodes), np.arange(len(lattice.frame)), "right")
        low = np.clip(middle - width // 2, 0, len(slots) - width)
        low[0], low[-1] = 0, len(slots) - width
        capacity = min(4 * len(lattice.word) + 2 * len(slots) + 1024, _MOST_CELLS + len(slots))
        cells, risk = _align(
            arcs, slots, low, np.zeros((2, len(low), width)), new_map(capacity), np.zeros((capacity, 6))
        )
        cells = cells[np.lexsort((cells[:, _WORD], -cells[:, _MASS], cells[:, _SLOT]))]
        tops = cells[np.diff(cells[:, _SLOT], prepend=0) > 0]
        tops = tops[tops[:, _WORD] > 0]
        if np.array_equal(tops[:, _WORD], words):
            break
        words, nodes = tops[:, _WORD].astype(np.int32), tops[:, _NODE] / tops[:, _MASS]
    slot, word, mass, start, end, _ = cells.T
    return Confusions(slot.astype(np.int64), word.astype(np.int64), np.minimum(mass, 1), start / mass, end / mass, risk)


@inner
def _edit(slots: Ints, word: int, source: Doubles, low: int, onward_low: int, into: Doubles, moves: Longs) -> None:
    """The edit distances after a word, from those before it. `into` and `moves` count from slot `low`.

    A move is 0 if the word takes the slot, 1 if it takes none, and 2 if the slot is passed over.
    """
    width = len(source)
    for at in range(onward_low + width - low):
        best, move = np.inf, 0
        if 0 < at <= width:
            best = source[at - 1] + (slots[low + at] != word)
        if at < width and source[at] + _INSERTION * (word != 0) < best:
            best, move = source[at] + _INSERTION * (word != 0), 1
        if at > 0 and into[at - 1] + (slots[low + at] != 0) < best:
            best, move = into[at - 1] + (slots[low + at] != 0), 2
        into[at], moves[at] = best, move


@inner
def _count(
    seen: Longs, cells: Doubles, used: int, slot: int, word: int, mass: float, start: int, end: int, node: int
) -> int:
    if mass < 1e-12 or used == len(cells):
        return used
    cell = intern(seen, pair_key(slot, word), used)
    cells[cell, _SLOT], cells[cell, _WORD] = slot, word
    for column, value in ((_MASS, 1.0), (_START, float(start)), (_END, float(end)), (_NODE, float(node))):
        cells[cell, column] += mass * value
    return max(used, cell + 1)


@kernel
def _align(arcs: _Arcs, slots: Ints, low: Longs, tables: Doubles, seen: Longs, cells: Doubles) -> tuple[Doubles, float]:
    """Align the lattice with a row of `slots` by a forward and a backward pass of edit distances.

    Each node sees the slots from its `low` on. Returns a row of `cells` for each word that a slot has, and the expected
    edit distance.
    """
    distance, weight, width = tables[0], tables[1], tables.shape[2]
    after, moves, used = np.empty(len(slots)), np.empty(len(slots), np.int64), 0
    for at in range(1, width):
        distance[0, at] = distance[0, at - 1] + (slots[at] != 0)
    for node in range(len(low)):
        for arc in range(arcs.first[node], arcs.first[node + 1]):
            head = arcs.target[arc]
            _edit(slots, arcs.word[arc], distance[node], low[node], low[head], after, moves)
            for at in range(width):
                distance[head, at] += arcs.share[arc] * after[low[head] - low[node] + at]
    weight[-1, -1] = 1.0
    for node in range(len(low) - 2, -1, -1):
        for arc in range(arcs.first[node], arcs.first[node + 1]):
            head, word, passed = arcs.target[arc], arcs.word[arc], 0.0
            _edit(slots, word, distance[node], low[node], low[head], after, moves)
            shift, end = low[head] - low[node], arcs.frame[head]
            for at in range(shift + width - 1, -1, -1):
                mass, passed = passed + (arcs.share[arc] * weight[head, at - shift] if at >= shift else 0.0), 0.0
                if moves[at] == 0:
                    weight[node, at - 1] += mass
                    used = _count(seen, cells, used, low[node] + at, word, mass, arcs.frame[node], end, head)
                elif moves[at] == 1:
                    weight[node, at] += mass
                else:
                    passed, used = mass, _count(seen, cells, used, low[node] + at, 0, mass, end, end, head)
    passed = 0.0
    for at in range(width - 1, 0, -1):
        passed += weight[0, at]
        used = _count(seen, cells, used, at, 0, passed, 0, 0, 0)
    return cells[:used], distance[-1, -1]
