"""A frame's second step: finds the cutoff that the beam, `max_active` and `min_active` call for, and makes tokens."""

import numpy as np

from wordlattice.core.arrays import Floats
from wordlattice.decoder.arc_costs import SearchParams, advance_of
from wordlattice.decoder.workspace import Workspace, add_link, home_slot, token_for
from wordlattice.fst.decoding_graph import Graph
from wordlattice.jit.compile import f32, i64, inner, u64
from wordlattice.jit.intrinsics import LANES, lanes_between, lowest_one, prefetch
from wordlattice.lm.on_the_fly import OnTheFlyLm

FAR = f32(1e30)
"""A cutoff that every possible path is under."""


@inner
def _context_of(params: SearchParams, work: Workspace, candidate: int) -> tuple[int, int]:
    if params.has_lm:
        return i64(work.contexts[candidate, 0]), i64(work.contexts[candidate, 1])
    return 0, 0


@inner
def _admit(
    graph: Graph, params: SearchParams, work: Workspace, row: Floats, picked: int, best: float, max_tokens: int
) -> int:
    """Make tokens of the picked candidates, and return how many candidates that was.

    The cache misses are all started in one loop and waited for in another, so that they overlap.
    """
    for at in range(picked):
        pick = work.picks[at]
        arc = graph.arcs[work.candidates[pick.candidate].arc]
        lm, hint = _context_of(params, work, pick.candidate)
        pick.state, pick.slot, pick.acoustic = arc.target, home_slot(work, arc.target, lm, hint), -row[u64(arc.column)]
        prefetch(work.slots, pick.slot)
        prefetch(graph.states, arc.target)
    for at in range(picked):
        pick = work.picks[at]
        lm, hint = _context_of(params, work, pick.candidate)
        target = token_for(work, pick.slot, pick.state, lm, hint, max_tokens)
        if target >= 0:
            candidate = work.candidates[pick.candidate]
            add_link(
                work, params, candidate.source, target, candidate.arc, work.costs[pick.candidate] - best, pick.acoustic
            )
    return i64(picked)


@inner
def _pick_hinted(on_the_fly: OnTheFlyLm, params: SearchParams, work: Workspace, count: int, cutoff: float) -> int:
    """Pick the candidates past the cutoff that their advance on a hint brings under it: the best `max_active` or so."""
    picked = pick_between(work, 0, count, cutoff, cutoff + f32(params.graph_scale * on_the_fly.hints.most_reach))
    while True:
        kept, least = u64(0), cutoff
        for at in range(picked):
            candidate = work.picks[kept].candidate = work.picks[at].candidate
            cost = work.costs[candidate] - advance_of(on_the_fly, params, work.contexts[candidate, 1])
            kept, least = kept + u64(cost <= cutoff), min(least, cost)
        if kept <= work.progress[0].active or not least < cutoff - f32(0.5):
            return kept
        picked, cutoff = kept, cutoff - f32(0.25) * (cutoff - least)


@inner
def apply_cutoff(
    graph: Graph, on_the_fly: OnTheFlyLm, params: SearchParams, work: Workspace, row: Floats, count: int, best: float
) -> float:
    """Open a frame and make tokens of the cheapest candidates. Returns the width of the beam as applied.

    This is Kaldi's `GetCutoff`, but applied to the arcs before their tokens are made. The `count` candidates are taken
    in bands of cost, since it isn't known beforehand how many of them share a token. Paths that only their
    advance on a hint keeps alive come after that, and have a `max_active` of their own.
    """
    progress, costs = work.progress[0], work.costs
    progress.frontier, progress.frames = progress.tokens, progress.frames + 1
    max_active, min_active = progress.active, min(params.min_active, progress.active)
    beam_edge, low, taken = min(best + params.beam, FAR), just_below(best), 0
    # The first band ends at the beam's edge, or sooner if that would admit more than `max_active` candidates.
    high = cutoff_for(costs, count, low, beam_edge, max_active)
    if high >= beam_edge:  # the beam isn't full, and may have to widen for `min_active`
        high = cutoff_past(costs, count, beam_edge, FAR, min(max_active, min_active + (min_active >> 2)))
    for _ in range(12):
        taken += _admit(graph, params, work, row, pick_between(work, 0, count, low, high), best, max_active)
        made = progress.tokens - progress.frontier
        if high < beam_edge and made < max_active - (max_active >> 3):  # many shared their tokens, so there is room
            low, high = high, cutoff_for(costs, count, high, beam_edge, taken * max_active // made)
        elif beam_edge <= high < FAR and made < min_active:  # for that reason there are still too few
            wanted = taken * min_active // made
            low, high = high, cutoff_for(costs, count, high, FAR, wanted + (wanted >> 3) + 1)
        else:
            break
    # The user is warned only if `max_active` cut into the lattice beam, or if a budget and not their option cut.
    if taken > made == max_active or high < beam_edge:
        squeezed = high - best < min(params.lattice_beam, params.beam) or taken > 2 * max_active == 2 * made
        progress.narrowed |= squeezed or params.capped or max_active < params.max_active
    if params.has_hints:
        _admit(graph, params, work, row, _pick_hinted(on_the_fly, params, work, count, high), best, made + max_active)
    return min(high - best, FAR)


@inner
def count_within(costs: Floats, count: int, cutoff: float) -> int:
    """Count the first `count` costs that are at most the cutoff."""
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
    """A cost that is less than this one even in float32, to open a half-open band with."""
    return f32(cost - f32(1e-3) - f32(1e-6) * abs(cost))
