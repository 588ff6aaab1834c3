"""Writes a graph as an OpenFst file."""

import struct
from pathlib import Path

import numpy as np

from wordlattice.compiler.transducers import by_source
from wordlattice.graph.binary import MAGIC
from wordlattice.graph.fst import Fst

_VERSION, _EXPANDED_AND_MUTABLE = 2, 3


def write_fst(fst: Fst, path: Path) -> None:
    """A vector FST of standard arcs, the one type that all of Kaldi's tools take. It has no symbol tables."""
    (first, arcs), states = by_source(fst), len(fst.final)
    heads = 3 * np.arange(states) + 4 * first[:-1]  # each state is its final weight and a 64-bit count, then its arcs
    body, is_arc = np.zeros(3 * states + 4 * len(arcs), "<i4"), np.ones(3 * states + 4 * len(arcs), bool)
    is_arc[heads] = is_arc[heads + 1] = is_arc[heads + 2] = False
    body[heads], body[heads + 1], body[is_arc] = fst.final.astype("<f4").view("<i4"), np.diff(first), arcs.view("<i4")
    with path.open("wb") as file:
        file.write(MAGIC + b"".join(struct.pack("<i", len(name)) + name for name in (b"vector", b"standard")))
        file.write(struct.pack("<iiQqqq", _VERSION, 0, _EXPANDED_AND_MUTABLE, fst.start, states, len(arcs)))
        file.write(body.data)
