"""Lines, fields and numbers in large text files, scanned without making a Python string of each field."""

from dataclasses import dataclass

import numpy as np

from wordlattice.core.arrays import Bytes, Doubles, Flags, Ints, Longs, with_capacity
from wordlattice.core.errors import InvalidInput
from wordlattice.core.limits import MAX_LABEL
from wordlattice.core.text import decode_text, quoted
from wordlattice.jit.compile import i64, inner, kernel, u64
from wordlattice.jit.hashmap import extend_hash, intern, new_map

_ZERO, _CR, _LF = b"0\r\n"
_POWERS = 10.0 ** np.arange(23)
_INFINITY_BYTES = np.frombuffer(b"infinity", np.uint8)


@dataclass(frozen=True, slots=True, eq=False)
class Fields:
    """The rows of a file that aren't empty. Equal fields share one entry of `strings`."""

    strings: list[str]
    field: Ints  # [field] index into `strings`
    first: Longs  # [row] its first field
    width: Longs  # [row] how many fields it has
    line: Longs  # [row] its line number, from 1

    def column(self, rows: Longs, position: int | Longs) -> Ints:
        """The field at one position of each of these rows."""
        return self.field[self.first[rows] + position]

    def row(self, row: int) -> list[str]:
        """One row's fields, as text."""
        return [self.strings[i] for i in self.field[self.first[row] : self.first[row] + self.width[row]]]

    def used(self, column: Ints) -> list[int]:
        """The distinct strings of a column, in order of their first appearance in the file."""
        return np.flatnonzero(np.bincount(column.ravel())).tolist()

    def numbers(self, rows: Longs, position: int | Longs) -> Doubles:
        """The field at one position of each of these rows, as a number."""
        column = self.column(rows, position)
        values = np.full(len(self.strings), np.nan)
        for string in self.used(column):
            try:
                values[string] = float(self.strings[string])
            except ValueError:
                break
        numbers = values[column]
        if np.isnan(numbers).any():
            culprit = column[np.isnan(numbers)].min()
            self.refuse(rows, column == culprit, f"{quoted(self.strings[culprit])} is not a number")
        return numbers

    def refuse(self, rows: Longs, wrong: Flags, reason: str) -> None:
        """Fail, naming the first of the rows that is marked wrong, if any is."""
        if wrong.any():
            raise InvalidInput(f"line {self.line[rows[wrong.argmax()]]}: {reason}")


def split_fields(data: bytes) -> Fields:
    """Split UTF-8 text into rows and fields at white space."""
    decode_text(data)
    text = np.frombuffer(data, np.uint8)[3 * data.startswith(b"\xef\xbb\xbf") :]
    most = len(text) // 2 + 1  # pages that stay untouched cost no memory
    field, rows = np.empty(most, np.int32), np.empty((most + 1, 2), np.int64)

    def attempt(capacity: int) -> tuple[Longs, int] | None:
        spans = np.empty((capacity, 2), np.int64)
        strings, count = _split(text, field, rows, spans, new_map(capacity))
        return (spans[:strings], count) if strings >= 0 else None

    spans, count = with_capacity(attempt, min(most, 1 << 18))
    view = text.data
    first = rows[: count + 1, 0]
    return Fields(
        [str(view[start:end], "utf-8") for start, end in spans.tolist()],
        field[: first[-1]],
        first[:-1].copy(),
        np.diff(first),
        rows[:count, 1].copy(),
    )


@inner
def is_space(byte: int) -> bool:
    """Whether a byte is ASCII white space."""
    return byte == 32 or 9 <= byte <= 13


@kernel
def _split(text: Bytes, field: Ints, rows: Longs, spans: Longs, seen: Longs) -> tuple[int, int]:
    """Fill `field` with each field's string, `rows` with each row's first field and line, and `spans` with each
    string's bytes.

    Returns how many strings and rows there are, or -1 strings if `spans` is too small.
    """
    strings = fields = count = at = 0
    line, last_line = 1, 0
    while at < len(text):
        if is_space(text[at]):
            line += text[at] == 10 or (text[at] == 13 and (at + 1 == len(text) or text[at + 1] != 10))
            at += 1
            continue
        start, key = at, 0
        while at < len(text) and not is_space(text[at]):
            key = extend_hash(key, text[at])
            at += 1
        if line != last_line:
            rows[count, 0], rows[count, 1], last_line = fields, line, line
            count += 1
        field[fields] = intern(seen, key, strings)
        if field[fields] == strings:
            if strings == len(spans):
                return -1, 0
            spans[strings, 0], spans[strings, 1] = start, at
            strings += 1
        fields += 1
    rows[count, 0] = fields
    return strings, count


@inner
def line_end(text: Bytes, at: int) -> int:
    """Where the next line starts."""
    while at < len(text) and text[at] != _LF and text[at] != _CR:
        at += 1
    return min(at + 1 + (at + 1 < len(text) and text[at] == _CR and text[at + 1] == _LF), len(text))


@inner
def split_line(text: Bytes, at: int, end: int, fields: Longs) -> int:
    """Write where each field starts and ends, as far as there is room, and return how many were written."""
    count = 0
    while count < len(fields):
        while at < end and is_space(text[at]):
            at += 1
        if at == end:
            break
        fields[count, 0] = at
        while at < end and not is_space(text[at]):
            at += 1
        fields[count, 1], count = at, count + 1
    return count


@inner
def read_whole(text: Bytes, at: int, end: int) -> int:
    """A whole number up to `MAX_LABEL`, or -1."""
    value = 0
    for position in range(at, end):
        digit = i64(text[position]) - _ZERO
        value = 10 * value + digit
        if not 0 <= digit <= 9 or value > MAX_LABEL:
            return -1
    return value if end > at else -1


@inner
def read_number(text: Bytes, at: int, end: int) -> float:
    """The number that fills the text between two places, or NaN."""
    stop, value = scan_number(text[:end], at)
    return value if stop == end else np.nan


@inner
def _digits(text: Bytes, at: int, value: float) -> tuple[int, float]:
    while at < len(text) and 48 <= text[u64(at)] <= 57:
        at, value = at + 1, 10 * value + (text[u64(at)] - 48)
    return at, value


@inner
def _sign(text: Bytes, at: int) -> tuple[int, float]:
    if at < len(text) and (text[at] == 45 or text[at] == 43):
        return at + 1, 44.0 - text[at]
    return at, 1.0


@inner
def scan_number(text: Bytes, at: int) -> tuple[int, float]:
    """Where the field ends, and its value. NaN if it is no number."""
    start, sign = _sign(text, at)
    at, value = _digits(text, start, 0.0)
    digits, power = at - start, 0.0
    if at < len(text) and text[at] == 46:
        point = at + 1
        at, value = _digits(text, point, value)
        digits, power = digits + at - point, float(point - at)
    if digits and at < len(text) and text[at] | 32 == 101:
        mark, direction = _sign(text, at + 1)
        at, exponent = _digits(text, mark, 0.0)
        power += direction * exponent if at > mark else np.nan
    if at == start:
        while at < len(text) and at - start < len(_INFINITY_BYTES) and text[at] | 32 == _INFINITY_BYTES[at - start]:
            at += 1
        digits, value = i64(at - start == 3 or at - start == len(_INFINITY_BYTES)), np.inf
    if not digits or (at < len(text) and not is_space(text[at])):
        return at, np.nan
    return at, sign * (value / _POWERS[i64(-power)] if -len(_POWERS) < power <= 0 else value * 10.0**power)
