"""The path of a lattice that has the fewest errors."""

import numpy as np

from wordlattice.core.arrays import Doubles, Ints, Longs
from wordlattice.fst.ops import grouped
from wordlattice.jit.compile import kernel
from wordlattice.lattice.forward_backward import forward_backward
from wordlattice.lattice.lattice import Lattice

MOST_CELLS, MOST_STEPS = 30_000_000, 2_000_000_000
"""Nodes, and arcs, times the places in the reference that each may be matched to."""
_ERROR = 1 << 40  # below it, a value holds its path's cost over the best, which settles ties
_NEVER = 1 << 62


def oracle_path(lattice: Lattice, word: Ints, reference: Ints, most_errors: int) -> tuple[Ints, bool]:
    """Find the path with the fewest errors, as Kaldi's `lattice-oracle` does.

    Its arcs, and whether it is surely the best: past the budget, each node keeps only its likeliest places. `word` is
    each arc's, in the reference's numbers; 0 is none. Some path must have at most `most_errors`.
    """
    source, target, last, counts = lattice.source, lattice.target, len(lattice.frame) - 1, (word > 0).astype(float)
    min_words, max_words, beta = (
        forward_backward(source, target, cost, last)[1] for cost in (counts, -counts, lattice.cost)
    )
    slack = np.clip(1000 * (lattice.cost + beta[target] - beta[source]), 0, _ERROR // len(lattice.frame))
    width = min(len(reference) + 1, max(min(MOST_CELLS // (last + 1), MOST_STEPS // len(word)), 8))
    first, into = grouped(target, last + 1)
    return _oracle(
        first, into, source, word, slack.astype(np.int64), reference, min_words, -max_words, most_errors, width
    )


@kernel
def _oracle(
    first: Longs,
    into: Ints,
    source: Ints,
    word: Ints,
    slack: Longs,
    reference: Ints,
    min_words: Doubles,
    max_words: Doubles,
    most_errors: int,
    width: int,
) -> tuple[Ints, bool]:
    """Edit distance between a lattice and the `reference`, over nodes x places in it, and then the trace back.

    `into` lists the arcs into each node, from `first`. `min_words` and `max_words` may still follow each node.
    """
    nodes, length, exact = len(first) - 1, len(reference), True
    values, row = np.empty(nodes * width + length + 1, np.int64), np.full(length + 2, _NEVER)
    low, high, base = np.zeros(nodes, np.int64), np.zeros(nodes, np.int64), np.zeros(nodes, np.int64)
    row[0], filled = 0, 0
    for node in range(nodes):
        begin, end = length if node else 0, 1
        for arc in into[first[node] : first[node + 1]]:
            tail = source[arc]
            for at in range(low[tail], high[tail]):
                value = values[base[tail] + at] + slack[arc]
                row[at] = min(row[at], value + _ERROR * (word[arc] > 0))
                if word[arc] and at < length:
                    row[at + 1] = min(row[at + 1], value + _ERROR * (word[arc] != reference[at]))
            begin, end = min(begin, low[tail]), max(end, min(high[tail], length) + 1)
        end = length + 1 if node == nodes - 1 else min(end + width, length + 1)
        best, start, stop = begin, end, begin
        for at in range(begin, end):
            if at > begin:
                row[at] = min(row[at], row[at - 1] + _ERROR)
            best = at if row[at] < row[best] else best
            if row[at] // _ERROR + max(length - at - max_words[node], min_words[node] - length + at, 0) <= most_errors:
                start, stop = min(start, at), at + 1
        if node == nodes - 1:
            start, stop = begin, end
        elif stop - start > width or length + 1 > stop == end:
            start, exact = max(start, min(best - width // 2, stop - width)), False
            stop = min(stop, start + width)
        elif stop <= start:
            start, stop = best, best + 1
        low[node], high[node], base[node], filled = start, stop, filled - start, filled + stop - start
        for at in range(begin, end):
            if start <= at < stop:
                values[base[node] + at] = row[at]
            row[at] = _NEVER

    path, size, node, at = np.empty(nodes, np.int32), nodes, nodes - 1, length
    value = values[base[node] + at]
    while node:
        onward, place = -1, at
        for arc in into[first[node] : first[node + 1]]:
            tail = source[arc]
            for earlier in range(max(at - (word[arc] > 0), low[tail]), min(at + 1, high[tail])):
                wrong = word[arc] > 0 if earlier == at else word[arc] != reference[earlier]
                if values[base[tail] + earlier] + slack[arc] + _ERROR * wrong == value:
                    onward, place = arc, earlier
        if onward < 0:
            at, value = at - 1, value - _ERROR
        else:
            size, node, at = size - 1, source[onward], place
            path[size], value = onward, values[base[node] + at]
    return path[size:], exact
