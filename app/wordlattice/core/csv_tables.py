"""Tables of text, as spreadsheets save them."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import quoted

_MOST_TITLE_LINES, _MOST_ROW_LINES = 10, 1000
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')


def unquoted(cell: str) -> str:
    """Strip a cell of its spaces and of the quotes around it."""
    cell = cell.strip()
    return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell


def records(lines: Sequence[str], separator: str, start: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and cells, from the line `start`, counted from 0. A quoted cell may span lines.

    Quotes that don't enclose whole cells are part of the text. So are those that would swallow other rows of a TSV
    file, as many of those are written with no quoting.
    """
    at = start
    while at < len(lines):
        cells, taken = lines[at].split(separator), 1
        if '"' in lines[at]:
            following = (lines[line] + "\n" for line in range(at, min(at + _MOST_ROW_LINES, len(lines))))
            reader = csv.reader(following, delimiter=separator, strict=True)
            with suppress(csv.Error):
                row = next(reader)
                if not (separator == "\t" and any("\n" in cell and "\t" in cell for cell in row)):
                    cells, taken = row, reader.line_num
        yield at + 1, cells
        at += taken


def named_columns(lines: Sequence[str], *titles: str) -> list[tuple[int, list[str]]] | None:
    """Each row's line number and its cells under the titles, which are patterns. None if there is no header.

    The header has the first and the last title, in any order. Lines above it and empty rows are left out.
    """
    for start, line in enumerate(lines[:_MOST_TITLE_LINES], 1):
        for separator in "\t,;|":
            header = [unquoted(cell) for cell in next(records([line], separator))[1]]
            places = [next((n for n, cell in enumerate(header) if re.fullmatch(t, cell, re.I)), None) for t in titles]
            if places[0] is not None and places[-1] is not None:
                spaced = separator == "\t" and (places[0], places[-1], len(header)) == (0, 1, 2)
                rows = _rows(lines, start, separator, len(header), spaced)
                return [(number, ["" if at is None else cells[at] for at in places]) for number, cells in rows]
    return None


def _rows(
    lines: Sequence[str], start: int, separator: str, width: int, spaced: bool
) -> Iterator[tuple[int, list[str]]]:
    """The last column may hold separators that nobody quoted. If `spaced`, a space may end the first."""
    for number, cells in records(lines, separator, start):
        if "".join(cells).strip(' \t"') and (line := lines[number - 1]) != lines[start - 1]:
            cells = line.split(None, 1) if spaced and len(cells) == 1 else cells
            if len(cells) == 1 and len(line.split()) > 1:
                raise InvalidInput(f"line {number}: expected {separator!r} between columns, got {quoted(line)}")
            cells[width - 1 :] = [separator.join(filter(None, cells[width - 1 :]))]
            yield number, [unquoted(cell) if cell[:1] == " " else cell.strip() for cell in cells + [""] * width]
