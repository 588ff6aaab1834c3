"""Kaldi's binary lattices: OpenFst vector FSTs whose weights are two costs and, if compact, a string of labels."""

import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from wordlattice.core.arrays import Bytes, Ints, Longs, offsets_of, ranges, readonly
from wordlattice.core.errors import InvalidInput
from wordlattice.core.sniff import FST_MAGIC
from wordlattice.fst.io_binary import Cursor, UnknownArcType, read_fst_header, vector_fst_header
from wordlattice.jit.compile import inner, kernel
from wordlattice.lattice.io.raw import END, EmptyLattice, RawLattice, check_arc_count
from wordlattice.lattice.lattice import Lattice

_ENTRY = re.compile(rb"(?:([^\s\0]{1,1000}) )?(?:\0B)?(?=" + re.escape(FST_MAGIC) + rb")")
_COMPACT, _PLAIN = "compactlattice44", "lattice4"
_CUT_SHORT = "the Kaldi lattice is cut short or damaged"


def entries(data: bytes | memoryview) -> Iterator[tuple[str, Callable[[], tuple[RawLattice, bool]]]]:
    """Each lattice's key, and how to read it and learn whether it is compact."""
    at, everything = 0, readonly(np.frombuffer(data, np.uint8))
    while entry := _ENTRY.match(data, at):
        cursor = Cursor(data, entry.end())
        try:
            header = read_fst_header(cursor, (_COMPACT, _PLAIN))
        except UnknownArcType:
            raise InvalidInput("it is an FST, but not a Kaldi lattice with single-precision weights") from None
        body, start, states, kind = cursor.at, header.start, header.states, header.arc_type
        words, rows = _walk(everything[body:], states, kind == _COMPACT, np.empty((0, 4), np.int64))
        if words < 0 or header.kind != "vector":
            raise InvalidInput(_CUT_SHORT)
        at = body + 4 * words
        key = (entry[1] or b"").decode(errors="replace")
        yield key, partial(_read, everything[body:at], start, states, rows, kind == _COMPACT)
    if at < len(data):
        raise InvalidInput(f"the Kaldi archive has something other than a lattice at byte {at}")


def _read(body: Bytes, start: int, states: int, count: int, compact: bool) -> tuple[RawLattice, bool]:
    check_arc_count(count - states)
    if not 0 <= start < states:
        raise EmptyLattice("the lattice is empty: it has no start state")
    rows = np.empty((count, 4), np.int64)
    _walk(body, states, compact, rows)
    source, target, weight, length = rows.T
    words, is_arc = np.frombuffer(body.tobytes(), "<i4"), length >= 0
    if np.any(is_arc & ((target < 0) | (target >= states))):
        raise InvalidInput(_CUT_SHORT)
    if compact:
        length = words[weight + 2].astype(np.int64)
        units = words[ranges(weight + 3, length)]
    else:
        length = (is_arc & (words[weight - 2] != 0)).astype(np.int64)
        units = words[weight[length > 0] - 2]
    with np.errstate(invalid="ignore"):
        graph, acoustic = (words.view("<f4")[weight + at].astype(np.float64) for at in (0, 1))
    kept = is_arc | (graph != np.inf)  # most states aren't final
    units = units[np.repeat(kept, length)]
    label = np.where(is_arc, words[weight - 1], 0).astype(np.int64)
    arcs = source[kept], target[kept], label[kept], graph[kept], acoustic[kept], length[kept]
    return RawLattice(start, *arcs, units=units), compact


@inner
def _word(body: Bytes, at: int) -> int:
    """The number at a word of the body, or -1 past its end."""
    if 4 * at + 4 > len(body):
        return -1
    byte = 4 * at
    return np.int32(body[byte] | body[byte + 1] << 8 | body[byte + 2] << 16 | body[byte + 3] << 24)  # type: ignore[return-value]


@inner
def _after_weight(body: Bytes, at: int, compact: bool) -> int:
    if not compact:
        return at + 2
    length = _word(body, at + 2)
    return at + 3 + length if length >= 0 else len(body)


@kernel
def _walk(body: Bytes, states: int, compact: bool, rows: Longs) -> tuple[int, int]:
    """The body's size in words (-1 if it is damaged), and its final weights and arcs.

    `rows`, unless empty, get each one's source, target, the place of its weight, and -1 if it is a final weight.
    """
    at = count = 0
    for state in range(states):
        weight, at = at, _after_weight(body, at, compact)
        arcs, target, at = _word(body, at), END, at + 2
        if arcs < 0 or _word(body, at - 1) != 0:
            return -1, 0
        for arc in range(-1, arcs):
            if arc >= 0:
                weight, at = at + 2, _after_weight(body, at + 2, compact) + 1
                target = _word(body, at - 1)
            if 4 * at > len(body):
                return -1, 0
            if len(rows):
                rows[count, 0], rows[count, 1], rows[count, 2], rows[count, 3] = state, target, weight, min(arc, 0)
            count += 1
    return at, count


def write(key: str, lattice: Lattice, label: Longs, length: Longs, units: Ints) -> bytes:
    """Write one compact lattice.

    A state takes five words: a final weight with an empty string, and a count of arcs.
    """
    states, before = len(lattice.frame), offsets_of(6 + length)
    words = np.zeros(before[-1] + 5 * states, "<i4")
    state, arc = before[lattice.first_arc[:-1]] + 5 * np.arange(states), before[:-1] + 5 * (lattice.source + 1)
    costs = words.view("<f4")
    costs[state[:-1]] = costs[state[:-1] + 1] = np.inf
    words[state + 3] = np.diff(lattice.first_arc)
    words[arc] = words[arc + 1] = label
    costs[arc + 2], costs[arc + 3], words[arc + 4] = lattice.graph_cost, lattice.acoustic_cost, length
    words[ranges(arc + 5, length)], words[arc + 5 + length] = units, lattice.target
    return f"{key} ".encode() + vector_fst_header(_COMPACT, 0, states, 0) + words.tobytes()
