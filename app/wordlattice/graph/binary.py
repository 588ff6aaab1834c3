"""OpenFst's binary files: vector and const, with standard or log arcs. Every count is checked before it is used."""

import struct
from typing import Any

import numpy as np

from wordlattice.core.arrays import Floats, Ints, Records, sealed
from wordlattice.core.errors import InvalidInput
from wordlattice.core.jit import kernel
from wordlattice.core.symbols import Symbols
from wordlattice.core.text import decode_text, shown
from wordlattice.graph.fst import FST_ARC, Fst

MAGIC = struct.pack("<i", 2125659606)
_SYMBOLS_MAGIC = 2125658996
_HAS_INPUT_SYMBOLS, _HAS_OUTPUT_SYMBOLS, _IS_ALIGNED = 1, 2, 4
_CONST_STATE = np.dtype([("final", "<f4"), ("first", "<u4"), ("arcs", "<u4"), ("epsilon_counts", "<u4", 2)])
_CUT_SHORT = "the FST is cut short or damaged"


class _Cursor:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, len(MAGIC)

    def array(self, dtype: Any, count: int) -> Records:
        size = count * np.dtype(dtype).itemsize
        if not 0 <= size <= len(self.data) - self.at:
            raise InvalidInput(_CUT_SHORT)
        self.at += size
        return np.frombuffer(self.data, dtype, count, self.at - size)

    def number(self, dtype: str) -> int:
        return int(self.array(dtype, 1)[0])

    def string(self) -> str:
        return decode_text(self.array("u1", self.number("<i4")).tobytes())

    def symbols(self) -> Symbols:
        if self.number("<i4") != _SYMBOLS_MAGIC:
            raise InvalidInput("the FST's symbol table is damaged")
        self.string()  # the table's name
        _, count = self.array("<i8", 2).tolist()
        entries = ((self.string(), self.number("<i8")) for _ in range(count))
        return {label: name for name, label in entries}


def parse_binary_fst(data: bytes) -> Fst:
    """Log weights are read as they stand: like tropical ones, they are negative natural logs."""
    cursor = _Cursor(data)
    kind, arc_type = cursor.string(), cursor.string()
    if kind not in ("vector", "const"):
        raise InvalidInput(f"FSTs of type {shown(kind)} can't be read; convert it with fstconvert --fst_type=const")
    if arc_type not in ("standard", "log"):
        raise InvalidInput(f"arcs of type {shown(arc_type)} can't be read; convert it with fstmap --map_type=to_std")
    version, flags = cursor.array("<i4", 2).tolist()
    _, start, state_count, arc_count = cursor.array("<i8", 4).tolist()
    inputs = cursor.symbols() if flags & _HAS_INPUT_SYMBOLS else None
    outputs = cursor.symbols() if flags & _HAS_OUTPUT_SYMBOLS else None
    if kind == "const":
        final, degree, arcs = _const_body(cursor, state_count, arc_count, bool(flags & _IS_ALIGNED) or version == 1)
    else:
        final, degree, arcs = _vector_body(cursor, state_count)
    source = np.repeat(np.arange(len(final), dtype=np.int32), degree)
    return Fst(start, final, source, arcs, inputs, outputs)


def _const_body(cursor: _Cursor, state_count: int, arc_count: int, aligned: bool) -> tuple[Floats, Ints, Records]:
    cursor.at += aligned * (-cursor.at % 16)
    states = cursor.array(_CONST_STATE, state_count)
    cursor.at += aligned * (-cursor.at % 16)
    arcs = cursor.array(FST_ARC, arc_count)
    ends = np.cumsum(states["arcs"], dtype=np.int64)
    if states["arcs"].sum() != arc_count or np.any(ends - states["arcs"] != states["first"]):
        raise InvalidInput(_CUT_SHORT)
    return states["final"], states["arcs"], arcs


def _vector_body(cursor: _Cursor, state_count: int) -> tuple[Floats, Ints, Records]:
    words = sealed(cursor.array("<i4", (len(cursor.data) - cursor.at) // 4).copy())  # the copy is aligned
    final, degree, arcs, whole = _unpack_states(words, state_count)
    if not whole:
        raise InvalidInput(_CUT_SHORT)
    return final.view(np.float32), degree, arcs.view(FST_ARC)


@kernel
def _unpack_states(words: Ints, state_count: int) -> tuple[Ints, Ints, Ints, bool]:
    """Each state is its final weight, a 64-bit arc count and its arcs. A state count of -1 means "to the end"."""
    final, degree = np.empty(len(words) // 3, np.int32), np.empty(len(words) // 3, np.int32)
    arcs = np.empty(len(words), np.int32)
    at = states = filled = 0
    while states != state_count and at + 3 <= len(words):
        size = 4 * words[at + 1]
        if words[at + 2] != 0 or not 0 <= size <= len(words) - at - 3:
            break
        final[states], degree[states] = words[at], words[at + 1]
        for word in range(size):
            arcs[filled + word] = words[at + 3 + word]
        at, states, filled = at + 3 + size, states + 1, filled + size
    whole = states == state_count or (state_count == -1 and at == len(words))
    return final[:states], degree[:states], arcs[:filled], whole
