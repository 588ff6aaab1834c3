"""The convolutions that halve the features' frames and bins, usually three times over, before the conformer layers."""

from typing import NamedTuple

import numpy as np

from wordlattice.acoustic.runtime.rows import copy, larger, rounded_up, vectorized
from wordlattice.acoustic.runtime.tiles import COLUMNS, ROWS, multiply_tile
from wordlattice.core.arrays import Floats
from wordlattice.jit.compile import f32, kernel


class Subsampling(NamedTuple):
    """The weights of each level. Level 0 is a 3 x 3 convolution; each later one is depthwise, and then pointwise."""

    filters: Floats  # [level, 3 x 3 taps and the bias, channel], with channels padded to whole panels
    pointwise: Floats  # [level, weights in panels]
    bias: Floats  # [level, channel] of the pointwise convolution


@kernel
def subsample(features: Floats, weights: Subsampling, out: Floats) -> None:
    """Fill `out` [frame, bin x channel] from `features` [time, bin].

    Each level keeps only its last three rows, and makes a row as soon as the level below has the rows that it reads,
    so all of the work stays in the cache. A row is [bin, channel], with a bin of zeros on either side.
    """
    levels, channels = len(weights.filters), weights.filters.shape[2]
    bins = (features.shape[1] + 1) // 2
    rings = np.zeros((levels, 3, bins + 2, channels), np.float32)
    mixed, sums = np.zeros((bins + ROWS, channels), np.float32), np.empty((ROWS, COLUMNS), np.float32)
    patches = np.zeros((bins + ROWS, 9), np.float32)
    for newest in range(len(out) << (levels - 1)):
        time, length, width = newest, (len(features) + 1) // 2, bins
        for level in range(levels):
            row, filters = rings[level, time % 3, 1:], weights.filters[level]
            if time >= length:
                row[:] = 0
            elif level == 0:
                _gather_patches(features, time, width, patches)
                _rectified_product(patches, width, filters.ravel(), COLUMNS, channels, filters[9], sums, row)
            else:
                _depthwise(rings[level - 1], time, filters, width, mixed)
                panels, bias = weights.pointwise[level], weights.bias[level]
                _rectified_product(mixed, width, panels, channels * COLUMNS, COLUMNS, bias, sums, row)
            if level == levels - 1:
                copy(row.ravel(), out[time, : width * channels])
            if time % 2 == 0:
                break
            time, length, width = time // 2, (length + 1) // 2, (width + 1) // 2


@vectorized
def _gather_patches(features: Floats, time: int, width: int, patches: Floats) -> None:
    """Fill `patches` [bin, tap] with the 3 x 3 features around each bin of one row of level 0."""
    for at in range(width):
        for tap in range(9):
            row, column = 2 * time + tap // 3 - 1, 2 * at + tap % 3 - 1
            inside = 0 <= row < len(features) and 0 <= column < features.shape[1]
            patches[at, tap] = features[row, column] if inside else f32(0)


@vectorized
def _depthwise(ring: Floats, time: int, filters: Floats, width: int, out: Floats) -> None:
    """Convolve each channel of three rows of the level below, with a stride of 2."""
    before, middle, after = ring[(2 * time + 2) % 3], ring[2 * time % 3], ring[(2 * time + 1) % 3]
    for at in range(width):
        for channel in range(out.shape[1]):
            total = filters[9, channel]
            for tap in range(3):
                total += filters[tap, channel] * before[2 * at + tap, channel]
                total += filters[3 + tap, channel] * middle[2 * at + tap, channel]
                total += filters[6 + tap, channel] * after[2 * at + tap, channel]
            out[at, channel] = total


@vectorized
def _rectified_product(
    left: Floats, rows: int, right: Floats, panel_stride: int, row_stride: int, bias: Floats, sums: Floats, out: Floats
) -> None:
    """Write `relu(left @ right + bias)` for so many rows."""
    depth = left.shape[1]
    for panel in range(len(bias) // COLUMNS):
        shift = bias[panel * COLUMNS :]
        for top in range(0, rounded_up(rows, ROWS), ROWS):
            multiply_tile(left[top], depth, right[panel * panel_stride :], row_stride, depth, sums, COLUMNS, 0, 0)
            for row in range(min(ROWS, rows - top)):
                target = out[top + row, panel * COLUMNS :]
                for column in range(COLUMNS):
                    target[column] = larger(sums[row, column] + shift[column], f32(0))
