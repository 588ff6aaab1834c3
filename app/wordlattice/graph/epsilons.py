"""The order in which the search settles states that epsilon arcs join."""

import numpy as np

from wordlattice.core.arrays import Floats, Ints, Records
from wordlattice.core.errors import InvalidInput
from wordlattice.core.jit import kernel


def order_epsilons(states: Records, arcs: Records) -> Floats:
    """Fill in each state's `rank`, and return the potentials.

    An epsilon arc leads to a higher rank, or within a cycle to the same rank, and rank 0 has no epsilon arc into it.
    Inside a cycle, `weight + potential[source] - potential[target]` is never negative, so states settle in order of
    cost less potential, as in Dijkstra's algorithm. Linear, unless cycles hold negative arcs.
    """
    order, component = _components(states, arcs)
    if not _rank(states, arcs, order, component):
        return np.empty(0, np.float32)
    potential, culprit = _potentials(states, arcs, order, component)
    if culprit >= 0:
        raise InvalidInput(f"epsilon arcs near state {culprit} form a cycle of negative cost, so no path is best")
    return potential


@kernel
def _components(states: Records, arcs: Records) -> tuple[Ints, Ints]:
    """Tarjan's algorithm: the states in topological order of their components, and each one's component."""
    count = len(states)
    order, component = np.empty(count, np.int32), np.full(count, -1, np.int32)
    visit, low = np.full(count, -1, np.int32), np.empty(count, np.int32)
    waiting, calls = np.empty(count, np.int32), np.empty((count, 2), np.int64)
    visits, held, place = 0, 0, count
    for root in range(count):
        if visit[root] >= 0:
            continue
        calls[0, 0], calls[0, 1] = root, states[root].first
        depth = 0
        while depth >= 0:
            state, arc = calls[depth, 0], calls[depth, 1]
            if visit[state] < 0:
                visit[state] = low[state] = visits
                waiting[held] = state
                visits, held = visits + 1, held + 1
            if arc < states[state].emitting:
                target = arcs[arc].target
                if visit[target] < 0:
                    depth += 1
                    calls[depth, 0], calls[depth, 1] = target, states[target].first
                    continue
                if component[target] < 0:
                    low[state] = min(low[state], low[target])
                calls[depth, 1] += 1
                continue
            depth -= 1
            while low[state] == visit[state] and component[state] < 0:
                held, place = held - 1, place - 1
                order[place] = waiting[held]
                component[waiting[held]] = state
    return order, component


@kernel
def _rank(states: Records, arcs: Records, order: Ints, component: Ints) -> bool:
    """Rank by the longest way in. Returns whether a cycle has a negative arc."""
    rank = np.zeros(len(states), np.int32)
    negative = False
    for state in order:
        for arc in arcs[states[state].first : states[state].emitting]:
            if component[arc.target] == component[state]:
                rank[component[state]] = 1
                negative |= arc.weight < 0
    for state in order:
        states[state].rank = rank[component[state]]
        for arc in arcs[states[state].first : states[state].emitting]:
            if component[arc.target] != component[state]:
                rank[component[arc.target]] = max(rank[component[arc.target]], states[state].rank + 1)
    return negative


@kernel
def _potentials(states: Records, arcs: Records, order: Ints, component: Ints) -> tuple[Floats, int]:
    """Bellman-Ford within each component. Also returns a state that a negative cycle reaches, or -1."""
    potential = np.zeros(len(states))
    begin = 0
    while begin < len(order):
        end = begin + 1
        while end < len(order) and component[order[end]] == component[order[begin]]:
            end += 1
        lowered = -1
        for _ in range(end - begin + 1):
            lowered = -1
            for state in order[begin:end]:
                for arc in arcs[states[state].first : states[state].emitting]:
                    reached = potential[state] + arc.weight
                    if component[arc.target] == component[state] and reached < potential[arc.target] - 1e-5:
                        potential[arc.target], lowered = reached, state
            if lowered < 0:
                break
        if lowered >= 0:
            return potential.astype(np.float32), lowered
        begin = end
    return potential.astype(np.float32), -1
