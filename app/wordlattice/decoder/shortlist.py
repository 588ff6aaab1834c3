"""A frame's cheapest columns, and the arcs that read them.

Among thousands of word pieces, nearly all of a frame's mass lies on a few. So a state with many arcs is searched for
those few columns, and its other arcs are never loaded. The columns are sorted into bands of cost, as far as needed.
"""

import numpy as np

from wordlattice.core.arrays import Floats
from wordlattice.decoder.beam_cutoff import FAR
from wordlattice.decoder.workspace import BANDS, Workspace
from wordlattice.fst.decoding_graph import Graph
from wordlattice.jit.compile import f32, i64, inner, u64
from wordlattice.jit.intrinsics import LANES, either, lanes_between, lowest_one

_BANDS_PER_NAT = f32(2)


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
    progress = work.progress[0]
    progress.cheapest, progress.bands = np.int32(_ordered(least)).view(np.float32), 0
    return f32(progress.cheapest)


@inner
def _band_of(work: Workspace, cost: float) -> int:
    return u64(min(max(f32(0), f32(cost - work.progress[0].cheapest) * _BANDS_PER_NAT), f32(BANDS - 1)))


@inner
def _sort_columns(work: Workspace, bands: int) -> None:
    """Put the columns of the first so many bands in `work.shortlist`, by a counting sort."""
    ends, unsorted, count = work.band_ends, work.shortlist[len(work.scaled) :], u64(0)
    highest = FAR if bands == BANDS else f32(work.progress[0].cheapest + f32(bands) / _BANDS_PER_NAT)
    ends[:] = 0
    for block in range(0, len(work.scaled), LANES):
        mask = lanes_between(work.scaled, block, -FAR, highest)
        while mask:
            column = unsorted[count] = u64(block) + lowest_one(mask)
            ends[_band_of(work, work.scaled[column])] += 1
            count, mask = count + u64(1), mask & (mask - u64(1))
    start = 0
    for band in range(min(bands + 1, BANDS)):  # rounding may put a column in the next band
        ends[band], start = start, start + ends[band]
    for column in unsorted[:count]:
        band = _band_of(work, work.scaled[u64(column)])
        work.shortlist[u64(ends[band])] = column
        ends[band] += 1
    work.progress[0].bands = bands


@inner
def shortlist_to(work: Workspace, cost: float) -> int:
    """How many of the first columns in `work.shortlist` it takes to have all that cost at most so much."""
    band = _band_of(work, cost)
    if i64(band) >= work.progress[0].bands:
        _sort_columns(work, min(i64(band) + 2, BANDS))
    return u64(work.band_ends[band])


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
