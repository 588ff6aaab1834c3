"""A frame's second step: finds the cutoff that the beam, `max_active` and `min_active` call for, and makes tokens."""

from wordlattice.core.arrays import Floats
from wordlattice.core.jit import i64, inner, u64
from wordlattice.graph.graph import Graph
from wordlattice.search.cutoffs import FAR, cutoff_for, cutoff_past, just_below, pick_between
from wordlattice.search.rules import Rules
from wordlattice.search.tokens import add_link, home_slot, token_for
from wordlattice.search.vectors import prefetch
from wordlattice.search.workspace import Workspace


@inner
def _context_of(rules: Rules, work: Workspace, candidate: int) -> tuple[int, int]:
    if rules.has_context:
        return i64(work.contexts[candidate, 0]), i64(work.contexts[candidate, 1])
    return 0, 0


@inner
def _admit_band(
    graph: Graph, rules: Rules, work: Workspace, row: Floats, count: int, low: float, high: float, best: float
) -> int:
    """Make tokens of the candidates that cost (low, high], and return how many candidates that was.

    The cache misses are all started in one loop and waited for in another, so that they overlap.
    """
    picked = pick_between(work, 0, count, low, high)
    for at in range(picked):
        pick = work.picks[at]
        arc = graph.arcs[work.candidates[pick.candidate].arc]
        lm, hint = _context_of(rules, work, pick.candidate)
        pick.state, pick.slot, pick.acoustic = arc.target, home_slot(work, arc.target, lm, hint), -row[u64(arc.column)]
        prefetch(work.slots, pick.slot)
        prefetch(graph.states, arc.target)
    for at in range(picked):
        pick = work.picks[at]
        lm, hint = _context_of(rules, work, pick.candidate)
        target = token_for(work, pick.slot, pick.state, lm, hint, work.progress[0].active)
        if target >= 0:
            candidate = work.candidates[pick.candidate]
            add_link(
                work, rules, candidate.source, target, candidate.arc, work.costs[pick.candidate] - best, pick.acoustic
            )
    return i64(picked)


@inner
def admit(graph: Graph, rules: Rules, work: Workspace, row: Floats, count: int, best: float) -> float:
    """Open a frame and fill it with candidates, cheapest band first. Returns the width of the beam as applied."""
    progress, costs = work.progress[0], work.costs
    progress.frontier, progress.frames = progress.tokens, progress.frames + 1
    most, least = progress.active, min(rules.min_active, progress.active)
    edge, low, taken = min(best + rules.beam, FAR), just_below(best), 0
    high = cutoff_for(costs, count, low, edge, most)
    if high >= edge:
        high = cutoff_past(costs, count, edge, FAR, min(most, least + (least >> 2)))
    for _ in range(12):
        taken += _admit_band(graph, rules, work, row, count, low, high, best)
        made = progress.tokens - progress.frontier
        if high < edge and made < most - (most >> 3):  # many candidates shared their tokens, so there is room left
            low, high = high, cutoff_for(costs, count, high, edge, taken * most // made)
        elif edge <= high < FAR and made < least:
            wanted = taken * least // made
            low, high = high, cutoff_for(costs, count, high, FAR, wanted + (wanted >> 3) + 1)
        else:
            break
    if taken > made == most or high < edge:
        squeezed = high - best < min(rules.lattice_beam, rules.beam) or taken > 2 * most == 2 * made
        progress.narrowed |= squeezed or rules.capped or most < rules.max_active
    return min(high - best, FAR)
