"""Self-attention with relative positions, as in Transformer-XL (Dai et al., 2019)."""

from typing import NamedTuple

import numpy as np

from wordlattice.acoustic.runtime.rows import copy, exponentiate, rounded_up, vectorized
from wordlattice.acoustic.runtime.tiles import COLUMNS, ROWS, multiply_tile
from wordlattice.core.arrays import Floats
from wordlattice.jit.compile import f32, kernel


class AttentionScratch(NamedTuple):
    """One thread's working arrays."""

    keys: Floats  # [panel, value, frame of the panel]
    values: Floats  # [panel, frame, value of the panel]
    queries: Floats  # [row of a tile, value], with the position bias
    logits: Floats  # [row of a tile, frame]
    by_distance: Floats  # [row of a tile, distance]
    mixed: Floats  # [row of a tile, value]
    totals: Floats  # [row of a tile]


@kernel
def attention_scratch(frames: int, size: int) -> AttentionScratch:
    """Make room for windows of up to so many frames, and heads of this size."""
    wide, deep = rounded_up(frames + ROWS, COLUMNS), rounded_up(size, COLUMNS)
    return AttentionScratch(
        np.zeros((wide // COLUMNS, size, COLUMNS), np.float32),
        np.zeros((deep // COLUMNS, frames, COLUMNS), np.float32),
        np.zeros((ROWS, size), np.float32),
        np.zeros((ROWS, wide), np.float32),
        np.zeros((ROWS, wide), np.float32),
        np.zeros((ROWS, deep), np.float32),
        np.zeros(ROWS, np.float32),
    )


def distance_columns(longest: int) -> int:
    """The width of a table of projected distances, whose middle column is distance 0, for windows up to this long."""
    return 2 * (longest + ROWS + COLUMNS) // 32 * 32 + 48  # an odd number of cache lines


@vectorized
def attend(
    rows: Floats,
    frames: int,
    at: int,
    width: int,
    bias: Floats,
    distances: Floats,
    columns: int,
    room: AttentionScratch,
) -> None:
    """Run one head over one window, and write its output over its queries.

    Each of `rows` holds the queries, keys and values of all heads, `width` of each, with this head's from `at`. The
    queries come scaled and with the content bias; `bias` turns that into the position bias. `distances` is [value,
    `columns`]: the projected embedding of each distance from query to key.
    """
    size, stride, wide, deep = len(bias), rows.shape[1], room.logits.shape[1], room.mixed.shape[1]
    for frame in range(frames):
        key, panel, column = rows[frame, width + at :], room.keys[frame // COLUMNS], frame % COLUMNS
        for i in range(size):
            panel[i, column] = key[i]
        for i in range(deep // COLUMNS):
            copy(rows[frame, 2 * width + at + i * COLUMNS :], room.values[i, frame])
    for top in range(0, frames, ROWS):
        count = min(ROWS, frames - top)
        for row in range(count):
            query, biased = rows[top + row, at:], room.queries[row]
            for i in range(size):
                biased[i] = query[i] + bias[i]
        for first in range(0, frames, COLUMNS):
            keys = room.keys[first // COLUMNS]
            multiply_tile(rows[top, at:], stride, keys, COLUMNS, size, room.logits[0, first:], wide, 0, 0)
        nearest = distances[columns // 2 - (top + count - 1) :]  # from the tile's last query to the first key
        for first in range(0, frames + count - 1, COLUMNS):
            multiply_tile(room.queries, size, nearest[first:], columns, size, room.by_distance[0, first:], wide, 0, 0)
        for row in range(count):
            room.totals[row] = exponentiate(room.logits[row, :frames], room.by_distance[row, count - 1 - row :])
        for first in range(0, size, COLUMNS):
            values = room.values[first // COLUMNS]
            multiply_tile(room.logits, wide, values, COLUMNS, frames, room.mixed[0, first:], deep, 0, 0)
        for row in range(count):
            out, mixed, scale = rows[top + row, at:], room.mixed[row], f32(1) / room.totals[row]
            for i in range(size):
                out[i] = mixed[i] * scale
