"""An automaton over units that spells one word at a time."""

from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Records

EDGE = np.dtype([("source", "i4"), ("target", "i4"), ("unit", "i4"), ("output", "i4"), ("weight", "f4")])
ENDING = np.dtype([("node", "i4"), ("label", "i4"), ("weight", "f4")])


class Speller(NamedTuple):
    """Every word starts from node 0, which no edge enters, and stops at an ending."""

    nodes: int
    edges: Records
    endings: Records


def either(one: Speller, other: Speller) -> Speller:
    """The words of both."""
    edges, endings = other.edges.copy(), other.endings.copy()
    for nodes in (edges["source"], edges["target"], endings["node"]):
        nodes[nodes > 0] += one.nodes - 1
    return Speller(
        one.nodes + other.nodes - 1, np.concatenate((one.edges, edges)), np.concatenate((one.endings, endings))
    )
