"""The tokens, numbers and arrays that Kaldi's objects are written in, as binary or as text."""

import re
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from wordlattice.core.arrays import Ints
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import decode_text, errors_name_file, quoted, read_model_file

_TOKEN = re.compile(rb"\s*(\S{1,256})\s?")
_ARRAY = re.compile(rb"([FD])([VMP]) ")
_BRACKETED = re.compile(rb"\s*\[([^\]]*)\]")
_BLANK_LINE = re.compile(rb"\n[ \t\r]*\n|\r\r")
_SIZED_INTEGER = struct.Struct("<bi")
_CUT_SHORT = "it is cut short or damaged"
_LARGEST = 1e15
T = TypeVar("T")


class KaldiReader:
    """Reads Kaldi's binary or text objects, as the functions of its `io-funcs.h` do.

    A position in a file. Every size is checked against what is left before anything is allocated.
    """

    def __init__(self, data: bytes) -> None:
        self.binary = data.startswith(b"\0B")
        self.data, self.at = data, 2 if self.binary else 3 * data.startswith(b"\xef\xbb\xbf")

    def peek(self) -> str:
        """The next token, or nothing at the end."""
        match = _TOKEN.match(self.data, self.at)
        return match[1].decode(errors="replace") if match else ""

    def ahead(self) -> bytes:
        """The first byte of whatever comes next."""
        match = None if self.binary else _TOKEN.match(self.data, self.at)
        return match[1][:1] if match else self.data[self.at : self.at + 1]

    def at_array(self) -> bool:
        """Whether a vector or a matrix comes next."""
        return bool(_ARRAY.match(self.data, self.at)) if self.binary else self.ahead() == b"["

    def token(self) -> str:
        """Read a token."""
        match = _TOKEN.match(self.data, self.at)
        if match is None:
            raise InvalidInput(_CUT_SHORT)
        self.at = match.end()
        return match[1].decode(errors="replace")

    def expect(self, *tokens: str) -> None:
        """Read these tokens, which must come next."""
        for wanted in tokens:
            at = self.at
            if (found := self.token()) != wanted:
                raise InvalidInput(f"byte {at} should begin {wanted}, but there is {quoted(found)}")

    def accept(self, token: str) -> bool:
        """Read the token if it comes next."""
        return self.peek() == token and bool(self.token())

    def paragraph(self) -> str:
        """Text up to an empty line, which binary files hold too."""
        match = _BLANK_LINE.search(self.data, self.at)
        if match is None:
            raise InvalidInput(_CUT_SHORT)
        text, self.at = self.data[self.at : match.start()], match.end()
        return decode_text(text)

    def flag(self) -> bool:
        """Read a boolean."""
        return (chr(self.take("u1", 1)[0]) if self.binary else self.token()) == "T"

    def integer(self) -> int:
        """Read a 32-bit integer."""
        if not self.binary:
            return int(_parsed([self.token()], np.int32)[0])
        size, value = _SIZED_INTEGER.unpack(self.take("u1", _SIZED_INTEGER.size).tobytes())
        if abs(size) != 4:
            raise InvalidInput(f"byte {self.at - _SIZED_INTEGER.size} should begin an integer")
        return value

    def count(self) -> int:
        """An integer that says how many things follow."""
        if not 0 <= (count := self.integer()) <= len(self.data) - self.at:
            raise InvalidInput(_CUT_SHORT)
        return count

    def real(self) -> float:
        """Read a floating-point number."""
        if not self.binary:
            return float(_parsed([self.token()], np.float64)[0])
        size = self.take("u1", 1)[0]
        if size not in (4, 8):
            raise InvalidInput(f"byte {self.at - 1} should begin a number")
        return float(self.take(f"<f{size}", 1)[0])

    def integer_run(self, count: int) -> Ints:
        """So many integers, each written on its own."""
        if self.binary:
            return self.take([("size", "u1"), ("value", "<i4")], count)["value"].copy()
        return _parsed([self.token() for _ in range(count)], np.int32)

    def integers(self, width: int = 1) -> Ints:
        """A vector of integers, or with a `width` of 2 of pairs, laid flat."""
        if self.binary:
            return self.take("<i4", width * self.count())
        return _parsed(self._bracketed().replace(b",", b" ").split(), np.int32)

    def array(self) -> np.ndarray:
        """A vector, a matrix, or the lower triangle of a symmetric matrix as a vector."""
        if not self.binary:
            text = self._bracketed()
            values, widths = _parsed(text.split(), np.float64), {len(row.split()) for row in text.splitlines()} - {0}
            is_matrix = len(widths) == 1 and text.lstrip(b" \t")[:1] in b"\r\n"
            return values.reshape(-1, *widths) if is_matrix else values
        match = _ARRAY.match(self.data, self.at)
        if match is None:
            raise InvalidInput(f"byte {self.at} should begin a vector or an uncompressed matrix")
        self.at, dtype = match.end(), "<f4" if match[1] == b"F" else "<f8"
        rows = self.count()
        if match[2] == b"M":
            columns = self.count()
            return self.take(dtype, rows * columns).reshape(rows, columns)
        return self.take(dtype, rows if match[2] == b"V" else rows * (rows + 1) // 2)

    def matrix(self) -> np.ndarray:
        """Read a matrix that isn't empty, and whose numbers are of a sane size."""
        values = self.array()
        if values.ndim != 2 or not values.size:
            raise InvalidInput(f"a matrix should end at byte {self.at}")
        return bounded(values, f"the matrix that ends at byte {self.at}")

    def take(self, dtype: DTypeLike, count: int) -> np.ndarray:
        """Raw binary values."""
        size = count * np.dtype(dtype).itemsize
        if size > len(self.data) - self.at:
            raise InvalidInput(_CUT_SHORT)
        self.at += size
        return np.frombuffer(self.data, dtype, count, self.at - size)

    def _bracketed(self) -> bytes:
        match = _BRACKETED.match(self.data, self.at)
        if match is None:
            raise InvalidInput(f"byte {self.at} should begin numbers between [ and ]")
        self.at = match.end()
        return match[1]


def bounded(values: Any, what: str) -> Any:
    """A model's parameters, unless they are such that its scores could only overflow."""
    if np.size(values) and not -_LARGEST <= np.min(values) <= np.max(values) <= _LARGEST:
        raise InvalidInput(f"{what} has a number that is NaN, or beyond {_LARGEST:g}")
    return values


def _parsed(fields: list[Any], dtype: DTypeLike) -> np.ndarray:
    try:
        return np.array(fields, dtype)
    except (ValueError, OverflowError) as error:
        raise InvalidInput(f"a number is damaged ({str(error)[:100]})") from None


def read_object(path: Path, read: Callable[[KaldiReader], T]) -> T:
    """What `read` makes of the file. Raises `ModelError`, naming it."""
    with errors_name_file(path), np.errstate(all="ignore"):  # what comes of damaged numbers is refused by `bounded`
        return read(KaldiReader(read_model_file(path)))
