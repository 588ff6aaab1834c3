"""A frame's first step: lists the arcs out of the live tokens with their costs, and touches no table."""

from wordlattice.core.jit import f32, i64, inner, u64
from wordlattice.graph.graph import Graph
from wordlattice.lm.context import Context
from wordlattice.search.cutoffs import FAR, cutoff_for, just_below
from wordlattice.search.rules import Rules, arc_cost, consult
from wordlattice.search.vectors import LANES, count_ones, lanes_between, prefetch
from wordlattice.search.workspace import Workspace

_BATCH = 256  # candidates are priced so many at a time, while their arcs arrive in the cache


@inner
def _thin_out(work: Workspace, count: int, best: float) -> int:
    """Make room in a full list of candidates by keeping the better half."""
    half, kept = len(work.costs) // 2, 0
    cutoff = cutoff_for(work.costs, count, just_below(best), FAR, half)
    for at in range(count):
        if work.costs[at] <= cutoff and kept < half:
            work.costs[kept], work.candidates[kept] = work.costs[at], work.candidates[at]
            work.contexts[kept, 0], work.contexts[kept, 1] = work.contexts[at, 0], work.contexts[at, 1]
            kept += 1
    work.progress[0].narrowed = True
    return kept


@inner
def _list_arcs(graph: Graph, work: Workspace, source: int, first: int, present: int, wanted: int, count: int) -> int:
    """Add candidates without reading their arcs: those from `first` on are the bits of `present`; add `wanted`."""
    while wanted:
        number = first + count_ones(present & (wanted - u64(1)) & ~wanted)
        prefetch(graph.arcs, number)
        work.candidates[count].source, work.candidates[count].arc = source, number
        count, wanted = count + u64(1), wanted & (wanted - u64(1))
    return count


@inner
def _price(
    graph: Graph, context: Context, rules: Rules, work: Workspace, begin: int, end: int, hopeless: float
) -> tuple[int, float]:
    """Find the costs of a run of candidates. Returns where the run now ends, and its best cost."""
    count, best = begin, FAR
    for at in range(begin, end):
        source, number = work.candidates[at].source, work.candidates[at].arc
        token, arc = work.tokens[source], graph.arcs[number]
        cost = token.cost + arc_cost(rules, arc) + work.scaled[u64(arc.column)]
        if rules.has_context:  # without one, keeping a hopeless arc is quicker than a branch on it
            if cost > hopeless:
                continue
            lm, hint = i64(token.lm), i64(token.hint)
            if arc.output != 0:
                lm_cost, hint_cost, lm, hint = consult(context, arc.output, arc.column, lm, hint)
                cost += rules.graph_scale * (lm_cost + hint_cost)
            work.candidates[count].source, work.candidates[count].arc = source, number
            work.contexts[count, 0], work.contexts[count, 1] = lm, hint
        work.costs[count] = cost
        count, best = count + u64(1), min(best, cost)
    return count, best


@inner
def _survivors(work: Workspace) -> tuple[int, float]:
    """Where the newest frame's best token is, and the worst cost that `max_active` lets go on."""
    progress, leader, best = work.progress[0], u64(0), FAR
    frontier, tokens = u64(progress.frontier), progress.tokens - progress.frontier
    for at in range(u64(tokens)):
        cost = work.costs[at] = work.tokens[frontier + at].cost
        if cost < best:
            leader, best = at, cost
    return leader, cutoff_for(work.costs, tokens, just_below(best), FAR, progress.active)


@inner
def _first_guess(graph: Graph, context: Context, rules: Rules, work: Workspace, source: int, cheapest: float) -> float:
    """A cost that some candidate has: that of a token's best arc for the frame's likeliest columns."""
    state = graph.states[work.tokens[source].state]
    wanted = state.columns & lanes_between(work.scaled, 0, -FAR, cheapest + f32(1))
    count = _list_arcs(graph, work, source, u64(state.emitting), state.columns, wanted, u64(0))
    return _price(graph, context, rules, work, u64(0), count, FAR)[1]


@inner
def expand(
    graph: Graph, context: Context, rules: Rules, work: Workspace, cheapest: float, reach: float
) -> tuple[int, float]:
    """List every arc that ends within the beam or costs at most `reach`, and some others.

    Returns how many there are, and the best cost.
    """
    progress = work.progress[0]
    frontier, tokens, live = u64(progress.frontier), u64(progress.tokens - progress.frontier), progress.active
    leader, worst = _survivors(work)
    best, guess = FAR, _first_guess(graph, context, rules, work, frontier + leader, cheapest)
    most_gain, least_penalty = f32(rules.graph_scale * context.hints.most_gain), min(rules.word_penalty, f32(0))
    hopeless, batch = max(guess + rules.beam, reach) + most_gain, u64(1 if guess == FAR else _BATCH)
    count, priced, examined = u64(0), u64(0), u64(0)
    for at in range(leader, leader + tokens):  # from the best token on, so that it can't be left out among ties
        source = frontier + (at if at < tokens else at - tokens)
        base = work.tokens[source].cost
        if base > worst or live == 0:
            continue
        state, live = graph.states[work.tokens[source].state], live - 1
        first, end = u64(state.emitting), u64(state.end)
        while first < end:
            size = min(end - first, u64(LANES))
            if state.columns:
                to_spend = hopeless - least_penalty - base - rules.graph_scale * state.lightest
                present, wanted = state.columns, state.columns & lanes_between(work.scaled, 0, -FAR, to_spend)
            else:
                present = wanted = ~u64(0) >> (u64(LANES) - size)
            count, first = _list_arcs(graph, work, source, first, present, wanted, count), first + size
            if count >= priced + batch:
                examined += count - priced
                count, least = _price(graph, context, rules, work, priced, count, hopeless)
                best, batch = min(best, least), u64(_BATCH)
                hopeless = min(hopeless, max(best + rules.beam, reach) + most_gain)
                if count + u64(_BATCH + LANES) > u64(len(work.costs)):
                    count = u64(_thin_out(work, i64(count), best))
                priced = count
    progress.credit -= i64(examined + count - priced + tokens)
    count, least = _price(graph, context, rules, work, priced, count, hopeless)
    return i64(count), min(best, least)
