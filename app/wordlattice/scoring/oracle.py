"""The path of a lattice that has the fewest errors."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from wordlattice.core.arrays import Doubles, Ints, Longs, offsets_of, ranges
from wordlattice.fst.ops import grouped
from wordlattice.jit.compile import kernel
from wordlattice.lattice.forward_backward import forward_backward

MOST_CELLS, MOST_STEPS = 30_000_000, 2_000_000_000
"""Nodes, and arcs, times the places in the reference that each may be matched to."""
_ERROR = 1 << 40  # below it, a value holds its path's cost over the best, which settles ties
_NEVER = 1 << 62


def closest_path(
    source: Ints,
    target: Ints,
    cost: Doubles,
    label: Ints | Longs,
    labels: Sequence[Sequence[str]],
    reference: Sequence[str],
    most_errors: int,
) -> tuple[Ints, bool]:
    """Find a lattice's path with the fewest errors, as Kaldi's `lattice-oracle` does; of several, the cheapest.

    Its arcs, and whether it is surely the best: past the budget, each node keeps only its likeliest places. Arcs go
    forward and are sorted by source. Each has a `label`, which stands for any number of words. Some path must have at
    most `most_errors`.
    """
    numbers = {"": 0}
    words, wanted = (
        np.array([numbers.setdefault(word, len(numbers)) for word in each], np.int32)
        for each in (chain.from_iterable(words or ("",) for words in labels), reference)
    )
    lengths = np.array([max(len(words), 1) for words in labels])
    word = words[ranges(offsets_of(lengths)[label], lengths := lengths[label])]
    # An arc of several words becomes a chain, whose inner nodes are numbered straight after its source.
    arc, inner = np.repeat(np.arange(len(label), dtype=np.int32), lengths), offsets_of(lengths - 1)
    step = ranges(np.zeros(len(label), np.int64), lengths)
    node = np.arange(target.max() + 1)
    node += inner[source.searchsorted(node)]
    within = (source + inner[:-1])[arc] + step
    tail = np.where(step == 0, node[source[arc]], within)
    head = np.where(step == lengths[arc] - 1, node[target[arc]], within + 1)
    order = np.argsort(tail, kind="stable")
    tail, head, cost = tail[order].astype(np.int32), head[order].astype(np.int32), (cost[arc] * (step == 0))[order]
    path, exact = _search(tail, head, cost, word[order], wanted, most_errors)
    return arc[order[path][step[order[path]] == 0]], exact


def _search(source: Ints, target: Ints, cost: Doubles, word: Ints, reference: Ints, most: int) -> tuple[Ints, bool]:
    last, counts = int(target.max()), (word > 0).astype(float)
    min_words, max_words, beta = (forward_backward(source, target, each, last)[1] for each in (counts, -counts, cost))
    slack = np.clip(1000 * (cost + beta[target] - beta[source]), 0, _ERROR // (last + 1))
    width = min(len(reference) + 1, max(min(MOST_CELLS // (last + 1), MOST_STEPS // len(word)), 8))
    first, into = grouped(target, last + 1)
    return _oracle(first, into, source, word, slack.astype(np.int64), reference, min_words, -max_words, most, width)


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
