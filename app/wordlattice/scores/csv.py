"""A matrix as rows of text: separated by commas, semicolons, tabs or spaces, as scripts and spreadsheets save it."""

import re
from collections.abc import Sequence

import numpy as np

from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.limits import MAX_UNITS, Limits
from wordlattice.core.text import quoted, split_lines
from wordlattice.scores.validate import check_shape

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?(e[-+]?\d+)?|[.,]\d+(e[-+]?\d+)?|inf(inity)?|nan)", re.IGNORECASE)
_MOST_HEADER_LINES = 100
_PADDING = " \t\xa0,;|"
_NOTHING = re.compile(rf"[{_PADDING}]*+(#+(\s|$)|$)")  # an empty row or a comment, but not a spreadsheet's #N/A


def parse_delimited(text: str, limits: Limits, units: Sequence[str] = ()) -> np.ndarray:
    """Parse a matrix from rows of text.

    Title and header lines, comments, empty rows and empty columns at the end are passed over. If the header names the
    `units` in another order, the columns are put in theirs.
    """
    if max(text.count("\n"), text.count("\r")) > 2 * limits.max_frames + _MOST_HEADER_LINES:
        raise TooLarge(f"the scores have more lines than the limit of {limits.max_frames} frames; send them in parts")
    lines = split_lines(text.replace('"', "").replace("\N{MINUS SIGN}", "-"))
    if max(map(len, lines)) > 40 * MAX_UNITS:
        raise TooLarge(f"a line of the scores is too long for the limit of {MAX_UNITS} units; a line is one frame")
    rows = [(number, line) for number, line in enumerate(lines, 1) if not _NOTHING.match(line)]
    if not rows:
        raise InvalidInput("the scores hold no rows")
    sample = rows[len(rows) // 2 + len(rows) // 4][1].strip(_PADDING)
    separator = next((mark for mark in ";\t|," if mark in sample), None)
    for first, (_, line) in enumerate(rows[:_MOST_HEADER_LINES]):
        cells = _cells(line, separator)
        if _is_data(cells) and (first + 1 == len(rows) or not _counts_columns(cells)):
            break
    else:
        raise InvalidInput("the scores hold no row of numbers; send .npy, a Kaldi matrix, CSV or TSV, or JSON lists")
    header, rows = _cells(rows[first - 1][1], separator) if first else [], rows[first:]
    if separator and header[:1] == [""] and len(header) == len(cells):  # pandas' unnamed column of row labels
        header, rows = header[1:], [(number, line.partition(separator)[2]) for number, line in rows]
    check_shape((len(rows), len(_cells(rows[0][1], separator))), limits)
    cleaned = (line.strip(" ").rstrip(_PADDING) for _, line in rows)
    try:
        matrix = np.loadtxt(
            cleaned if separator == "," else (line.replace(",", ".") for line in cleaned),
            delimiter=separator,
            comments=None,
            ndmin=2,
        )
    except ValueError:
        raise InvalidInput(_first_fault(rows, separator)) from None
    column = {name: number for number, name in enumerate(header)}
    if len(column) == len(units) == matrix.shape[1] and column.keys() == set(units):
        return matrix[:, [column[name] for name in units]]
    return matrix


def _cells(line: str, separator: str | None) -> list[str]:
    return [cell.strip() for cell in line.strip(" ").rstrip(_PADDING).split(separator)]


def _is_data(cells: list[str]) -> bool:
    """A row with a bad cell is still data, to be refused and not skipped."""
    return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) >= len(cells) > 0


def _counts_columns(cells: list[str]) -> bool:
    """The header that pandas writes for a plain array."""
    return len(cells) > 2 and cells[cells[0] == "" :] == [str(n) for n in range(len(cells) - (cells[0] == ""))]


def _first_fault(rows: list[tuple[int, str]], separator: str | None) -> str:
    width = len(_cells(rows[0][1], separator))
    for number, line in rows:
        cells = _cells(line, separator)
        for position, cell in enumerate(cells, 1):
            if not (cell.isascii() and _NUMBER.fullmatch(cell)):
                return f"line {number}, field {position} of the scores is {quoted(cell)}, not a number"
        if len(cells) != width:
            return f"line {number} of the scores has {len(cells)} numbers, but line {rows[0][0]} has {width}"
    return "the scores are not rows of numbers"
