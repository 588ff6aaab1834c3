"""A transducer as a file gives it, before its input labels are tied to score columns."""

from dataclasses import dataclass

import numpy as np

from wordlattice.core.arrays import Floats, Ints, Records
from wordlattice.core.errors import InvalidInput
from wordlattice.core.symbols import Symbols
from wordlattice.graph.graph import ARC, FINAL, Graph, assemble, records

FST_ARC = np.dtype([("input", "<i4"), ("output", "<i4"), ("weight", "<f4"), ("target", "<i4")])


@dataclass(frozen=True, slots=True, eq=False)
class Fst:
    start: int
    final: Floats  # [state] infinite where the state isn't final
    source: Ints  # [arc]
    arcs: Records  # [arc] of FST_ARC
    input_symbols: Symbols | None = None
    output_symbols: Symbols | None = None
    inputs_were_names: bool = False  # in a text file, so that their numbers mean nothing

    def __post_init__(self) -> None:
        count, arcs = len(self.final), self.arcs
        if not 0 <= self.start < count:
            raise InvalidInput("the graph is empty: it has no start state")
        if len(arcs) and not 0 <= arcs["target"].min() <= arcs["target"].max() < count:
            raise InvalidInput(f"an arc leads outside the graph's {count} states")
        if len(arcs) and min(arcs["input"].min(), arcs["output"].min()) < 0:
            raise InvalidInput("an arc has a negative label")
        if not (np.all(arcs["weight"] > -1e20) and np.all(self.final > -1e20)):
            raise InvalidInput("a weight is NaN or minus infinity")
        if not np.any(self.final < np.inf):
            raise InvalidInput("the graph has no final state")


def to_graph(fst: Fst, column: Ints, output: Ints) -> Graph:
    """The search graph, given each arc's score column and word label."""
    source, arcs = fst.source, records(ARC, column, output, fst.arcs["weight"], fst.arcs["target"])
    possible = arcs["weight"] < np.inf
    if not possible.all():
        source, arcs = source[possible], arcs[possible]
    ends = np.flatnonzero(fst.final < np.inf)
    return assemble(fst.start, len(fst.final), source, arcs, records(FINAL, ends, 0, fst.final[ends]))
