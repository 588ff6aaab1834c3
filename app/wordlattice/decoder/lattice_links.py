"""What happens to tokens and links once their frames have passed: pruning, ending, and handing them on."""

import numpy as np

from wordlattice.decoder.arc_costs import SearchParams, lm_and_bias_cost
from wordlattice.decoder.workspace import Workspace
from wordlattice.fst.decoding_graph import EPSILON, Graph, GraphFinals
from wordlattice.jit.compile import f32, inner, kernel, u64
from wordlattice.lattice.state_lattice import STEP, Steps
from wordlattice.lm.backoff_fsa import follow
from wordlattice.lm.on_the_fly import OnTheFlyLm

_UNFINISHED = -1  # as a link's arc: the input ends in a state that isn't final. Below it, -2 - n stands for final n.


@kernel
def prune_links(work: Workspace, beam: float, survivors: int) -> None:
    """Prune tokens and links backwards from the newest frame, in place: Kaldi's `PruneActiveTokens`.

    Drop what lies on no path within `beam` of the best path to some token of the newest frame. With a beam of 0 each
    token keeps one link, even among ties. Only so many of the newest tokens survive.
    """
    progress, tokens, links = work.progress[0], work.tokens, work.links
    extra_cost = np.full(progress.tokens, np.inf, np.float32)  # over the best path, for the best path through a token
    extra_cost[progress.frontier :] = 0
    if progress.tokens - progress.frontier > survivors:
        extra_cost[progress.frontier :] = np.inf
        for _ in range(survivors):
            best = -1
            for token in range(progress.frontier, progress.tokens):
                if extra_cost[token] > 0 and (best < 0 or tokens[token].cost < tokens[best].cost):
                    best = token
            extra_cost[best] = 0
    kept, first = np.empty(progress.links, np.int32), progress.links
    for number in range(progress.links - 1, -1, -1):
        link = links[u64(number)]
        if extra_cost[u64(link.target)] <= beam:
            # The link's own extra cost: that of its target, and how much later it arrives there than the best does.
            slack = extra_cost[link.target] + (link.arrival - tokens[link.target].cost)
            if slack <= beam:
                extra_cost[link.source] = min(extra_cost[link.source], slack)
                extra_cost[link.target] += beam == 0
                first -= 1
                kept[first] = number
    renumbered, count, frontier = np.empty(progress.tokens, np.int32), 0, 0
    for token in range(progress.tokens):
        if token == progress.frontier:
            frontier = count
        if extra_cost[token] < np.inf:
            tokens[count], renumbered[token] = tokens[token], count
            count += 1
    for number in range(progress.links - first):
        links[number] = links[kept[first + number]]
        links[number].source, links[number].target = renumbered[links[number].source], renumbered[links[number].target]
    progress.tokens, progress.links, progress.frontier = count, progress.links - first, frontier


@inner
def _ending(graph: Graph, on_the_fly: OnTheFlyLm, arc: int, lm: int, hint: int) -> tuple[int, float, float]:
    """The output, the whole graph cost and the language model's share of it, for one way to end."""
    output, weight, lm_cost, hint_cost = 0, f32(0), f32(0), f32(0)
    if arc != _UNFINISHED:
        output, weight = graph.finals[-2 - arc].output, graph.finals[-2 - arc].weight
        if output != 0:
            lm_cost, hint_cost, lm, hint = lm_and_bias_cost(on_the_fly, output, 0, lm, hint)
        lm_cost += follow(on_the_fly.lm, lm, on_the_fly.lm.end_symbol)[0]
    hint_cost += follow(on_the_fly.hints.automaton, hint, on_the_fly.hints.automaton.end_symbol)[0]
    return output, weight + lm_cost + hint_cost, lm_cost


@inner
def _first_final(finals: GraphFinals, state: int) -> int:
    low, high = 0, len(finals)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if finals[middle].state < state else (low, middle)
    return low


@inner
def _end_link(
    graph: Graph, on_the_fly: OnTheFlyLm, params: SearchParams, work: Workspace, source: int, arc: int
) -> None:
    progress, token = work.progress[0], work.tokens[source]
    output, cost, _ = _ending(graph, on_the_fly, arc, token.lm, token.hint)
    link, end = work.links[progress.links], work.tokens[progress.tokens]
    link.source, link.target, link.arc, link.acoustic = source, progress.tokens, arc, 0
    link.arrival = token.cost + params.graph_scale * cost + params.word_penalty * (output > 0)
    end.cost = min(end.cost, link.arrival)
    progress.links += 1


@kernel
def link_finals(graph: Graph, on_the_fly: OnTheFlyLm, params: SearchParams, work: Workspace) -> bool:
    """End the search by linking the final tokens to one last token, as Kaldi's `FinalizeDecoding` does.

    If no token is final, the whole newest frame is linked. Returns whether one was.
    """
    progress, before = work.progress[0], work.progress[0].links
    work.tokens[progress.tokens].cost, work.tokens[progress.tokens].frame = np.inf, progress.frames
    for source in range(progress.frontier, progress.frontier if progress.dead else progress.tokens):
        state = work.tokens[source].state
        final = _first_final(graph.finals, state)
        while final < len(graph.finals) and graph.finals[final].state == state and progress.links < len(work.links):
            _end_link(graph, on_the_fly, params, work, source, -2 - final)
            final += 1
    finished = progress.links > before
    if not finished:
        for source in range(progress.frontier, progress.tokens):
            _end_link(graph, on_the_fly, params, work, source, _UNFINISHED)
    progress.frontier, progress.tokens = progress.tokens, progress.tokens + 1
    return finished


@kernel
def lattice_steps(graph: Graph, on_the_fly: OnTheFlyLm, work: Workspace) -> Steps:
    """Copy the links out as steps, which can be understood without the graph: Kaldi's `GetRawLattice`."""
    steps = np.empty(work.progress[0].links, STEP)
    for number in range(len(steps)):
        link, step = work.links[number], steps[number]
        token = work.tokens[link.source]
        step.source, step.target, step.acoustic = link.source, link.target, link.acoustic
        step.frame = work.tokens[link.target].frame
        if link.arc < 0:
            step.unit = EPSILON
            step.output, step.graph, step.lm = _ending(graph, on_the_fly, link.arc, token.lm, token.hint)
            continue
        arc = graph.arcs[link.arc]
        step.unit, step.output, step.graph, step.lm = arc.column, arc.output, arc.weight, 0
        if len(graph.units):
            step.unit = graph.units[link.arc]
        if arc.output != 0:
            step.lm, hint_cost, _, _ = lm_and_bias_cost(on_the_fly, arc.output, arc.column, token.lm, token.hint)
            step.graph += step.lm + hint_cost
    return steps
