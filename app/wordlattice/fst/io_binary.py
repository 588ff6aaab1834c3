"""OpenFst's binary files: vector, const, n-gram and look-ahead. Every count is checked before it is used."""

import struct
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from wordlattice.core.arrays import Floats, Ints, Longs, readonly, records
from wordlattice.core.errors import InvalidInput
from wordlattice.core.sniff import FST_MAGIC
from wordlattice.core.text import decode_text, quoted
from wordlattice.fst.compose_lookahead import Reach
from wordlattice.fst.fst import FST_ARC, Fst, FstArcs
from wordlattice.fst.ops import by_source
from wordlattice.jit.compile import kernel
from wordlattice.units.symbols import Symbols

_SYMBOLS_MAGIC, _ADD_ON_MAGIC = 2125658996, 446681434
_HAS_INPUT_SYMBOLS, _HAS_OUTPUT_SYMBOLS, _IS_ALIGNED = 1, 2, 4
_CONST_STATE = np.dtype([("final", "<f4"), ("first", "<u4"), ("arcs", "<u4"), ("epsilon_counts", "<u4", 2)])
_CUT_SHORT = "the FST is cut short or damaged"
_LENGTH, _LABEL = struct.Struct("<I").unpack_from, struct.Struct("<q").unpack_from
NGRAM_START = 1
MAX_ORDER = 32
_VECTOR_VERSION, _EXPANDED_AND_MUTABLE = 2, 3


class UnknownArcType(InvalidInput):
    """An FST has arcs of a type that its reader doesn't take."""


class Cursor:
    """A position in a binary file, which refuses to read past its end."""

    def __init__(self, data: bytes | memoryview, at: int = 0) -> None:
        self.data, self.at = data, at

    def array(self, dtype: DTypeLike, count: int) -> np.ndarray:
        """Read so many values."""
        size = count * np.dtype(dtype).itemsize
        if not 0 <= size <= len(self.data) - self.at:
            raise InvalidInput(_CUT_SHORT)
        self.at += size
        return np.frombuffer(self.data, dtype, count, self.at - size)

    def rest(self) -> Ints:
        """Read all that is left, as 32-bit words."""
        return readonly(self.array("<i4", (len(self.data) - self.at) // 4).copy())  # the copy is aligned

    def number(self, dtype: str) -> int:
        """Read one integer."""
        return int(self.array(dtype, 1)[0])

    def string(self) -> str:
        """Read a string that follows its length."""
        return decode_text(self.array("u1", self.number("<i4")).tobytes())

    def symbols(self) -> Symbols:
        """Read a symbol table."""
        if self.number("<i4") != _SYMBOLS_MAGIC:
            raise InvalidInput("the FST's symbol table is damaged")
        self.string()  # the table's name
        _, count = self.array("<i8", 2).tolist()
        data, at, table = self.data, self.at, {}
        try:
            for _ in range(count):  # there may be a million, so this takes no call that it can spare
                end = at + 4 + _LENGTH(data, at)[0]
                table[_LABEL(data, end)[0]], at = str(data[at + 4 : end], "utf-8"), end + 8
        except struct.error:
            raise InvalidInput(_CUT_SHORT) from None
        except UnicodeDecodeError:
            raise InvalidInput("the FST's symbol table is not UTF-8 text") from None
        self.at = at
        return table


class FstHeader(NamedTuple):
    """What OpenFst's `FstHeader` says, with the symbol tables that follow it."""

    kind: str
    arc_type: str
    aligned: bool
    start: int
    states: int
    arcs: int
    symbols: tuple[Symbols | None, Symbols | None]


def read_fst_header(cursor: Cursor, arc_types: Collection[str] = ("standard", "log")) -> FstHeader:
    """Read the header of an FST whose arcs are of one of these types."""
    if cursor.array("u1", len(FST_MAGIC)).tobytes() != FST_MAGIC:
        raise InvalidInput("it is not an OpenFst binary file")
    kind, arc_type = cursor.string(), cursor.string()
    if arc_type not in arc_types:
        raise UnknownArcType(f"arcs of type {quoted(arc_type)} can't be read; convert it with fstmap --map_type=to_std")
    version, flags = cursor.array("<i4", 2).tolist()
    _, start, states, arcs = cursor.array("<i8", 4).tolist()
    inputs = cursor.symbols() if flags & _HAS_INPUT_SYMBOLS else None
    outputs = cursor.symbols() if flags & _HAS_OUTPUT_SYMBOLS else None
    return FstHeader(kind, arc_type, bool(flags & _IS_ALIGNED) or version == 1, start, states, arcs, (inputs, outputs))


def parse_binary_fst(data: bytes) -> Fst:
    """Parse a vector, const or n-gram FST.

    Log weights are read as they stand: like tropical ones, they are negative natural logs.
    """
    return _fst(Cursor(data))


def _fst(cursor: Cursor) -> Fst:
    header = read_fst_header(cursor)
    if header.kind == "ngram":
        return Fst(NGRAM_START, *ngram_body(cursor.array), *header.symbols)
    if header.kind == "const":
        final, degree, arcs = _const_body(cursor, header.states, header.arcs, header.aligned)
    elif header.kind == "vector":
        final, degree, arcs = _vector_body(cursor, header.states)
    else:
        kind = quoted(header.kind)
        raise InvalidInput(f"FSTs of type {kind} can't be read; convert it with fstconvert --fst_type=const")
    return Fst(header.start, final, np.repeat(np.arange(len(final), dtype=np.int32), degree), arcs, *header.symbols)


def parse_lookahead_fst(data: bytes) -> tuple[Fst, Reach]:
    """Parse a look-ahead FST, such as Vosk's `HCLr.fst`.

    A file of type `olabel_lookahead` holds a const FST, and then what each of its states can write next.
    """
    cursor = Cursor(data)
    if (kind := read_fst_header(cursor).kind) != "olabel_lookahead" or cursor.number("<i4") != _ADD_ON_MAGIC:
        raise InvalidInput(f"its type is {quoted(kind)}, but that of a look-ahead graph is olabel_lookahead")
    fst = _fst(cursor)
    *present, has_labels = cursor.array("u1", 5).tolist()
    if present != [1, 0, 1, 0]:  # tables: none for inputs, and one that is for outputs
        raise InvalidInput("it lacks its look-ahead table")
    if has_labels:
        cursor.array("<i8", cursor.number("<i8"))
    end_label, count = cursor.number("<i4"), cursor.number("<i8")
    first, intervals, whole = _unpack_intervals(cursor.rest(), len(fst.final))
    if count < len(fst.final) or not whole:
        raise InvalidInput(_CUT_SHORT)
    return fst, Reach(first, intervals.reshape(-1, 2), end_label)


@kernel
def _unpack_intervals(words: Ints, states: int) -> tuple[Longs, Ints, bool]:
    """Read each state's intervals of labels.

    Returns where each state's begin, their bounds, and whether all were there.

    Each state has a 64-bit count, so many pairs of labels, and one more number.
    """
    first, bounds, at = np.zeros(states + 1, np.int64), np.empty(len(words), np.int32), 0
    for state in range(states):
        if at + 3 > len(words) or not 0 <= 2 * words[at] <= len(words) - at - 3:
            return first, bounds, False
        for word in range(2 * words[at]):
            bounds[2 * first[state] + word] = words[at + 2 + word]
        first[state + 1], at = first[state] + words[at], at + 3 + 2 * words[at]
    return first, bounds[: 2 * first[states]], True


def _const_body(cursor: Cursor, state_count: int, arc_count: int, aligned: bool) -> tuple[Floats, Ints, FstArcs]:
    cursor.at += -cursor.at % 16 if aligned else 0
    states = cursor.array(_CONST_STATE, state_count)
    cursor.at += -cursor.at % 16 if aligned else 0
    arcs = cursor.array(FST_ARC, arc_count)
    ends = np.cumsum(states["arcs"], dtype=np.int64)
    if states["arcs"].sum() != arc_count or np.any(ends - states["arcs"] != states["first"]):
        raise InvalidInput(_CUT_SHORT)
    return states["final"], states["arcs"], arcs


def _vector_body(cursor: Cursor, state_count: int) -> tuple[Floats, Ints, FstArcs]:
    final, degree, arcs, whole = _unpack_states(cursor.rest(), state_count)
    if not whole:
        raise InvalidInput(_CUT_SHORT)
    return final.view(np.float32), degree, arcs.view(FST_ARC)


@kernel
def _unpack_states(words: Ints, state_count: int) -> tuple[Ints, Ints, Ints, bool]:
    """Read the body of a vector FST into final weights, arc counts and arcs, and say whether it was whole.

    Each state is its final weight, a 64-bit arc count and its arcs. A state count of -1 means "to the end".
    """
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


def ngram_body(take: Callable[[Any, int], np.ndarray]) -> tuple[Floats, Ints, FstArcs]:
    """Read the body of an FST of type `ngram`, whose states form a tree of histories in LOUDS form.

    The final weights, the arcs' sources and the arcs. `take` reads so many values of a type.
    """

    def bits(count: int) -> Longs:
        return np.flatnonzero(np.unpackbits(take("u1", (count + 63) // 64 * 8), count=count, bitorder="little"))

    states, futures, finals = take("<u8", 3).tolist()
    children, successors, ending = bits(2 * states + 1), bits(futures + states + 1), bits(states)
    history, word = take("<i4", states + 1)[:states], take("<i4", futures)
    backoff, final_weights, weight = take("<f4", states + 1), take("<f4", finals), take("<f4", futures)
    parent, source = (ones - np.arange(len(ones)) - 1 for ones in (children, successors))
    sound = (len(parent), len(source), len(ending)) == (states, futures, finals) and states > NGRAM_START
    if not (
        sound
        and parent[0] == -1 < parent[1]
        and np.all(parent < np.arange(states))
        and np.all((source >= 0) & (source < states))
    ):
        raise InvalidInput("the n-gram FST is damaged")
    final = np.full(states, np.inf, np.float32)
    final[ending] = final_weights
    arcs = (
        records(FST_ARC, 0, 0, backoff[1:states], parent[1:]),
        records(FST_ARC, word, word, weight, _targets(parent, history, source, word)),
    )
    return final, np.concatenate((np.arange(1, states), source), dtype=np.int32), np.concatenate(arcs)


def _targets(parent: Longs, history: Ints, source: Longs, word: Ints) -> Longs:
    """Each arc leads to the longest history that ends with its source's history and then its word."""
    levels = [1]  # where each ends
    while levels[-1] < len(parent):
        levels.append(int(np.searchsorted(parent, levels[-1])))
        if len(levels) > MAX_ORDER:
            raise InvalidInput(f"its n-grams have more than {MAX_ORDER} words")
    keys, target, going = (parent << 32) + history, np.zeros(len(source), np.int64), np.arange(len(source))
    for level, end in enumerate(levels):
        ancestor = source[going]
        while level and (deeper := ancestor >= end).any():
            ancestor = np.where(deeper, parent[ancestor], ancestor)
        wanted = (target[going] << 32) + (history[ancestor] if level else word)
        child = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        found = keys[child] == wanted
        target[going[found]] = child[found]
        going = going[found & (source[going] >= end)]
    return target


def vector_fst_header(arc_type: str, start: int, states: int, arcs: int) -> bytes:
    """The header of a vector FST that has no symbol tables."""
    names = b"".join(struct.pack("<i", len(name)) + name.encode() for name in ("vector", arc_type))
    return FST_MAGIC + names + struct.pack("<iiQqqq", _VECTOR_VERSION, 0, _EXPANDED_AND_MUTABLE, start, states, arcs)


def write_fst(fst: Fst, path: Path) -> None:
    """Write an FST as an OpenFst binary file.

    A vector FST of standard arcs, the one type that all of Kaldi's tools take. It has no symbol tables.
    """
    (first, arcs), states = by_source(fst), len(fst.final)
    heads = 3 * np.arange(states) + 4 * first[:-1]  # each state is its final weight and a 64-bit count, then its arcs
    body, is_arc = np.zeros(3 * states + 4 * len(arcs), "<i4"), np.ones(3 * states + 4 * len(arcs), bool)
    is_arc[heads] = is_arc[heads + 1] = is_arc[heads + 2] = False
    body[heads], body[heads + 1], body[is_arc] = fst.final.astype("<f4").view("<i4"), np.diff(first), arcs.view("<i4")
    with path.open("wb") as file:
        file.write(vector_fst_header("standard", fst.start, states, len(arcs)))
        file.write(body.data)
