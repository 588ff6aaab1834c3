"""A matrix as rows of text: separated by commas, semicolons, tabs or spaces, as scripts and spreadsheets save it."""

import csv
import re
from collections.abc import Sequence

import numpy as np

from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.limits import MAX_UNITS, Limits
from wordlattice.core.text import composed, listed, quoted, split_lines
from wordlattice.scores.validate import check_shape

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?(e[-+]?\d+)?|[.,]\d+(e[-+]?\d+)?|inf(inity)?|nan)", re.IGNORECASE)
_MOST_HEADER_LINES, _LONGEST_LINE = 100, 40 * MAX_UNITS
_PADDING = " \t\xa0,;|"
_NOTHING = re.compile(rf"[{_PADDING}]*+(#+(\s|$)|$)")  # an empty row or a comment, but not a spreadsheet's #N/A


def parse_delimited(text: str, limits: Limits, units: Sequence[str] = ()) -> np.ndarray:
    """Parse a matrix from rows of text.

    Title and header lines, comments, empty rows and empty columns at the end are passed over. If the header names the
    `units` in another order, the columns are put in theirs.
    """
    if max(text.count("\n"), text.count("\r")) > 2 * limits.max_frames + _MOST_HEADER_LINES:
        raise TooLarge(f"the scores have more lines than the limit of {limits.max_frames} frames; send them in parts")
    lines = split_lines(text)
    if max(map(len, lines)) > _LONGEST_LINE:
        raise TooLarge(f"a line of the scores is too long for the limit of {MAX_UNITS} units; a line is one frame")
    bare = (line.replace('"', "").replace("\N{MINUS SIGN}", "-") for line in lines)
    rows = [(number, line) for number, line in enumerate(bare, 1) if not _NOTHING.match(line)]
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
    header, rows = rows[first - 1][1].rstrip(f" {separator or ''}") if first else "", rows[first:]
    if separator and header.startswith(separator) and header.count(separator) + 1 == len(cells) != len(units):
        rows = [(number, line.partition(separator)[2]) for number, line in rows]  # pandas' row labels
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
    for line in reversed(lines[: rows[0][0] - 1][-_MOST_HEADER_LINES:]):
        if (order := _column_order(line, separator, units, matrix.shape[1])) is not None:
            return matrix[:, order] if order else matrix
    return matrix


def _column_order(line: str, separator: str | None, units: Sequence[str], width: int) -> list[int] | None:
    """Each unit's column by a header's names, in any letter case. Empty if they are in order; None for no header.

    A line is a header if it names half of the units. It may call some otherwise, such as the blank, only in order.
    """
    if len(units) != width or len(line) > _LONGEST_LINE:
        return None
    line = re.sub(r"^# +(?![,;\t|])", "", line)  # as numpy's `savetxt` writes a header
    try:
        header = next(csv.reader([line], delimiter=separator)) if separator else line.split()
    except csv.Error:
        return None
    header = header[1:] if len(header) > width and not header[0] else header
    for form in (str, str.strip, lambda name: composed(name.strip().casefold())):
        column, names = {form(name): at for at, name in enumerate(header)}, list(map(form, units))
        order = [column.get(name, -1) for name in names]
        if sorted(order) == list(range(width)):
            return order
    if 2 * sum(at >= 0 for at in order) < width:
        return None
    if all(at < 0 or form("".join(header[own : own + 1])) == names[own] for own, at in enumerate(order)):
        return []
    lacking = [quoted(unit) for unit, at in zip(units, order, strict=True) if at < 0]
    fault = f"lacks {listed(lacking, 5)}" if lacking else "has other names too"
    raise InvalidInput(
        f"the scores' header has the units in another order, and {fault}; "
        "name each unit once, or send the columns in the units' order with no header"
    )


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
