"""Forward and backward costs in an acyclic graph whose arcs into each node are listed before the arcs out of it."""

import math

import numpy as np

from wordlattice.core.arrays import Doubles, Flags, Ints, Longs, readonly
from wordlattice.jit.compile import inner, kernel


@inner
def add_costs(one: float, other: float) -> float:
    """The cost of either of two events: addition in the log semiring."""
    low, high = min(one, other), max(one, other)
    return low - math.log1p(math.exp(low - high)) if high - low < 40 else low


def forward_backward(
    source: Ints, target: Ints, cost: Doubles, end: int, *, summed: bool = False
) -> tuple[Doubles, Doubles]:
    """Compute alpha and beta: each node's cost from node 0, and to `end`. O(arcs).

    They are the best path's costs, as in OpenFst's `ShortestDistance`, or with `summed` those of all paths together, as
    in Kaldi's `ComputeLatticeAlphasAndBetas`.
    """
    return _forward_backward(readonly(source, "i4"), readonly(target, "i4"), readonly(cost, "f8"), int(end), summed)


@kernel
def _forward_backward(source: Ints, target: Ints, cost: Doubles, end: int, summed: bool) -> tuple[Doubles, Doubles]:
    """One pass over the arcs in each direction. `source`, `target` and `cost` are for each arc."""
    nodes = max(end, target.max()) + 1
    alpha, beta = np.full(nodes, np.inf), np.full(nodes, np.inf)
    alpha[0] = beta[end] = 0.0
    for arc in range(len(source)):
        old, new = alpha[target[arc]], alpha[source[arc]] + cost[arc]
        alpha[target[arc]] = add_costs(old, new) if summed else min(old, new)
    for arc in range(len(source) - 1, -1, -1):
        old, new = beta[source[arc]], beta[target[arc]] + cost[arc]
        beta[source[arc]] = add_costs(old, new) if summed else min(old, new)
    return alpha, beta


@inner
def tolerance(total: float) -> float:
    """How far two sums of the same path's costs can differ."""
    return 1e-7 + 1e-11 * abs(total)


def within_beam(source: Ints, target: Ints, cost: Doubles, end: int, beam: float) -> Longs:
    """The arcs of paths within `beam` of the best, in their order. A beam of 0 leaves one path, even among ties."""
    source, target, cost = readonly(source, "i4"), readonly(target, "i4"), readonly(cost, "f8")
    return np.flatnonzero(
        _within_beam(source, target, cost, *forward_backward(source, target, cost, end), int(end), float(beam))
    )


@kernel
def _within_beam(
    source: Ints, target: Ints, cost: Doubles, alpha: Doubles, beta: Doubles, end: int, beam: float
) -> Flags:
    """Mark the arcs within the beam, as Kaldi's `PruneLattice` does, given each node's `alpha` and `beta`.

    An arc is kept with the best way into it and on from it, so rounding can leave no dead end.
    """
    limit = alpha[end] + beam + tolerance(alpha[end])
    keep = np.zeros(len(source), np.bool_)
    entered, left = np.zeros(len(alpha), np.bool_), np.zeros(len(alpha), np.bool_)
    entered[0] = True
    for arc in range(len(source)):
        tail, head = source[arc], target[arc]
        onward = entered[tail] and not left[tail] and beta[tail] == beta[head] + cost[arc]
        if onward or (beam > 0 and alpha[tail] + cost[arc] + beta[head] <= limit):
            keep[arc] = entered[head] = left[tail] = True
    for arc in range(len(source) - 1, -1, -1):
        tail, head = source[arc], target[arc]
        if left[head] and not entered[head] and alpha[head] == alpha[tail] + cost[arc]:
            keep[arc] = entered[head] = left[tail] = True
    return keep
