"""A frame's last step: follows epsilon arcs, settling each token once."""

import numpy as np

from wordlattice.decoder.arc_costs import SearchParams, advance_of, arc_cost, lm_and_bias_cost
from wordlattice.decoder.workspace import Workspace, add_link, home_slot, token_for
from wordlattice.fst.decoding_graph import Graph
from wordlattice.jit.compile import f32, i64, inner, u64
from wordlattice.jit.hashmap import pair_key
from wordlattice.jit.heap import pop, push
from wordlattice.jit.intrinsics import prefetch
from wordlattice.lm.on_the_fly import OnTheFlyLm


@inner
def _schedule(graph: Graph, params: SearchParams, work: Workspace, size: int, number: int) -> int:
    """Queue a token by its state's rank, and within an epsilon cycle by cost."""
    token = work.tokens[number]
    cost = token.cost - (params.graph_scale * graph.potential[token.state] if len(graph.potential) else f32(0))
    bits = i64(f32(cost).view(np.int32))
    ordered = bits + (1 << 31) if bits >= 0 else -1 - bits
    return push(work.heap, size, pair_key(graph.states[token.state].rank, ordered), number)


@inner
def _settle(
    graph: Graph, on_the_fly: OnTheFlyLm, params: SearchParams, work: Workspace, source: int, width: float, size: int
) -> int:
    """Follow a token's epsilon arcs. Returns the new size of the heap."""
    progress, token = work.progress[0], work.tokens[source]
    state = graph.states[token.state]
    work.settled[source - progress.frontier] = True
    progress.credit -= state.emitting - state.first
    for number in range(u64(state.first), u64(state.emitting)):
        arc = graph.arcs[number]
        cost = token.cost + arc_cost(params, arc)
        lm, hint = i64(token.lm), i64(token.hint)
        if params.has_lm and arc.output != 0:
            lm_cost, hint_cost, lm, hint = lm_and_bias_cost(on_the_fly, arc.output, 0, lm, hint)
            cost += params.graph_scale * (lm_cost + hint_cost)
        if not cost <= width + advance_of(on_the_fly, params, hint):  # as for the frame's emitting arcs
            continue
        full = progress.links + 1 >= len(work.links) or size + 1 >= len(work.heap)
        slot = home_slot(work, arc.target, lm, hint)
        target = -1 if full else token_for(work, slot, arc.target, lm, hint, len(work.slots) // 2)
        if target < 0:
            progress.narrowed = True
        elif not work.settled[target - progress.frontier]:  # a link to a settled token would close a cycle
            better = cost < work.tokens[target].cost
            add_link(work, params, source, target, number, cost, f32(0))
            onward = graph.states[arc.target]
            prefetch(graph.arcs, onward.first)
            if better and onward.first < onward.emitting:
                size = _schedule(graph, params, work, size, target)
    return size


@inner
def process_nonemitting(
    graph: Graph, on_the_fly: OnTheFlyLm, params: SearchParams, work: Workspace, width: float
) -> None:
    """Follow the epsilon arcs out of the newest tokens, up to a cost of `width`: Kaldi's `ProcessNonemitting`.

    Tokens are settled in the order of their states' ranks, so each is expanded once, at its final cost.
    """
    progress, size, ready, with_epsilons = work.progress[0], 0, 0, 0
    for number in range(progress.frontier, progress.tokens):
        state = graph.states[work.tokens[u64(number)].state]
        prefetch(graph.arcs, state.first)
        work.ready[u64(with_epsilons)] = number
        with_epsilons += state.first < state.emitting
    for number in work.ready[:with_epsilons]:
        if graph.states[work.tokens[u64(number)].state].rank == 0:  # nothing can lower its cost: it needs no queue
            work.ready[ready], ready = number, ready + 1
        else:
            size = _schedule(graph, params, work, size, number)
    while ready > 0 or size > 0:
        if ready > 0:
            number, ready = work.ready[ready - 1], ready - 1
        else:
            number, size = work.heap[0, 1], pop(work.heap, size)
        if not work.settled[number - progress.frontier]:
            size = _settle(graph, on_the_fly, params, work, number, width, size)
