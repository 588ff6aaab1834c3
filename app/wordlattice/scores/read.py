"""Reads a matrix from `.npy`, a Kaldi file, CSV or JSON, telling which from the content."""

import io
import re
import tokenize
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
import orjson

from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.limits import MAX_UNITS, Limits
from wordlattice.core.sniff import sniff
from wordlattice.core.text import decode_text
from wordlattice.scores.csv import parse_delimited
from wordlattice.scores.kaldi_ark import parse_kaldi
from wordlattice.scores.validate import check_shape, unbatched

_FORMS = "send .npy, a Kaldi matrix, CSV or TSV, or nested JSON lists"


def parse_matrix(data: bytes, limits: Limits, key: str | None = None, units: Sequence[str] = ()) -> np.ndarray:
    """Parse a matrix in any of the formats.

    `key` picks an entry of a Kaldi archive, and `units` put the named columns of a CSV file in order.
    """
    if not data or data.isspace():
        raise InvalidInput("the scores are empty")
    if (kind := sniff(data)) == "audio":
        raise InvalidInput("the scores are an audio file; send it as `audio`")
    if kind in ("zip", "gzip"):
        raise InvalidInput(f"the scores are a zip (.npz, .xlsx, .pt) or gzip file; {_FORMS}")
    if kind in ("kaldi_matrix", "kaldi_text_matrix", "fst"):
        return parse_kaldi(data, key, limits)
    if key is not None:
        raise InvalidInput("`key` picks an entry of a Kaldi archive, but the scores are a single matrix")
    if kind == "npy":
        return _parse_npy(data, limits)
    try:
        text = decode_text(data)
    except InvalidInput as error:
        raise InvalidInput(f"the scores are not .npy or a Kaldi matrix, and {error}") from None
    return (
        as_matrix(parse_json(data, "the scores", limits), limits)
        if kind == "json"
        else parse_delimited(text, limits, units)
    )


def parse_json(data: bytes, what: str, limits: Limits) -> Any:
    """JSON, in which Python's way of writing the log of 0 (`-Infinity`) is allowed as an item of a list."""
    if data.count(b"[") + data.count(b"{") > 2 * limits.max_frames + MAX_UNITS:  # each costs 30 times its bytes
        raise TooLarge(f"{what}: there are more lists than the limit of {limits.max_frames} frames allows")
    try:
        try:
            return orjson.loads(data.removeprefix(b"\xef\xbb\xbf"))
        except orjson.JSONDecodeError as error:
            if not error.doc.startswith(("-Infinity", "Infinity"), error.pos):
                raise
            return orjson.loads(re.sub(r'("(?:[^"\\]|\\.)*+"?)|-Infinity', lambda m: m[1] or "-1e300", error.doc))
    except orjson.JSONDecodeError as error:
        found = " (NaN and Infinity are not allowed)" if error.doc.startswith(("NaN", "Inf"), error.pos) else ""
        raise InvalidInput(f"invalid JSON in {what}{found}: {error}") from None


def as_matrix(value: Any, limits: Limits) -> np.ndarray:
    """Make a checked matrix of nested lists or an array. A batch of one is unwrapped."""
    try:
        matrix = value if isinstance(value, np.ndarray) and value.dtype.kind in "fiu" else np.asarray(value, np.float64)
    except (ValueError, TypeError):
        raise InvalidInput("the scores must be rows of numbers, and the rows must not differ in length") from None
    shape = unbatched(matrix.shape)
    check_shape(shape, limits)
    return matrix.reshape(shape)


def read_npy_header(file: IO[bytes], limits: Limits) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Read a matrix's shape, whether it is stored by column, and its type; and refuse one that is past the limits."""
    formats = np.lib.format
    try:
        read = formats.read_array_header_1_0 if formats.read_magic(file) == (1, 0) else formats.read_array_header_2_0
        shape, by_column, dtype = read(file)
    except (ValueError, TypeError, SyntaxError, RecursionError, tokenize.TokenError):
        raise InvalidInput("the header of the .npy file is damaged") from None
    if dtype.kind not in "fiu":
        raise InvalidInput(f"the .npy file holds {dtype}, not real numbers")
    shape = unbatched(shape)
    check_shape(shape, limits)
    return shape, by_column, dtype


def _parse_npy(data: bytes, limits: Limits) -> np.ndarray:
    shape, by_column, dtype = read_npy_header(file := io.BytesIO(data), limits)
    if len(data) - file.tell() < shape[0] * shape[1] * dtype.itemsize:
        raise InvalidInput(f"the .npy file is cut short: it should hold {shape[0]} x {shape[1]} numbers")
    return np.frombuffer(data, dtype, shape[0] * shape[1], file.tell()).reshape(shape, order="F" if by_column else "C")
