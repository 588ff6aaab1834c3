"""Finds the cost under which a given number of candidates lie."""

import numpy as np

from wordlattice.core.arrays import Floats
from wordlattice.core.jit import f32, inner, u64
from wordlattice.search.vectors import LANES, lanes_between, lowest_one
from wordlattice.search.workspace import Workspace

FAR = f32(1e30)
"""A cutoff that every possible path is under."""


@inner
def count_within(costs: Floats, count: int, cutoff: float) -> int:
    within = np.int32(0)
    for at in range(u64(count)):
        within = np.int32(within + (costs[at] <= cutoff))
    return int(within)


@inner
def pick_between(work: Workspace, begin: int, end: int, low: float, high: float) -> int:
    """Make picks of the candidates in a run that cost (low, high], and count them."""
    picked = u64(0)
    for block in range(begin, end, LANES):
        mask = lanes_between(work.costs, block, low, high) & (~u64(0) >> u64(max(0, block + LANES - end)))
        while mask:
            work.picks[picked].candidate = u64(block) + lowest_one(mask)
            picked, mask = picked + u64(1), mask & (mask - u64(1))
    return picked


@inner
def cutoff_for(costs: Floats, count: int, low: float, high: float, wanted: int) -> float:
    """A cutoff in (low, high] that admits about `wanted` costs, and more only to get past `low` at all.

    Counting is a vector loop without branches, so a few rounds of bisection beat any selection algorithm.
    """
    if count_within(costs, count, high) <= wanted:
        return high
    floor, stride = low, f32(8)
    for _ in range(48):
        middle = min(f32(0.5) * (low + high), low + stride)
        within = count_within(costs, count, middle)
        if within > wanted:
            high = middle
        elif within >= wanted - (wanted >> 4):
            return middle
        else:
            low, stride = middle, f32(4) * stride
        if high - low < 1e-4:
            break
    if count_within(costs, count, low) > count_within(costs, count, floor):
        return low
    for at in range(count):
        if floor < costs[at] < high:
            high = costs[at]
    return high


@inner
def cutoff_past(costs: Floats, count: int, low: float, high: float, wanted: int) -> float:
    """A cutoff in [low, high] that admits `wanted` costs or a few more; `high` if even that admits fewer."""
    if count_within(costs, count, low) >= wanted:
        return low
    if count_within(costs, count, high) <= wanted + (wanted >> 4):
        return high
    stride = f32(32)
    while high - low > 0.05 + 1e-6 * abs(high):
        middle = min(f32(0.5) * (low + high), low + stride)
        within = count_within(costs, count, middle)
        if within < wanted:
            low, stride = middle, f32(4) * stride
        elif within <= wanted + (wanted >> 4):
            return middle
        else:
            high = middle
    return high


@inner
def just_below(cost: float) -> float:
    return f32(cost - f32(1e-3) - f32(1e-6) * abs(cost))
