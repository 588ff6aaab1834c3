"""Finds the CTC blank among a model's units, and checks it against scores."""

import re
from collections.abc import Sequence

import numpy as np

from wordlattice.core.arrays import Floats
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import quoted
from wordlattice.units.vocabulary_files import FAIRSEQ_MARKERS

_USUAL = ("<blank>", "<blk>", "<ctc>", "<ctc_blank>", "<b>", "[blank]", "<pad>", "[pad]", "")
_STAND_INS = ("_", "*", "~", "ε", "∅", "<s>", "<eps>", "<epsilon>", "blank")
_FRAMES_CHECKED = 3000


def usual_blank(names: Sequence[str]) -> int | None:
    """The column that has a usual name for the blank, if one does."""
    folded = [name.lower() for name in names]
    column = next((folded.index(name) for name in _USUAL if name in folded), None)
    return 0 if column == 1 and tuple(names[:4]) == FAIRSEQ_MARKERS else column


def column_of(names: Sequence[str], unit: str | int, purpose: str) -> int:
    """Find a unit that a setting gives by name, or else by column, where -1 is the last."""
    if isinstance(unit, str) and unit in names:
        return names.index(unit)
    if (number := _number(names, unit)) is None or not -len(names) <= number < len(names):
        raise InvalidInput(f"{purpose} {quoted(unit)} is not among the {len(names)} units")
    return number % len(names)


def _number(names: Sequence[str], unit: str | int | None) -> int | None:
    if isinstance(unit, str):
        return int(unit) if re.fullmatch(r"-?[0-9]{1,9}", unit) and unit not in names else None
    return unit


def with_blank(names: Sequence[str], blank: str | int | None, columns: int | None = None) -> tuple[list[str], int]:
    """The names of all score columns, and the blank's column.

    A blank that is given by its column may be missing from the names, as many tools leave it out. The number of score
    `columns` shows that. Where it isn't known, the blank is missing unless that column is named like one.
    """
    names, number = list(names), _number(names, blank)
    if number is None:
        if len(names) + 1 == columns:
            raise InvalidInput(
                f"there are {len(names)} units, but the scores have {columns} columns; "
                "if the blank isn't listed, set `blank` to its column (0 is the first, -1 the last)"
            )
        if (column := usual_blank(names) if blank is None else column_of(names, blank, "the blank")) is None:
            raise InvalidInput("no unit has a usual name for the CTC blank; set `blank` to its name or column number")
        return names, column
    if columns is None:
        name = names[number].lower() if -len(names) <= number < len(names) else None
        is_listed = name in _USUAL + _STAND_INS or (name, number) == ("-", 0) or usual_blank(names) is not None
        columns = len(names) + (not is_listed)
    if not -columns <= number < columns:
        raise InvalidInput(f"blank is column {number}, but the scores have {columns} columns, counted from 0")
    if len(names) + 1 == columns:
        names.insert(number % columns, "<blank>")
    if len(names) != columns:
        raise InvalidInput(f"there are {len(names)} units, but the scores have {columns} columns")
    return names, number % columns


def check_blank(log_probs: Floats, names: Sequence[str], blank: int) -> None:
    """Refuse CTC scores in which another column does what the blank should: win most frames, between other units."""
    best = log_probs[:_FRAMES_CHECKED, blank]
    if np.exp(best).mean() > 0.2:
        return
    best = log_probs[:_FRAMES_CHECKED].argmax(1)
    wins = np.bincount(best, minlength=len(names))
    likely = int(wins.argmax())
    runs = np.count_nonzero(best[np.flatnonzero(np.diff(best, prepend=-1))] == likely)
    if names[likely].lower() in (*_USUAL, "<s>", "</s>", "<eps>"):
        stands_out = runs >= 2 and 4 * wins[likely] >= len(best)
    else:
        stands_out = runs >= 4 and 2 * wins[likely] > len(best) and np.count_nonzero(wins) > 3
    if stands_out and wins[likely] > 3 * wins[blank] and np.exp(log_probs[: len(best), likely]).mean() > 0.2:
        raise InvalidInput(
            f"the blank is taken to be column {blank}, {quoted(names[blank])}, which wins {wins[blank]} of "
            f"{len(best)} frames; column {likely}, {quoted(names[likely])}, wins {wins[likely]}, so it is probably "
            "the blank: set `blank` to it"
        )
