"""The graph in the form that the search runs on."""

from typing import Any, NamedTuple

import numpy as np

from wordlattice.core.arrays import Floats, Ints, Records, offsets_of, sealed
from wordlattice.core.jit import kernel, u64
from wordlattice.graph.epsilons import order_epsilons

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

ARC = np.dtype([("column", "i4"), ("output", "i4"), ("weight", "f4"), ("target", "u4")], align=True)
"""`column` is the score that the arc reads, or EPSILON. A positive `output` is a word label."""

FINAL = np.dtype([("state", "u4"), ("output", "i4"), ("weight", "f4")], align=True)
"""A way to end in a state. It may carry the label of the word that the end of the input completes."""

EPSILON = -1
SPELL = -1
"""As an output: the arc's unit is the next piece of the current word's spelling."""
SPELL_UNKNOWN = -2
"""The same, on the first arc of a word that the language model doesn't know."""


class Graph(NamedTuple):
    """Flat, read-only arrays that are safe for a kernel to walk. `assemble` makes them."""

    start: int
    states: Records
    arcs: Records
    finals: Records  # sorted by state
    potential: Floats  # [state] see `order_epsilons`; empty when no epsilon cycle has a negative arc
    units: Ints  # [arc] the unit that it stands for; empty when that is its column. See `tied`


def graph_of(start: int, states: Records, arcs: Records, finals: Records) -> Graph:
    """Finish a graph whose states already point at their arcs."""
    potential = order_epsilons(states, arcs)
    _summarize(states, arcs)
    finals = finals[np.argsort(finals["state"], kind="stable")]
    return Graph(int(start), sealed(states), sealed(arcs), sealed(finals), sealed(potential), sealed([], np.int32))


def tied(graph: Graph, columns: Ints) -> Graph:
    """A graph whose arcs name units, made to read the score column that each unit has in `columns`."""
    states, arcs = graph.states.copy(), graph.arcs.copy()
    arcs["column"] = np.append(columns, EPSILON).astype(np.int32)[graph.arcs["column"]]
    _summarize(states, arcs)
    return graph._replace(states=sealed(states), arcs=sealed(arcs), units=sealed(graph.arcs["column"]))


@kernel
def _summarize(states: Records, arcs: Records) -> None:
    for state in states:
        state.columns, state.lightest, state.exempt, least, previous = 0, np.inf, 0, np.inf, -1
        for arc in arcs[state.emitting : state.end]:
            state.columns |= u64(1) << u64(arc.column & 63)
            state.lightest = min(state.lightest, max(least, arc.weight))
            if arc.weight < least:
                least, state.exempt = arc.weight, arc.column & 63
            previous = arc.column if previous < arc.column else 64
            if previous >= 64:  # states may share thousands of arcs, so reading on would be quadratic
                state.columns = 0
                break


def assemble(start: int, state_count: int, source: Ints, arcs: Records, finals: Records) -> Graph:
    """Lay out arcs that come in any order. Every state number must be below `state_count`."""
    return graph_of(start, *lay_out(state_count, source, arcs), finals)


def lay_out(state_count: int, source: Ints, arcs: Records) -> tuple[Records, Records]:
    """The state table, and the arcs sorted by source and then by column, so that epsilons come first."""
    bounds = offsets_of(
        np.bincount(2 * source.astype(np.int64) + (arcs["column"] != EPSILON), minlength=2 * state_count)
    )
    states = np.zeros(state_count, STATE)
    states["first"], states["emitting"], states["end"] = bounds[:-1:2], bounds[1::2], bounds[2::2]
    return states, arcs.take(np.argsort((source.astype(np.int64) << 32) + arcs["column"], kind="stable"))


def records(dtype: np.dtype, *columns: Any) -> Records:
    """A record array from its columns, which broadcast against each other."""
    arrays = np.broadcast_arrays(*columns)
    result = np.empty(arrays[0].shape, dtype)
    for name, values in zip(dtype.names or (), arrays, strict=True):
        result[name] = values
    return result.reshape(-1)
