"""Lattices made from lattices."""

from dataclasses import replace

import numpy as np

from wordlattice.core.arrays import Ints, Longs, offsets_of, ranges
from wordlattice.lattice.lattice import ARC_COLUMNS, WIDEST_BEAM, Lattice
from wordlattice.lattice.sweep import within_beam
from wordlattice.lattice.tokens import STEP, TokenLattice, narrower

MOST_STEPS = 8_000_000


def pruned(lattice: Lattice, beam: float) -> Lattice:
    """Only the arcs of paths within `beam` of the best."""
    kept = within_beam(lattice.source, lattice.target, lattice.cost, len(lattice.frame) - 1, beam)
    used = np.zeros(len(lattice.frame), np.bool_)
    used[0] = used[lattice.target[kept]] = True
    columns, node = {name: getattr(lattice, name)[kept] for name in ARC_COLUMNS}, np.cumsum(used) - 1
    columns |= {end: node[columns[end]] for end in ("source", "target")}
    return replace(lattice, frame=lattice.frame[used], beam=min(beam, lattice.beam), **columns)


def pruned_to_fit(lattice: Lattice, most: int, *, by_frames: bool = False) -> Lattice:
    """Narrowed until it has at most so many arcs, or frames on arcs, or only its best path."""
    while lattice.beam > 0 and (step_counts(lattice).sum() if by_frames else len(lattice.word)) > most:
        lattice = pruned(lattice, narrower(lattice.beam))
    return lattice


def step_counts(lattice: Lattice) -> Longs:
    """[arc] Its frames; an arc with none is still a step."""
    return np.maximum(lattice.end_frame - lattice.start_frame, 1).astype(np.int64)


def as_tokens(lattice: Lattice, unit: Ints, output: Ints) -> TokenLattice:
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
    return TokenLattice(steps[order], lattice.scales, min(lattice.beam, WIDEST_BEAM), True, ())
