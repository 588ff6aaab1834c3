"""The frame-by-frame lattice that a search leaves."""

from dataclasses import dataclass

import numpy as np

from wordlattice.core.arrays import Records
from wordlattice.core.errors import Notice
from wordlattice.lattice.lattice import Scales

STEP = np.dtype(
    [
        ("source", "i4"),
        ("target", "i4"),
        ("frame", "i4"),  # frames consumed on arrival
        ("unit", "i4"),  # negative if the step reads no frame
        ("output", "i4"),  # a word label, 0, or negative if the unit is the next piece of a spelling
        ("graph", "f4"),
        ("acoustic", "f4"),
        ("lm", "f4"),  # the language model's share of `graph`
    ],
    align=True,
)


@dataclass(frozen=True, slots=True, eq=False)
class TokenLattice:
    """Steps in order of time, those into a token before those out of it. Token 0 starts; the last target ends."""

    steps: Records
    scales: Scales
    beam: float
    finished: bool  # whether its paths end in final states
    notices: tuple[Notice, ...]


def narrower(beam: float) -> float:
    """The next lattice beam to try when a lattice is over its budget. It reaches 0 in a few steps."""
    return min(0.75 * beam, 24.0) if beam > 2 else 0.5 * beam if beam > 0.5 else 0.0
