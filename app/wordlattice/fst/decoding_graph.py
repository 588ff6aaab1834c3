"""The graph in the form that the search runs on."""

from typing import NamedTuple, TypeAlias

import numpy as np

from wordlattice.core.arrays import Floats, Ints, Records, offsets_of, readonly
from wordlattice.core.errors import InvalidInput
from wordlattice.jit.compile import kernel, u64

STATE = np.dtype(
    [
        ("first", "u4"),  # its epsilon arcs are [first, emitting)
        ("emitting", "u4"),  # and its others [emitting, end), which other states may share
        ("end", "u4"),
        ("rank", "i4"),  # see `order_epsilons`
        ("columns", "u8"),  # a bit for each column that it reads, if its arcs read rising columns below 64; else 0
        ("lightest", "f4"),  # the least weight of an emitting arc, but for the one that reads `exempt`
        ("exempt", "u4"),  # the column of the lightest of all, which at a word's end is far lighter than the rest
    ],
    align=True,
)
GraphStates: TypeAlias = Records
SORTED = 64
"""The `exempt` of a state without `columns` whose arcs are in order of column, perhaps rotated, and none exempt."""
ARC = np.dtype([("column", "i4"), ("output", "i4"), ("weight", "f4"), ("target", "u4")], align=True)
"""`column` is the score that the arc reads, or EPSILON. A positive `output` is a word label."""
GraphArcs: TypeAlias = Records
FINAL = np.dtype([("state", "u4"), ("output", "i4"), ("weight", "f4")], align=True)
"""A way to end in a state. It may carry the label of the word that the end of the input completes."""
GraphFinals: TypeAlias = Records
EPSILON = -1
SPELL = -1
"""As an output: the arc's unit is the next piece of the current word's spelling."""
SPELL_SCORED = -3
"""The same as SPELL, for a language model over units, which reads the arc's column plus 1."""
SPELL_UNKNOWN = -2
"""The same, on the first arc of a word that the language model doesn't know."""


class Graph(NamedTuple):
    """A decoding graph, laid out like OpenFst's `ConstFst`.

    Flat, read-only arrays that are safe for a kernel to walk. `assemble` makes them.
    """

    start: int
    states: GraphStates
    arcs: GraphArcs
    finals: GraphFinals  # sorted by state
    potential: Floats  # [state] see `order_epsilons`; empty when no epsilon cycle has a negative arc
    units: Ints  # [arc] the unit that it stands for; empty when that is its column. See `tied`


def graph_of(start: int, states: GraphStates, arcs: GraphArcs, finals: GraphFinals) -> Graph:
    """Finish a graph whose states already point at their arcs."""
    potential = order_epsilons(states, arcs)
    _summarize(states, arcs)
    finals = finals[np.argsort(finals["state"], kind="stable")]
    return Graph(
        int(start), readonly(states), readonly(arcs), readonly(finals), readonly(potential), readonly([], np.int32)
    )


def tied(graph: Graph, columns: Ints) -> Graph:
    """A graph whose arcs name units, made to read the score column that each unit has in `columns`."""
    states, arcs = graph.states.copy(), graph.arcs.copy()
    arcs["column"] = np.append(columns, EPSILON).astype(np.int32)[graph.arcs["column"]]
    states["exempt"] = 0
    _summarize(states, arcs)
    return graph._replace(states=readonly(states), arcs=readonly(arcs), units=readonly(graph.arcs["column"]))


@kernel
def _summarize(states: GraphStates, arcs: GraphArcs) -> None:
    """Note in each state which columns its emitting arcs read and how light they are, so that the search can skip them.

    States that are marked SORTED already are left alone: they share thousands of arcs, so this would be quadratic.
    """
    for state in states:
        if state.exempt == SORTED:
            continue
        state.columns, state.lightest, state.exempt, least, previous = 0, np.inf, 0, np.inf, -1
        rising = ordered = True
        for arc in arcs[state.emitting : state.end]:
            state.columns |= u64(1) << u64(arc.column & 63)
            state.lightest = min(state.lightest, max(least, arc.weight))
            if arc.weight < least:
                least, state.exempt = arc.weight, arc.column & 63
            rising, ordered = rising and previous < arc.column < 64, ordered and previous <= arc.column
            previous = arc.column
        if not rising:
            state.columns, state.lightest, state.exempt = 0, least, SORTED if ordered else 0


def assemble(start: int, state_count: int, source: Ints, arcs: GraphArcs, finals: GraphFinals) -> Graph:
    """Lay out arcs that come in any order. Every state number must be below `state_count`."""
    return graph_of(start, *lay_out(state_count, source, arcs), finals)


def lay_out(state_count: int, source: Ints, arcs: GraphArcs) -> tuple[Records, Records]:
    """The state table, and the arcs sorted by source and then by column, so that epsilons come first."""
    bounds = offsets_of(
        np.bincount(2 * source.astype(np.int64) + (arcs["column"] != EPSILON), minlength=2 * state_count)
    )
    states = np.zeros(state_count, STATE)
    states["first"], states["emitting"], states["end"] = bounds[:-1:2], bounds[1::2], bounds[2::2]
    return states, arcs.take(np.argsort((source.astype(np.int64) << 32) + arcs["column"], kind="stable"))


def order_epsilons(states: GraphStates, arcs: GraphArcs) -> Floats:
    """Order the states that epsilon arcs join, so that the search settles each once.

    Fill in each state's `rank`, and return the potentials. An epsilon arc leads to a higher rank, or within a cycle to
    the same rank, and rank 0 has no epsilon arc into it. Inside a cycle, `weight + potential[source] -
    potential[target]` is never negative, so states settle in order of cost less potential, as in Dijkstra's algorithm.
    Linear, unless cycles hold negative arcs.
    """
    order, component = _components(states, arcs)
    if not _rank(states, arcs, order, component):
        return np.empty(0, np.float32)
    potential, culprit = _potentials(states, arcs, order, component)
    if culprit >= 0:
        raise InvalidInput(f"epsilon arcs near state {culprit} form a cycle of negative cost, so no path is best")
    return potential


@kernel
def _components(states: GraphStates, arcs: GraphArcs) -> tuple[Ints, Ints]:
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
def _rank(states: GraphStates, arcs: GraphArcs, order: Ints, component: Ints) -> bool:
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
def _potentials(states: GraphStates, arcs: GraphArcs, order: Ints, component: Ints) -> tuple[Floats, int]:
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
