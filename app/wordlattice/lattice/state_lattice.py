"""The state-level lattice that a decoder leaves, with a step for each unit that a path reads."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from wordlattice.core.arrays import Ints, Records, offsets_of, ranges
from wordlattice.core.errors import Notice
from wordlattice.lattice.confidence import FrameEntropy
from wordlattice.lattice.lattice import WIDEST_BEAM, Lattice, Scales, step_counts

STEP = np.dtype(
    [
        ("source", "i4"),
        ("target", "i4"),
        ("frame", "i4"),  # frames consumed on arrival; a transducer's step may take none, or several
        ("unit", "i4"),  # negative if the step reads no frame
        ("output", "i4"),  # a word label, 0, or negative if the unit is the next piece of a spelling
        ("graph", "f4"),
        ("acoustic", "f4"),
        ("lm", "f4"),  # the language model's share of `graph`
    ],
    align=True,
)
Steps: TypeAlias = Records
MOST_STEPS = 8_000_000


@dataclass(frozen=True, slots=True, eq=False)
class StateLattice:
    """Kaldi's raw `Lattice`, before determinisation.

    Steps in order of time, those into a token before those out of it. Token 0 starts; the last target ends.
    """

    steps: Steps
    scales: Scales
    beam: float
    finished: bool  # whether its paths end in final states
    notices: tuple[Notice, ...]
    entropy: FrameEntropy | None = None  # from a decoder whose input is no matrix of scores
    drift: int = 0  # frames by which one occurrence of a word may lie apart on two paths, as it may in a transducer


def as_state_lattice(lattice: Lattice, unit: Ints, output: Ints) -> StateLattice:
    """The lattice frame by frame, as a search would have left it. `unit` is for each step, `output` for each arc.

    An arc's costs, less its `log_mass`, and its output go on its first step.
    """
    count, nodes = step_counts(lattice), len(lattice.frame)
    firsts = offsets_of(count)
    steps = np.zeros(firsts[-1] + 1, STEP)
    steps["target"] = nodes + np.arange(len(steps))
    steps["source"] = steps["target"] - 1
    steps["source"][firsts], steps["target"][firsts[1:] - 1] = np.append(lattice.source, nodes - 1), lattice.target
    steps["frame"] = np.append(ranges(lattice.end_frame - count + 1, count), lattice.frame[-1])
    steps["unit"], steps["output"][firsts[:-1]] = np.append(unit, -1), output
    steps["graph"][firsts[:-1]], steps["lm"][firsts[:-1]] = lattice.graph_cost, lattice.lm_cost
    steps["acoustic"][firsts[:-1]] = lattice.acoustic_cost - lattice.log_mass / lattice.scales.acoustic
    order = np.argsort(steps["frame"], kind="stable")  # arcs are by source, so a frame's steps stay in order
    return StateLattice(steps[order], lattice.scales, min(lattice.beam, WIDEST_BEAM), True, ())
