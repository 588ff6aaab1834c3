"""Removes an acceptor's epsilon arcs, and merges paths that begin alike.

This is weighted determinisation, with two exceptions that keep it small and make it end on any input. A state with
many arcs is never copied into a subset; and once there are too many subsets, no new ones are made. Both leave several
arcs with one label. Every sentence keeps the cost of its best path.
"""

import numpy as np

from wordlattice.core.arrays import Doubles, Floats, Longs
from wordlattice.core.errors import TooLarge
from wordlattice.core.limits import MAX_GRAMMAR_ARCS
from wordlattice.fst.fst import WORD_ARC, Acceptor, WordArcs
from wordlattice.jit.compile import i64, inner, kernel
from wordlattice.jit.hashmap import extend_hash, find, intern, new_map

_MANY_ARCS = 64
_SPARE_SUBSETS = 1000
_STEPS_PER_ARC = 50  # the work allowed, for each arc of room
_TOLERANCE = 1e-5


def determinize(acceptor: Acceptor) -> Acceptor:
    """Remove epsilons and merge paths that begin alike, as OpenFst's `RmEpsilon` and `Determinize` do.

    The result has the same sentences at the same costs.
    """
    arcs, states = acceptor.arcs, len(acceptor.final)
    arcs = arcs.take(np.argsort(2 * arcs["source"] + (arcs["label"] > 0), kind="stable"))
    spoken = acceptor.first_arc[:-1] + np.bincount(arcs["source"][arcs["label"] == 0], minlength=states)
    max_arcs = max(2 * MAX_GRAMMAR_ARCS, 2 * len(arcs))
    usual = min(max_arcs, 4 * len(arcs) + 8 * _SPARE_SUBSETS)
    for capacity, subsets in ((usual, states + _SPARE_SUBSETS), (max_arcs, states + _SPARE_SUBSETS), (max_arcs, 0)):
        merged, final = np.empty(capacity, WORD_ARC), np.empty(subsets + states + 1, np.float32)
        count, made = _determinize(
            arcs, acceptor.first_arc, spoken, acceptor.final, len(acceptor.words), merged, final, new_map(len(final))
        )
        if count >= 0:
            source, target, label, cost = (merged[column][:count] for column in ("source", "target", "label", "cost"))
            return Acceptor.of(acceptor.words, source, target, label, cost, final[:made])
    raise TooLarge(f"it has so many optional parts in a row that it needs over {max_arcs} arcs")


@inner
def _close(arcs: WordArcs, first: Longs, spoken: Longs, cost: Doubles, queue: Longs, size: int) -> int:
    """Follow epsilon arcs from the states in the queue, adding each state whose cost falls. -1 if it overflows."""
    at = 0
    while at < size:
        state, at = queue[at], at + 1
        for arc in range(first[state], spoken[state]):
            if cost[state] + arcs[arc].cost < cost[arcs[arc].target] - _TOLERANCE:
                if size == len(queue):
                    return -1
                cost[arcs[arc].target] = cost[state] + arcs[arc].cost
                queue[size], size = arcs[arc].target, size + 1
    return size


@kernel
def _determinize(
    arcs: WordArcs, first: Longs, spoken: Longs, ends: Floats, labels: int, merged: WordArcs, final: Floats, seen: Longs
) -> tuple[int, int]:
    """The weighted subset construction, into the arcs `merged` and the final weights `final`.

    A state's `arcs` begin at `first`, its epsilons before `spoken`. A subset is a run of `member` states, each with its
    `residual` cost. Returns how many arcs and states it made, or -1 arcs if the arrays are too small.
    """
    states, capacity = len(ends), len(merged)
    member, residual = np.empty(4 * capacity + states, np.int64), np.empty(4 * capacity + states)
    bounds = np.zeros(len(final) + 1, np.int64)  # [subset] its first member
    cost, queue = np.full(states, np.inf), np.empty(4 * capacity, np.int64)
    newest, older = np.full(labels, -1), np.empty(len(arcs), np.int64)  # a subset's arcs, linked by label
    price, present, alone = np.empty(len(arcs)), np.empty(labels, np.int64), np.full(states, -1)
    made, count, credit, spare = 0, 0, _STEPS_PER_ARC * capacity, len(final) - states
    subset, kinds, label = -1, 0, 0
    cost[0], queue[0], size = 0.0, 0, 1
    while True:
        size = _close(arcs, first, spoken, cost, queue, size)
        low = high = bounds[made]
        if size < 0 or credit < 0 or low + size > len(member):
            return -1, 0
        for state in queue[:size]:
            credit -= 1 + spoken[state] - first[state]
            if cost[state] < np.inf and (spoken[state] < first[state + 1] or ends[state] < np.inf):
                member[high], residual[high], high = state, cost[state], high + 1
            cost[state] = np.inf

        # The states with few arcs go to the front, to make one subset. The start's subset takes all of them.
        joined, least, key = low, np.inf, 0
        for at in range(low, high):
            state = member[at]
            if subset < 0 or first[state + 1] - spoken[state] <= _MANY_ARCS:
                least = min(least, residual[at])
                member[at], member[joined] = member[joined], state
                residual[at], residual[joined], joined = residual[joined], residual[at], joined + 1
        least = least if subset >= 0 else 0.0
        for at in range(low, joined):
            key += extend_hash(extend_hash(0, member[at]), i64(np.floor((residual[at] - least) / _TOLERANCE + 0.5)))
        if count + high - low > capacity:
            return -1, 0
        target = find(seen, key)
        if target < 0 and (subset < 0 or (joined - low > 1 and spare > 0)):
            target, made, spare = intern(seen, key, made), made + 1, spare - 1
            bounds[made] = joined
            for at in range(low, joined):
                residual[at] -= least
        if target < 0:
            joined = low
        elif subset >= 0:
            out, count = merged[count], count + 1
            out.source, out.target, out.label, out.cost = subset, target, label, least
        for at in range(joined, high):
            state, out, count = member[at], merged[count], count + 1
            out.cost = residual[at]
            if alone[state] < 0:
                member[bounds[made]], residual[bounds[made]] = state, 0.0
                alone[state], bounds[made + 1], made = made, bounds[made] + 1, made + 1
            out.source, out.target, out.label = subset, alone[state], label

        while kinds == 0:
            subset += 1
            if subset == made:
                return count, made
            final[subset] = np.inf
            for at in range(bounds[subset], bounds[subset + 1]):
                state = member[at]
                final[subset] = min(final[subset], residual[at] + ends[state])
                for arc in range(spoken[state], first[state + 1]):
                    label, credit = arcs[arc].label, credit - 1
                    if newest[label] < 0:
                        present[kinds], kinds = label, kinds + 1
                    older[arc], newest[label], price[arc] = newest[label], arc, residual[at] + arcs[arc].cost
        kinds, size = kinds - 1, 0
        label = present[kinds]
        arc, newest[label] = newest[label], -1
        while arc >= 0:
            if price[arc] < cost[arcs[arc].target]:
                cost[arcs[arc].target], queue[size], size = price[arc], arcs[arc].target, size + 1
            arc = older[arc]
