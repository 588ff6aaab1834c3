"""Runs the conformer layers (Gulati et al., 2020) over the frames of one or more windows.

The network is a list of steps. Each computes an operand for every frame, and multiplies it by a matrix, into which
the gains, biases and scales around it were folded. In 8 bits each frame's operand is rounded on a scale of its own and
the sums are exact, so a window's result is the same, bit for bit, whatever is packed beside it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wordlattice.acoustic.fastconformer.attention import AttentionScratch, attend, attention_scratch
from wordlattice.acoustic.runtime.atomics import count_up, current
from wordlattice.acoustic.runtime.rows import add_product, copy, gate, quantize, rounded_up, standardize, vectorized
from wordlattice.acoustic.runtime.tiles import COLUMNS, QUAD, ROWS, multiply_half_tile, multiply_tile
from wordlattice.core.arrays import Floats, Longs
from wordlattice.jit.compile import f32, kernel

# What a step's operand is. The first two write their product to `hidden`; the others add it to `residual`.
NORM = 0  # the residual, standardised
RENORM = 1  # the same, after the layer norm that ends a layer. Extras: its gain and bias
INPUT = 2  # `hidden` as it is
SWISH = 3  # `hidden`, activated
ATTEND = 4  # attention over `hidden`. Extras: the position bias, and [value, distance] the projected distances
CONVOLVE = 5  # `hidden` gated, convolved over time and activated. Extras: [tap, channel] the filters, and their bias

STEP = np.dtype([(name, np.int64) for name in ("kind", "depth", "width", "int8", "matrix", "terms", "extras")])
"""`matrix` is where its panels start in `levels`, or in `floats` if it is exact. `terms` is where these start in
`floats`: each column's bias, and in 8 bits each column's step and sum, then each row's centre and gain."""
PHASES = 3  # of a step: what needs other frames, the operand, the product
TAKEN, DONE = 0, 8  # counters of tasks, on separate cache lines
_SPINS = 5_000_000  # a millisecond or two


class Layers(NamedTuple):
    """The steps and their weights."""

    steps: NDArray[np.void]
    levels: NDArray[np.int8]
    floats: Floats
    size: int  # of the residual
    heads: int
    taps: int
    distance_columns: int


class Pass(NamedTuple):
    """The activations of some windows on their way through the layers, a row for each frame."""

    bounds: Longs  # [window + 1] its first row
    residual: Floats
    hidden: Floats
    operand: Floats  # or levels of 8 bits, at the start of each row
    ranges: Floats  # [row] the value of level 0, and the step between levels
    counters: Longs
    parts: int  # the tasks into which each phase is cut


def new_pass(lengths: list[int], size: int, widest: int, parts: int) -> Pass:
    """Make room for windows of these lengths. The caller writes their inputs to `hidden`."""
    rows = sum(lengths) + ROWS

    def zeros(width: int) -> Floats:
        stride = (width + 2 * COLUMNS) // 32 * 32 + 48  # an odd number of cache lines, so that rows don't collide
        flat = np.zeros(rows * stride + 16, np.float32)
        return flat[-flat.ctypes.data % 64 // 4 :][: rows * stride].reshape(rows, stride)

    ranges, counters = np.zeros((rows, 2), np.float32), np.zeros(2 * DONE, np.int64)
    return Pass(np.cumsum([0, *lengths]), zeros(size), zeros(widest), zeros(widest), ranges, counters, parts)


@kernel
def run_tasks(layers: Layers, work: Pass, task: int, passes: Longs, most_passes: Longs) -> int:
    """Take the pass's tasks in order and do them. Any number of threads may, and may come and go.

    A task waits until all of the phase before it is done. If that takes long, as when another thread has lost its
    core, the task's number is returned, to be passed back after a pause; otherwise pass and get -1. The thread also
    leaves once `passes[0]`, the number of passes under way in the process, is above `most_passes[0]`.
    """
    scratch = attention_scratch(np.diff(work.bounds).max(), layers.size // layers.heads)
    row, other = np.empty_like(work.hidden[0]), np.empty_like(work.hidden[0])
    sums, levels = np.empty((ROWS, COLUMNS), np.float32), work.operand.view(np.uint8)
    frames, parts = work.bounds[-1], work.parts
    while task >= 0 or current(passes, 0) <= current(most_passes, 0):
        task = task if task >= 0 else count_up(work.counters, TAKEN)
        if task >= len(layers.steps) * PHASES * parts:
            break
        phase, part, spins = task // parts, task % parts, 0
        while current(work.counters, DONE) < phase * parts:
            if (spins := spins + 1) > _SPINS:
                return task
        step, first, last = layers.steps[phase // PHASES], frames * part // parts, frames * (part + 1) // parts
        if phase % PHASES == 0:
            _across_frames(layers, step, work, part, first, last, row, scratch)
        elif phase % PHASES == 1:
            for frame in range(first, last):
                _operand(layers, step, work, frame, row[: step.depth], other[: step.depth])
                _store_operand(layers, step, work, frame, row[: step.depth], levels)
        else:
            _product(layers, step, work, part, sums)
        count_up(work.counters, DONE)
        task = -1
    return -1


@vectorized
def _across_frames(
    layers: Layers, step: np.record, work: Pass, part: int, first: int, last: int, row: Floats, room: AttentionScratch
) -> None:
    """Do one part of what must be whole before any operand is made: some heads of attention, or some frames' gates."""
    size, heads, columns, extras = layers.size, layers.heads, layers.distance_columns, layers.floats[step.extras :]
    if step.kind == ATTEND:
        for head in range(heads * part // work.parts, heads * (part + 1) // work.parts):
            at = head * (size // heads)
            bias, distances = extras[at : at + size // heads], extras[size + at * columns :]
            for window in range(len(work.bounds) - 1):
                start, end = work.bounds[window], work.bounds[window + 1]
                attend(work.hidden[start:], end - start, at, size, bias, distances, columns, room)
    elif step.kind == CONVOLVE:
        for frame in range(first, last):
            gate(work.hidden[frame], work.hidden[frame, size:], row[:size])
            copy(row, work.hidden[frame, :size])


@vectorized
def _operand(layers: Layers, step: np.record, work: Pass, frame: int, out: Floats, other: Floats) -> None:
    """Compute one frame's operand."""
    size, extras, residual, hidden = layers.size, layers.floats[step.extras :], work.residual[frame], work.hidden[frame]
    if step.kind == RENORM:
        standardize(residual, out)
        copy(extras[size:], residual[:size])
        add_product(out, extras, residual[:size])
    if step.kind <= RENORM:
        standardize(residual, out)
    elif step.kind == SWISH:
        gate(hidden, hidden, out)
    elif step.kind == CONVOLVE:
        window, earliest = 0, frame - layers.taps // 2
        while work.bounds[window + 1] <= frame:
            window += 1
        copy(extras[layers.taps * size :], other)
        for source in range(max(earliest, work.bounds[window]), min(earliest + layers.taps, work.bounds[window + 1])):
            add_product(work.hidden[source], extras[(source - earliest) * size :], other)
        gate(other, other, out)
    else:
        copy(hidden, out)


@vectorized
def _store_operand(layers: Layers, step: np.record, work: Pass, frame: int, row: Floats, levels: np.ndarray) -> None:
    if step.int8:
        centre = layers.floats[step.terms + 3 * rounded_up(step.width, COLUMNS) :]
        work.ranges[frame, 0], work.ranges[frame, 1] = quantize(row, centre, centre[step.depth :], levels[frame])
    else:
        copy(row, work.operand[frame, : step.depth])


@vectorized
def _product(layers: Layers, step: np.record, work: Pass, part: int, sums: Floats) -> None:
    """Multiply all operands by one part of the matrix's panels. Each panel is fetched while the last one is used."""
    frames, stride, width = work.bounds[-1], work.operand.shape[1], rounded_up(step.width, COLUMNS)
    depth = rounded_up(step.depth, QUAD) // QUAD if step.int8 else step.depth
    panels, tiles, panel_bytes = width // COLUMNS, rounded_up(frames, ROWS) // ROWS, 4 * depth * COLUMNS
    pace = min(rounded_up(4 * COLUMNS, tiles) // tiles, 64)
    out, kept = (work.hidden, f32(0)) if step.kind <= RENORM else (work.residual, f32(1))
    for panel in range(panels * part // work.parts, panels * (part + 1) // work.parts):
        bias = layers.floats[step.terms + panel * COLUMNS :]
        scale, total = bias[width:], bias[2 * width :]
        for tile in range(tiles):
            left, ahead = work.operand[tile * ROWS], panel_bytes + tile * depth * pace
            if step.int8:
                levels = layers.levels[step.matrix + panel * panel_bytes :]
                if frames - tile * ROWS > ROWS // 2:
                    multiply_tile(left, stride, levels, COLUMNS, depth, sums, COLUMNS, ahead, pace)
                else:
                    multiply_half_tile(left, stride, levels, COLUMNS, depth, sums, COLUMNS, ahead, pace)
            else:
                floats = layers.floats[step.matrix + panel * depth * COLUMNS :]
                multiply_tile(left, stride, floats, COLUMNS, depth, sums, COLUMNS, ahead, pace)
            for row in range(min(ROWS, frames - tile * ROWS)):
                frame = tile * ROWS + row
                target, raw, low, gap = (
                    out[frame, panel * COLUMNS :],
                    sums[row],
                    work.ranges[frame, 0],
                    work.ranges[frame, 1],
                )
                for i in range(COLUMNS):
                    value = bias[i] + ((raw[i] * gap + low * total[i]) * scale[i] if step.int8 else raw[i])
                    target[i] = target[i] + value if kept else value
