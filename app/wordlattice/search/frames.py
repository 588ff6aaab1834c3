"""The frame loop.

A frame takes three steps. `_expand` lists every arc out of the live tokens with its cost, and touches no table.
`_admit` finds the cutoff that the beam, `max_active` and `min_active` call for, and makes tokens of the candidates
under it. `_close` follows epsilon arcs, settling each token once.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from wordlattice.core.arrays import Floats
from wordlattice.core.hashing import pair, slot_of
from wordlattice.core.heap import pop, push
from wordlattice.core.jit import LANES, inner, kernel, lanes_between, prefetch
from wordlattice.graph.graph import SPELL_UNKNOWN, Graph
from wordlattice.lm.automaton import UNSEEN, follow
from wordlattice.lm.context import WORD_GAP, Context
from wordlattice.search.cutoffs import FAR, cutoff_for, f32, just_below, u64
from wordlattice.search.workspace import Workspace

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
def _thin_out(work: Workspace, best: float) -> int:
    """Make room in a full list of candidates by keeping the better half."""
    half, kept = len(work.costs) // 2, 0
    cutoff = cutoff_for(work.costs, len(work.costs), just_below(best), FAR, half)
    for at in range(len(work.costs)):
        if work.costs[at] <= cutoff and kept < half:
            work.costs[kept], work.candidates[kept] = work.costs[at], work.candidates[at]
            work.contexts[kept, 0], work.contexts[kept, 1] = work.contexts[at, 0], work.contexts[at, 1]
            kept += 1
    work.progress[0].narrowed = True
    return kept


@inner
def _arc_cost(rules: Rules, arc: np.record) -> float:
    cost = rules.graph_scale * arc.weight
    if rules.word_penalty != 0:
        cost += rules.word_penalty if arc.output > 0 else f32(0)
    return cost


@inner
def _list_all(
    graph: Graph, rules: Rules, work: Workspace, source: int, first: int, end: int, count: int
) -> tuple[int, float]:
    """Add a token's arcs to the candidates. Returns the new count and their best cost.

    Listing all of them is quicker than choosing: no branch to mispredict, and no store whose address waits for a load.
    """
    base, best = work.tokens[source].cost, FAR
    for number in range(first, end):
        arc = graph.arcs[number]
        cost = base + _arc_cost(rules, arc) + work.scaled[u64(arc.column)]
        work.costs[count], work.candidates[count].source, work.candidates[count].arc = cost, source, number
        count, best = count + u64(1), min(best, cost)
    return count, best


@inner
def _list_in_context(
    graph: Graph,
    context: Context,
    rules: Rules,
    work: Workspace,
    source: int,
    first: int,
    end: int,
    count: int,
    cutoff: float,
) -> tuple[int, float]:
    """The same with a language model or hints, which are asked only about arcs that can come under the cutoff."""
    token, best = work.tokens[source], FAR
    base, hopeless = token.cost, cutoff + f32(rules.graph_scale * context.hints.most_gain)
    for number in range(first, end):
        arc = graph.arcs[number]
        cost = base + _arc_cost(rules, arc) + work.scaled[u64(arc.column)]
        if cost > hopeless:
            continue
        lm, hint = np.int64(token.lm), np.int64(token.hint)
        if arc.output != 0:
            lm_cost, hint_cost, lm, hint = consult(context, arc.output, arc.column, lm, hint)  # type: ignore[assignment,arg-type]
            cost += rules.graph_scale * (lm_cost + hint_cost)
        work.costs[count], work.candidates[count].source, work.candidates[count].arc = cost, source, number
        work.contexts[count, 0], work.contexts[count, 1] = lm, hint
        count, best = count + u64(1), min(best, cost)
    return count, best


@inner
def _expand(graph: Graph, context: Context, rules: Rules, work: Workspace) -> tuple[int, float]:
    """List the arcs out of the newest frame's best tokens. Returns how many there are, and the best cost."""
    progress = work.progress[0]
    frontier, tokens, live = u64(progress.frontier), u64(progress.tokens - progress.frontier), progress.active
    leader, worst = u64(0), FAR
    if rules.has_context or tokens > u64(live):
        for at in range(tokens):
            work.costs[at] = work.tokens[frontier + at].cost
            if work.costs[at] < work.costs[leader]:
                leader = at
        worst = cutoff_for(work.costs, np.int64(tokens), just_below(work.costs[leader]), FAR, live)  # type: ignore[arg-type]
    reach = rules.beam if tokens > u64(2 * rules.min_active) else FAR
    count, room, examined, best = u64(0), u64(len(work.costs)), u64(0), FAR
    for at in range(leader, leader + tokens):  # from the best token on, so that the cutoff is tight from the start
        source = frontier + (at if at < tokens else at - tokens)
        if work.tokens[source].cost > worst or live == 0:
            continue
        state = graph.states[work.tokens[source].state]
        first, end = u64(state.emitting), u64(state.end)
        examined, live = examined + end - first, live - 1
        while first < end:
            stop = min(end, first + room - count)
            if rules.has_context:
                count, least = _list_in_context(graph, context, rules, work, source, first, stop, count, best + reach)
            else:
                count, least = _list_all(graph, rules, work, source, first, stop, count)
            first, best = stop, min(best, least)
            if count == room:
                count = u64(_thin_out(work, best))
    progress.credit -= np.int64(examined)
    return np.int64(count), best  # type: ignore[return-value]


@inner
def _home_slot(work: Workspace, state: int, lm: int, hint: int) -> int:
    return slot_of(pair(lm + 40503 * hint, state), len(work.slots))


@inner
def _token_for(work: Workspace, slot: int, state: int, lm: int, hint: int, most: int) -> int:
    """The newest frame's token for these states, made if the frame has fewer than `most`; else -1."""
    progress, slots, at = work.progress[0], work.slots, u64(slot)
    while slots[at] >= progress.frontier:
        token = work.tokens[u64(slots[at])]
        if token.state == state and token.lm == lm and token.hint == hint:
            return slots[at]
        at = at + u64(1) if at + u64(1) < u64(len(slots)) else u64(0)
    number = progress.tokens
    if number - progress.frontier >= most:
        return -1
    token = work.tokens[u64(number)]
    token.state, token.lm, token.hint, token.cost, token.frame = state, lm, hint, np.inf, progress.frames
    work.settled[u64(number - progress.frontier)] = False
    slots[at], progress.tokens = number, number + 1
    return number


@inner
def _link(work: Workspace, rules: Rules, source: int, target: int, arc: int, arrival: float, acoustic: float) -> None:
    progress, token = work.progress[0], work.tokens[u64(target)]
    if arrival - token.cost <= rules.lattice_beam:
        link = work.links[u64(progress.links)]
        link.source, link.target, link.arc, link.arrival, link.acoustic = source, target, arc, arrival, acoustic
        progress.links += 1
        token.cost = min(token.cost, arrival)


@inner
def _context_of(rules: Rules, work: Workspace, candidate: int) -> tuple[int, int]:
    if rules.has_context:
        return work.contexts[candidate, 0], work.contexts[candidate, 1]
    return np.int32(0), np.int32(0)  # type: ignore[return-value]


@inner
def _admit_band(
    graph: Graph, rules: Rules, work: Workspace, row: Floats, count: int, low: float, high: float, best: float
) -> int:
    """Make tokens of the candidates that cost (low, high], and return how many candidates that was.

    The cache misses are all started in one loop and waited for in another, so that they overlap.
    """
    picked = u64(0)
    for block in range(0, count, LANES):
        mask = lanes_between(work.costs, block, low, high) & (~u64(0) >> u64(max(0, block + LANES - count)))
        while mask:
            work.picks[picked].candidate = u64(block) + trailing_zeros(mask)
            picked, mask = picked + u64(1), mask & (mask - u64(1))
    for at in range(picked):
        pick = work.picks[at]
        arc = graph.arcs[work.candidates[pick.candidate].arc]
        lm, hint = _context_of(rules, work, pick.candidate)
        pick.state, pick.slot, pick.acoustic = arc.target, _home_slot(work, arc.target, lm, hint), -row[u64(arc.column)]
        prefetch(work.slots, pick.slot)
        prefetch(graph.states, arc.target)
    for at in range(picked):
        pick = work.picks[at]
        lm, hint = _context_of(rules, work, pick.candidate)
        target = _token_for(work, pick.slot, pick.state, lm, hint, work.progress[0].active)
        if target >= 0:
            candidate = work.candidates[pick.candidate]
            _link(
                work, rules, candidate.source, target, candidate.arc, work.costs[pick.candidate] - best, pick.acoustic
            )
    return np.int64(picked)  # type: ignore[return-value]


@inner
def _admit(graph: Graph, rules: Rules, work: Workspace, row: Floats, count: int, best: float) -> float:
    """Open a frame and fill it with candidates, cheapest band first. Returns the width of the beam as applied."""
    progress, costs = work.progress[0], work.costs
    progress.frontier, progress.frames = progress.tokens, progress.frames + 1
    most, least = progress.active, min(rules.min_active, progress.active)
    edge, low, taken = min(best + rules.beam, FAR), just_below(best), 0
    high = cutoff_for(costs, count, low, edge, most)
    for _ in range(12):
        taken += _admit_band(graph, rules, work, row, count, low, high, best)
        made = progress.tokens - progress.frontier
        if high < edge and made < most - (most >> 3):  # many candidates shared their tokens, so there is room left
            low, high = high, cutoff_for(costs, count, high, edge, taken * most // made)
        elif edge <= high < FAR and made < least:
            wanted = max(taken * least // made, taken + least - made)
            low, high = high, cutoff_for(costs, count, high, FAR, wanted + (wanted >> 3))
        else:
            break
    if taken > made == most or high < edge:
        squeezed = high - best < min(rules.lattice_beam, rules.beam) or taken > 2 * most == 2 * made
        progress.narrowed |= squeezed or rules.capped or most < rules.max_active
    return min(high - best, FAR)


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
        cost = token.cost + _arc_cost(rules, arc)
        lm, hint = np.int64(token.lm), np.int64(token.hint)
        if rules.has_context and arc.output != 0:
            lm_cost, hint_cost, lm, hint = consult(context, arc.output, 0, lm, hint)  # type: ignore[assignment,arg-type]
            cost += rules.graph_scale * (lm_cost + hint_cost)
        if not cost <= width:
            continue
        full = progress.links + 1 >= len(work.links) or size + 1 >= len(work.heap)
        slot = _home_slot(work, arc.target, lm, hint)  # type: ignore[arg-type]
        target = -1 if full else _token_for(work, slot, arc.target, lm, hint, len(work.slots) // 2)  # type: ignore[arg-type]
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
                work.ready[ready], ready = number, ready + 1
            else:
                size = _schedule(graph, rules, work, size, number)
    while ready > 0 or size > 0:
        if ready > 0:
            number, ready = work.ready[ready - 1], ready - 1
        else:
            number, size = work.heap[0, 1], pop(work.heap, size)
        if not work.settled[number - progress.frontier]:
            size = _settle(graph, context, rules, work, number, width, size)


@inner
def _run(graph: Graph, context: Context, rules: Rules, work: Workspace, scores: Floats, links: int, arcs: int) -> int:
    progress, row, width = work.progress[0], 0, FAR
    if progress.tokens == 0:
        lm, hint = context.lm.start, context.hints.automaton.start
        start = _token_for(work, _home_slot(work, graph.start, lm, hint), graph.start, lm, hint, 1)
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
            count, best = _expand(graph, context, rules, work)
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
