"""Tables of text, as spreadsheets save them."""

import csv
import re
from collections.abc import Iterator, Sequence

from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import quoted

_MOST_TITLE_LINES = 10
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')


def unquoted(cell: str) -> str:
    """Strip a cell of its spaces and of the quotes around it."""
    cell = cell.strip()
    return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell


def _cells(line: str, separator: str) -> list[str]:
    """Quotes that don't enclose whole cells are part of the text."""
    try:
        return next(csv.reader([line], delimiter=separator, strict=True)) or [""]
    except csv.Error:
        return line.split(separator)


def named_columns(lines: Sequence[str], *titles: str) -> list[tuple[int, list[str]]] | None:
    """Each row's line number and its cells under the titles, which are patterns. None if there is no header.

    The header has the first and the last title, in any order. Lines above it and empty rows are left out.
    """
    for start, line in enumerate(lines[:_MOST_TITLE_LINES], 1):
        for separator in "\t,;|":
            header = [unquoted(cell) for cell in _cells(line, separator)]
            places = [next((n for n, cell in enumerate(header) if re.fullmatch(t, cell, re.I)), None) for t in titles]
            if places[0] is not None and places[-1] is not None:
                if separator == "\t" and (places[0], places[-1], len(header)) == (0, 1, 2):  # a space does as well
                    lines = [row if "\t" in row else row.strip().replace(" ", "\t", 1) for row in lines]
                rows = _rows(lines, start, separator, len(header))
                return [(number, ["" if at is None else cells[at] for at in places]) for number, cells in rows]
    return None


def _rows(lines: Sequence[str], start: int, separator: str, width: int) -> Iterator[tuple[int, list[str]]]:
    """The last column may hold separators that nobody quoted."""
    for number, line in enumerate(lines[start:], start + 1):
        if line.strip(f' \t"{separator}') and line != lines[start - 1]:
            cells = _cells(line, separator)
            if len(cells) == 1 and len(line.split()) > 1:
                raise InvalidInput(f"line {number}: expected {separator!r} between columns, got {quoted(line)}")
            cells[width - 1 :] = [separator.join(filter(None, cells[width - 1 :]))]
            yield number, [unquoted(cell) if cell[:1] == " " else cell.strip() for cell in cells + [""] * width]
