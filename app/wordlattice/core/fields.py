"""Splits large whitespace-separated files (ARPA, text FSTs) without making a Python string of each field."""

from dataclasses import dataclass

import numpy as np

from wordlattice.core.arrays import Bytes, Doubles, Flags, Ints, Longs
from wordlattice.core.errors import InvalidInput
from wordlattice.core.hashing import extend_hash, intern, new_map
from wordlattice.core.jit import inner, kernel
from wordlattice.core.text import decode_text, shown


@dataclass(frozen=True, slots=True, eq=False)
class Fields:
    """The rows of a file that aren't empty. Equal fields share one entry of `strings`."""

    strings: list[str]
    field: Ints  # [field] index into `strings`
    first: Longs  # [row] its first field
    width: Longs  # [row] how many fields it has
    line: Longs  # [row] its line number, from 1

    def column(self, rows: Longs, position: int | Longs) -> Ints:
        return self.field[self.first[rows] + position]

    def row(self, row: int) -> list[str]:
        return [self.strings[i] for i in self.field[self.first[row] : self.first[row] + self.width[row]]]

    def used(self, column: Ints) -> list[int]:
        """The distinct strings of a column, in order of their first appearance in the file."""
        return np.flatnonzero(np.bincount(column.ravel())).tolist()

    def numbers(self, rows: Longs, position: int | Longs) -> Doubles:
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
            self.refuse(rows, column == culprit, f"{shown(self.strings[culprit])} is not a number")
        return numbers

    def refuse(self, rows: Longs, wrong: Flags, reason: str) -> None:
        """Fail, naming the first of the rows that is marked wrong, if any is."""
        if wrong.any():
            raise InvalidInput(f"line {self.line[rows[wrong.argmax()]]}: {reason}")


def split_fields(data: bytes) -> Fields:
    decode_text(data)
    text = np.frombuffer(data, np.uint8)[3 * data.startswith(b"\xef\xbb\xbf") :]
    most = len(text) // 2 + 1  # pages that stay untouched cost no memory
    field, rows = np.empty(most, np.int32), np.empty((most + 1, 2), np.int64)
    distinct = min(most, 1 << 18)
    while True:
        spans = np.empty((distinct, 2), np.int64)
        strings, count = _split(text, field, rows, spans, new_map(distinct))
        if strings >= 0:
            break
        distinct *= 8
    view = text.data
    first = rows[: count + 1, 0]
    return Fields(
        [str(view[start:end], "utf-8") for start, end in spans[:strings].tolist()],
        field[: first[-1]],
        first[:-1].copy(),
        np.diff(first),
        rows[:count, 1].copy(),
    )


@inner
def is_space(byte: int) -> bool:
    return byte == 32 or 9 <= byte <= 13


@kernel
def _split(text: Bytes, field: Ints, rows: Longs, spans: Longs, seen: Longs) -> tuple[int, int]:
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
