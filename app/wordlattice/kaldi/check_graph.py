"""Tells whether a graph was built for a transition model.

A graph holds no trace of its model but its transition ids. Read with another model, they stop spelling HMMs.
"""

import numpy as np

from wordlattice.core.arrays import Ints, readonly
from wordlattice.core.errors import InvalidInput
from wordlattice.fst.fst import Fst, FstArcs
from wordlattice.jit.compile import kernel
from wordlattice.kaldi.transitions import TransitionModel
from wordlattice.units.transitions import Transitions


def check_graph(fst: Fst, model: TransitionModel, model_name: str) -> None:
    """Refuse a graph whose transition ids don't spell the model's HMMs. Linear in the graph."""
    labels, table = fst.arcs["input"], model.table
    remedy = "the graph was built for another model; build it again with mkgraph.sh"
    if labels.max(initial=0) == 0:
        raise InvalidInput("no arc has an input label, so it can read no scores")
    if labels.max() > len(table):
        raise InvalidInput(f"it has input label {labels.max()}, but {model_name} has {len(table)} ids; {remedy}")
    phone, width = table["phone"], max(map(len, model.topology.values()))
    state = model.tuples[table["state"], 1]
    leaves = np.where(state == 0, 0, phone * width + state)
    enters = np.where(table["exits"] | (model.target == 0), 0, phone * width + model.target)
    source, leaves, enters = (readonly(column, np.int32) for column in (fst.source, leaves, enters))
    one, other = _clash(readonly(fst.arcs), table, source, leaves, enters, len(fst.final), fst.start)
    if other:
        where = f"follows transition id {one}" if one > 0 else "begins it" if one == 0 else "is a self-loop"
        raise InvalidInput(f"transition id {other} {where}, which the HMMs of {model_name} don't allow; {remedy}")


@kernel
def _clash(
    arcs: FstArcs, table: Transitions, source: Ints, leaves: Ints, enters: Ints, states: int, start: int
) -> tuple[int, int]:
    """Two transition ids that can't meet as they do, or (0, 0). `leaves` and `enters` are 0 between phones."""
    arrival = np.full(states, -1, np.int32)  # an id that leads to the state, other than a self-loop
    arrival[start] = 0
    for number, arc in enumerate(arcs):
        if arc.input > 0 and not table[arc.input - 1].loops:
            if arc.target == source[number] and leaves[arc.input - 1] != enters[arc.input - 1]:
                return -1, arc.input
            arrival[arc.target] = arc.input
    for number, arc in enumerate(arcs):
        before = arrival[source[number]]
        if arc.input > 0 and before >= 0:
            transition = table[arc.input - 1]
            lingers = before > 0 and transition.loops and transition.state == table[before - 1].state
            if not lingers and leaves[arc.input - 1] != (enters[before - 1] if before else 0):
                return before, arc.input
    return 0, 0
