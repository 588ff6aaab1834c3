"""A frame's cheapest columns, and the arcs that read them.

Among thousands of word pieces, nearly all of a frame's mass lies on a few. So a state with many arcs is searched for
those few columns, and its other arcs are never loaded.
"""

import numpy as np

from wordlattice.core.arrays import Floats
from wordlattice.decoder.beam_cutoff import FAR
from wordlattice.decoder.workspace import Workspace
from wordlattice.fst.decoding_graph import Graph
from wordlattice.jit.compile import f32, i64, inner, u64
from wordlattice.jit.intrinsics import LANES, either, lanes_between, lowest_one


@inner
def _ordered(bits: np.int32) -> np.int32:
    """Turns a float's bits into an integer of the same order, and back."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@inner
def scale_frame(work: Workspace, row: Floats, acoustic_scale: float) -> float:
    """Put a frame's acoustic costs in `work.scaled`, empty the shortlist, and return the least cost.

    The minimum is taken over integers, which the compiler will vectorise.
    """
    scaled, least = work.scaled, f32(FAR).view(np.int32)
    for column in range(u64(len(row))):
        scaled[column] = cost = f32(-acoustic_scale * row[column])
        least = min(least, _ordered(f32(cost).view(np.int32)))
    work.progress[0].shortlisted, work.progress[0].shortlisted_to = 0, -FAR
    return f32(np.int32(_ordered(least)).view(np.float32))


@inner
def shortlist_to(work: Workspace, cost: float) -> int:
    """Extend the shortlist to every column that costs at most so much, and return its length."""
    progress = work.progress[0]
    if cost > progress.shortlisted_to:
        count, low = u64(progress.shortlisted), progress.shortlisted_to
        for block in range(0, len(work.scaled), LANES):
            mask = lanes_between(work.scaled, block, low, f32(cost))
            while mask:
                work.shortlist[count] = u64(block) + lowest_one(mask)
                count, mask = count + u64(1), mask & (mask - u64(1))
        progress.shortlisted, progress.shortlisted_to = count, cost
    return i64(progress.shortlisted)


@inner
def arcs_reading(graph: Graph, state: np.record, column: int) -> tuple[int, int]:
    """The range of a SORTED state's arcs that read a column, by bisection without branches.

    Columns are compared by their unsigned distance from the first arc's, which undoes any rotation.
    """
    first, size = i64(state.emitting), i64(state.end) - i64(state.emitting)
    if size == 0:
        return u64(first), u64(first)
    origin = i64(graph.arcs[u64(first)].column)
    wanted = u64(column - origin)
    while size > 1:
        half = size >> 1
        first = either(u64(graph.arcs[u64(first + half - 1)].column - origin) < wanted, first + half, first)
        size -= half
    end = first
    while end < state.end and graph.arcs[u64(end)].column == column:
        end += 1
    return u64(first), u64(end)
