"""An open-addressed map from integer keys to numbers, for use inside kernels."""

import numpy as np

from wordlattice.core.arrays import Longs
from wordlattice.jit.compile import i64, inner, u64


def new_map(entries: int) -> Longs:
    """An empty map with room for so many entries. Each row holds a key and its number plus one."""
    return np.zeros((2 * entries + 2, 2), np.int64)


@inner
def slot_of(key: int, slots: int) -> int:
    """Where a table of so many slots first looks for the key."""
    mixed = (u64(key) * u64(0x9E3779B97F4A7C15)) >> u64(32)
    return i64((mixed * u64(slots)) >> u64(32))


@inner
def pair_key(high: int, low: int) -> int:
    """One key made of two numbers, each of 32 bits and not negative."""
    return (i64(high) << 32) | i64(low)


@inner
def extend_hash(value: int, item: int) -> int:
    """A 64-bit hash of a sequence, from the hash of all but its last item."""
    mixed = (u64(value) + u64(item) + u64(1)) * u64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> u64(31))) * u64(0x94D049BB133111EB)
    return i64(mixed ^ (mixed >> u64(29)))


@inner
def _row(table: Longs, key: int) -> int:
    row = slot_of(key, len(table))
    while table[row, 1] != 0 and table[row, 0] != key:
        row = row + 1 if row + 1 < len(table) else 0
    return row


@inner
def find(table: Longs, key: int) -> int:
    """The key's number, or -1."""
    return table[_row(table, key), 1] - 1


@inner
def intern(table: Longs, key: int, fresh: int) -> int:
    """The key's number; a new key gets `fresh`. The caller keeps within the map's room."""
    row = _row(table, key)
    if table[row, 1] == 0:
        table[row, 0] = key
        table[row, 1] = fresh + 1
    return table[row, 1] - 1
