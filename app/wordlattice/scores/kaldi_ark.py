"""Kaldi matrices and archives of them: text, binary and compressed."""

import re
import struct
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from wordlattice.core.errors import InvalidInput
from wordlattice.core.limits import Limits
from wordlattice.core.text import decode_text, pick_entry
from wordlattice.scores.csv import parse_delimited
from wordlattice.scores.validate import check_shape

_ENTRY = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:([^\s\0\[]++)\s++)?(\0B|\[(?=[\s\d.+-]))")
_BINARY_TYPE = re.compile(rb"(FM|DM|CM|CM2|CM3) ")
_PLAIN_HEADER, _COMPRESSED_HEADER = struct.Struct("<xixi"), struct.Struct("<ffii")
_CELL = {b"FM": "<f4", b"DM": "<f8", b"CM": "u1", b"CM2": "<u2", b"CM3": "u1"}
_CUT_SHORT = "the Kaldi matrix is cut short or damaged"


def parse_kaldi(data: bytes, key: str | None, limits: Limits) -> np.ndarray:
    """The only matrix in the file, or the one with this key."""
    entry = pick_entry(matrix_entries(data, limits), key, "matrices")
    if entry is None:
        raise InvalidInput("the Kaldi archive is empty")
    return entry[1]()


def matrix_entries(data: bytes, limits: Limits, at: int = 0) -> Iterator[tuple[str, Callable[[], np.ndarray]]]:
    """Each matrix's key and how to read it, from byte `at` on. The data may be a memory map."""
    read: Callable[[], np.ndarray]
    while entry := _ENTRY.match(data, at):
        if entry[2] == b"[":
            at = data.find(b"]", entry.end()) + 1
            if at == 0:
                raise InvalidInput("the Kaldi matrix is cut short: it has no closing ]")
            read = partial(_text_matrix, data, entry.end(), at - 1, limits)
        else:
            at, read = _binary_entry(data, entry.end(), limits)
        yield (entry[1] or b"").decode(errors="replace"), read
    if data[at:].strip():
        raise InvalidInput(f"the Kaldi archive has something other than a matrix at byte {at}")


def _text_matrix(data: bytes, start: int, end: int, limits: Limits) -> np.ndarray:
    text = decode_text(data[start:end]).replace("\t", " ")
    try:
        return parse_delimited(text, limits)
    except InvalidInput:  # again, for a message with the archive's own line number
        return parse_delimited("\n" * data[:start].count(b"\n") + text, limits)


def _binary_entry(data: bytes, at: int, limits: Limits) -> tuple[int, Callable[[], np.ndarray]]:
    """Where the entry ends, and how to read it."""
    match = _BINARY_TYPE.match(data, at)
    if match is None:
        raise InvalidInput("the Kaldi file holds something other than a matrix, such as a vector or a lattice")
    kind = match[1]
    header = _COMPRESSED_HEADER if kind.startswith(b"C") else _PLAIN_HEADER
    start = match.end() + header.size
    if start > len(data):
        raise InvalidInput(_CUT_SHORT)
    *scale, rows, columns = header.unpack_from(data, match.end())
    cells = start + 8 * columns * (kind == b"CM")
    end = cells + rows * columns * np.dtype(_CELL[kind]).itemsize
    if min(rows, columns) < 0 or end > len(data) or not all(abs(bound) < 1e37 for bound in scale):
        raise InvalidInput(_CUT_SHORT)

    def read() -> np.ndarray:
        check_shape((rows, columns), limits)
        values = np.frombuffer(data, _CELL[kind], rows * columns, cells)
        if kind != b"CM":
            return (_unscale(values, *scale) if scale else values).reshape(rows, columns)
        quartiles = _unscale(np.frombuffer(data, "<u2", 4 * columns, start), *scale).reshape(columns, 4)
        knots = (0, 64, 192, 255)  # the bytes that stand for a column's least value, quartiles and greatest value
        weights = np.array([np.interp(np.arange(256), knots, row) for row in np.eye(4)], np.float32)
        by_column = values.reshape(columns, rows)
        return sum(quartiles[:, knot] * weights[knot][by_column.T] for knot in range(4))  # type: ignore[return-value]

    return end, read


def _unscale(values: np.ndarray, least: float, span: float) -> np.ndarray:
    return np.float32(least) + np.float32(span / np.iinfo(values.dtype).max) * values
