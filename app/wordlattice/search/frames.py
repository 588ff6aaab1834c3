"""The frame loop.

A frame takes three steps. `_expand` lists every arc out of the live tokens with its cost, and touches no table.
`_admit` finds the cutoff that the beam, `max_active` and `min_active` call for, and makes tokens of the candidates
under it. `_close` follows epsilon arcs, settling each token once.
"""

from typing import Any, NamedTuple

import numpy as np

from wordlattice.core.arrays import Floats
from wordlattice.core.hashing import pair, slot_of
from wordlattice.core.heap import pop, push
from wordlattice.core.jit import inner, kernel, prefetch
from wordlattice.graph.graph import SPELL_UNKNOWN, Graph
from wordlattice.lm.automaton import UNSEEN, follow
from wordlattice.lm.context import WORD_GAP, Context
from wordlattice.search.workspace import Workspace

f32: Any = np.float32
u64: Any = np.uint64  # an unsigned index needs no check for wrap-around
FAR = f32(1e30)
ARCS_PER_FRAME = 100_000
"""The work that a search earns with each frame."""


class Rules(NamedTuple):
    """`SearchOptions` as the kernels take them. The floats are float32."""

    beam: float
    lattice_beam: float
    acoustic_scale: float
    graph_scale: float
    word_penalty: float
    max_active: int
    min_active: int
    capped: bool  # whether more than `max_active` was asked for
    has_context: bool


@inner
def consult(context: Context, output: int, column: int, lm: int, hint: int) -> tuple[float, float, int, int]:
    """The language model's cost and the hints' for an output that isn't 0, and the states that they move to."""
    lm_cost = hint_cost = f32(0)
    hints = context.hints
    if output == SPELL_UNKNOWN:
        lm_cost, lm = follow(context.lm, lm, UNSEEN)
    if output > 0:
        if output != context.spelled_label:
            lm_cost, lm = follow(context.lm, lm, output)
        hint_cost, hint = follow(hints.automaton, hint, WORD_GAP if len(hints.letters) else output)
    elif len(hints.letters):
        for position in range(hints.letters.shape[1]):
            if hints.letters[column, position] == 0:
                break
            step, hint = follow(hints.automaton, hint, hints.letters[column, position])
            hint_cost += step
    return lm_cost, hint_cost, lm, hint


@inner
def _count_within(costs: Floats, count: int, cutoff: float) -> int:
    within = np.int32(0)
    for at in range(u64(count)):
        within = np.int32(within + (costs[at] <= cutoff))
    return within  # type: ignore[return-value]


@inner
def _cutoff_for(costs: Floats, count: int, low: float, high: float, wanted: int) -> float:
    """A cutoff in (low, high] that admits about `wanted` costs, and more only to get past `low` at all.

    Counting is a vector loop without branches, so a few rounds of bisection beat any selection algorithm.
    """
    if _count_within(costs, count, high) <= wanted:
        return high
    floor, stride = low, f32(8)
    for _ in range(48):
        middle = min(f32(0.5) * (low + high), low + stride)
        within = _count_within(costs, count, middle)
        if within > wanted:
            high = middle
        elif within >= wanted - (wanted >> 4):
            return middle
        else:
            low, stride = middle, f32(4) * stride
        if high - low < 1e-4:
            break
    if _count_within(costs, count, low) > _count_within(costs, count, floor):
        return low
    for at in range(count):
        if floor < costs[at] < high:
            high = costs[at]
    return high


@inner
def _just_below(cost: float) -> float:
    return f32(cost - f32(1e-3) - f32(1e-6) * abs(cost))


@inner
def _thin_out(work: Workspace, best: float, cutoff: float) -> tuple[int, float]:
    """Make room in a full list of candidates, by a tighter cutoff."""
    half = len(work.costs) // 2
    cutoff = _cutoff_for(work.costs, len(work.costs), _just_below(best), cutoff, half)
    kept = 0
    for at in range(len(work.costs)):
        if work.costs[at] <= cutoff and kept < half:
            work.costs[kept], work.candidates[kept] = work.costs[at], work.candidates[at]
            kept += 1
    work.progress[0].narrowed = True
    return kept, cutoff


@inner
def _live_tokens(work: Workspace) -> int:
    """List the newest frame's tokens that are to be expanded, the best one first."""
    progress = work.progress[0]
    count, best = progress.tokens - progress.frontier, 0
    for at in range(count):
        work.costs[at] = work.tokens[progress.frontier + at].cost
        if work.costs[at] < work.costs[best]:
            best = at
    cutoff = FAR
    if count > progress.active:
        cutoff = _cutoff_for(work.costs, count, _just_below(work.costs[best]), FAR, progress.active)
    work.chosen[0], live = progress.frontier + best, 1
    for at in range(count):
        work.chosen[live] = progress.frontier + at
        live += (work.costs[at] <= cutoff) & (at != best)
    return min(live, progress.active)


@inner
def _expand(graph: Graph, context: Context, rules: Rules, work: Workspace, reach: float) -> tuple[int, float]:
    """List the arcs that end within `reach` of the best. Returns how many there are, and the best cost."""
    arcs, costs, candidates, scaled = graph.arcs, work.costs, work.candidates, work.scaled
    count, examined, best, cutoff = u64(0), 0, FAR, FAR
    most_gain = f32(rules.graph_scale * context.hints.most_gain)
    for live in range(_live_tokens(work)):
        source = u64(work.chosen[live])
        token = work.tokens[source]
        state, base = graph.states[token.state], token.cost
        examined += state.end - state.emitting
        for number in range(u64(state.emitting), u64(state.end)):
            arc = arcs[number]
            cost = base + rules.graph_scale * arc.weight + scaled[u64(arc.column)]
            cost += rules.word_penalty if arc.output > 0 else f32(0)
            candidate = candidates[count]
            if rules.has_context:
                if cost - most_gain > cutoff:
                    continue
                candidate.lm, candidate.hint = token.lm, token.hint
                if arc.output != 0:
                    lm_cost, hint_cost, candidate.lm, candidate.hint = consult(
                        context, arc.output, arc.column, token.lm, token.hint
                    )
                    cost += rules.graph_scale * (lm_cost + hint_cost)
            costs[count], candidate.source, candidate.arc = cost, source, number
            count += u64(cost <= cutoff)
            if cost < best:
                best, cutoff = cost, min(cutoff, cost + reach)
            if count == len(costs):
                kept, cutoff = _thin_out(work, best, cutoff)
                count = u64(kept)
    work.progress[0].credit -= examined
    return np.int64(count), best  # type: ignore[return-value]


@inner
def _token_for(work: Workspace, state: int, lm: int, hint: int, most: int) -> int:
    """The newest frame's token for these states, made if the frame has fewer than `most`; else -1."""
    progress, slots = work.progress[0], work.slots
    slot = slot_of(pair(lm + 40503 * hint, state), len(slots))
    while slots[slot] >= progress.frontier:
        token = work.tokens[u64(slots[slot])]
        if token.state == state and token.lm == lm and token.hint == hint:
            return slots[slot]
        slot = slot + 1 if slot + 1 < len(slots) else 0
    number = progress.tokens
    if number - progress.frontier >= most:
        return -1
    token = work.tokens[u64(number)]
    token.state, token.lm, token.hint, token.cost, token.frame = state, lm, hint, np.inf, progress.frames
    work.settled[u64(number - progress.frontier)] = False
    slots[slot], progress.tokens = number, number + 1
    return number


@inner
def _link(work: Workspace, rules: Rules, source: int, target: int, arc: int, arrival: float, acoustic: float) -> None:
    progress, token = work.progress[0], work.tokens[u64(target)]
    link = work.links[u64(progress.links)]
    link.source, link.target, link.arc, link.arrival, link.acoustic = source, target, arc, arrival, acoustic
    progress.links += arrival - token.cost <= rules.lattice_beam
    token.cost = min(token.cost, arrival)


@inner
def _admit(graph: Graph, rules: Rules, work: Workspace, row: Floats, count: int, best: float) -> float:
    """Open a frame and fill it with candidates, cheapest band first. Returns the width of the beam as applied."""
    progress, costs = work.progress[0], work.costs
    progress.frontier, progress.frames = progress.tokens, progress.frames + 1
    most, least = progress.active, min(rules.min_active, progress.active)
    edge, low, taken = min(best + rules.beam, FAR), _just_below(best), 0
    high = _cutoff_for(costs, count, low, edge, most)
    progress.crowded = True
    for _ in range(12):
        band = u64(0)
        for at in range(u64(count)):
            work.chosen[band] = at
            band += u64((costs[at] > low) & (costs[at] <= high))
        for at in range(band):
            candidate = work.candidates[u64(work.chosen[at])]
            arc = graph.arcs[candidate.arc]
            prefetch(graph.states, arc.target)
            lm, hint = (candidate.lm, candidate.hint) if rules.has_context else (np.int32(0), np.int32(0))
            target = _token_for(work, arc.target, lm, hint, most)
            if target >= 0:
                arrival = costs[u64(work.chosen[at])] - best
                _link(work, rules, candidate.source, target, candidate.arc, arrival, -row[u64(arc.column)])
        taken, made = taken + np.int64(band), progress.tokens - progress.frontier  # type: ignore[assignment]
        if high < edge and made < most - (most >> 3):  # many candidates shared their tokens, so there is room left
            low, high = high, _cutoff_for(costs, count, high, edge, taken * most // made)
        elif high >= edge and made < least:
            progress.crowded = False
            if taken == count:
                return FAR
            wanted = max(taken * least // made, taken + least - made)
            low, high = high, _cutoff_for(costs, count, high, FAR, wanted + (wanted >> 3))
        else:
            break
    if taken > made == most or high < edge:
        squeezed = high - best < min(rules.lattice_beam, rules.beam) or taken > 2 * most == 2 * made
        progress.narrowed |= squeezed or rules.capped or most < rules.max_active
    return high - best


@inner
def _schedule(graph: Graph, rules: Rules, work: Workspace, size: int, number: int) -> int:
    """Queue a token by its state's rank, and within an epsilon cycle by cost."""
    token = work.tokens[number]
    cost = token.cost - (rules.graph_scale * graph.potential[token.state] if len(graph.potential) else f32(0))
    bits = np.int64(f32(cost).view(np.int32))
    ordered = bits + (1 << 31) if bits >= 0 else -1 - bits
    return push(work.heap, size, pair(graph.states[token.state].rank, ordered), number)  # type: ignore[arg-type]


@inner
def _settle(graph: Graph, context: Context, rules: Rules, work: Workspace, source: int, width: float, size: int) -> int:
    """Follow a token's epsilon arcs. Returns the new size of the heap."""
    progress, token = work.progress[0], work.tokens[source]
    state = graph.states[token.state]
    work.settled[source - progress.frontier] = True
    progress.credit -= state.emitting - state.first
    for number in range(u64(state.first), u64(state.emitting)):
        arc = graph.arcs[number]
        cost = token.cost + rules.graph_scale * arc.weight + (rules.word_penalty if arc.output > 0 else f32(0))
        lm, hint = np.int64(token.lm), np.int64(token.hint)
        if rules.has_context and arc.output != 0:
            lm_cost, hint_cost, lm, hint = consult(context, arc.output, 0, lm, hint)  # type: ignore[assignment,arg-type]
            cost += rules.graph_scale * (lm_cost + hint_cost)
        if not cost <= width:
            continue
        full = progress.links + 1 >= len(work.links) or size + 1 >= len(work.heap)
        target = -1 if full else _token_for(work, arc.target, lm, hint, len(work.slots) // 2)  # type: ignore[arg-type]
        if target < 0:
            progress.narrowed = True
        elif not work.settled[target - progress.frontier]:  # a link to a settled token would close a cycle
            better = cost < work.tokens[target].cost
            _link(work, rules, source, target, number, cost, f32(0))
            onward = graph.states[arc.target]
            prefetch(graph.arcs, onward.first)
            if better and onward.first < onward.emitting:
                size = _schedule(graph, rules, work, size, target)
    return size


@inner
def _close(graph: Graph, context: Context, rules: Rules, work: Workspace, width: float) -> None:
    progress, size, ready = work.progress[0], 0, 0
    for number in range(progress.frontier, progress.tokens):
        state = graph.states[work.tokens[u64(number)].state]
        prefetch(graph.arcs, state.first)
        if state.first < state.emitting:
            if state.rank == 0:  # nothing can lower its cost, so it needs no place in the queue
                work.chosen[ready], ready = number, ready + 1
            else:
                size = _schedule(graph, rules, work, size, number)
    while ready > 0 or size > 0:
        if ready > 0:
            number, ready = work.chosen[ready - 1], ready - 1
        else:
            number, size = work.heap[0, 1], pop(work.heap, size)
        if not work.settled[number - progress.frontier]:
            size = _settle(graph, context, rules, work, number, width, size)


@inner
def _run(graph: Graph, context: Context, rules: Rules, work: Workspace, scores: Floats, links: int, arcs: int) -> int:
    progress, row, width = work.progress[0], 0, FAR
    if progress.tokens == 0:
        start = _token_for(work, graph.start, context.lm.start, context.hints.automaton.start, 1)
        work.tokens[start].cost = 0
        unclosed = True
    else:
        unclosed = False
    while True:
        before = progress.credit
        if not unclosed:
            if row == len(scores) or progress.links >= links or arcs <= 0:
                return row
            for column in range(scores.shape[1]):
                work.scaled[column] = -rules.acoustic_scale * scores[row, column]
            reach = rules.beam if progress.crowded else FAR
            while True:
                count, best = _expand(graph, context, rules, work, reach)
                if reach == FAR or count >= rules.min_active + (rules.min_active >> 1):
                    break
                reach = FAR
            if best == FAR:
                progress.dead = True
                return row
            width = _admit(graph, rules, work, scores[row], count, best)
            row += 1
        _close(graph, context, rules, work, width)
        unclosed = False
        arcs -= before - progress.credit + scores.shape[1]
        progress.credit += ARCS_PER_FRAME
        if progress.credit < 0:
            progress.active = max(1, progress.active - (progress.active >> 2) - 1)
        else:
            progress.active = min(rules.max_active, progress.active + (progress.active >> 3) + 1)


@kernel
def run_frames(
    graph: Graph, context: Context, rules: Rules, work: Workspace, scores: Floats, links: int, arcs: int
) -> int:
    """Read rows of scores until they end, there are so many links, or so many arcs were examined.

    Returns the number of rows read. The first call also opens the search.
    """
    return _run(graph, context, rules, work, scores, links, arcs)
