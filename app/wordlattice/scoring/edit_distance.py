"""The fewest edits that turn a reference into a hypothesis."""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from wordlattice.core.arrays import Bytes, Ints
from wordlattice.core.errors import TooLarge
from wordlattice.jit.compile import kernel

CORRECT, SUBSTITUTION, DELETION, INSERTION = range(4)
MAX_CELLS = 1_000_000_000
"""A hypothesis's words times its errors."""


def edit_distance(reference: Sequence[object], heard: Sequence[object]) -> int:
    return Levenshtein.distance(reference, heard)


def align(reference: Sequence[str], heard: Sequence[str]) -> Bytes:
    """Each step in turn. Ties go as in Kaldi's `compute-wer`, so the counts of each kind are the same as there."""
    numbers: dict[str, int] = {}
    said, got = ([numbers.setdefault(word, len(numbers)) for word in words] for words in (reference, heard))
    errors = edit_distance(said, got)
    if len(got) * errors > MAX_CELLS:
        raise TooLarge(f"{errors} errors in {len(got)} words are too many to align; is it this recording's reference?")
    return _align(np.array(said, np.int32), np.array(got, np.int32), errors)


def matches(steps: Bytes) -> list[tuple[int, int]]:
    """The positions, in the reference and in the hypothesis, of the words that are right."""
    said, heard = (np.cumsum(steps != absent)[steps == CORRECT] - 1 for absent in (INSERTION, DELETION))
    return list(zip(said.tolist(), heard.tolist(), strict=True))


@kernel
def _align(said: Ints, heard: Ints, errors: int) -> Bytes:
    """Only the diagonals that a path with so many errors can touch are filled."""
    surplus = len(said) - len(heard)
    lowest, far = min(surplus, 0) - (errors - abs(surplus)) // 2, errors + 1
    moves, row = np.empty((len(heard) + 1, errors + 1), np.uint8), np.full(errors + 3, far, np.int64)
    for got in range(len(heard) + 1):
        for band in range(errors + 1):  # row[band + 1] is this diagonal's cost
            at, cost, move = got + lowest + band, far, INSERTION
            if at == 0 and got == 0:
                cost = 0
            elif 0 <= at <= len(said):
                wrong = at == 0 or got == 0 or said[at - 1] != heard[got - 1]
                kept, deleted, cost = row[band + 1] + wrong, row[band] + 1, row[band + 2] + 1
                if kept < cost and kept < deleted:
                    cost, move = kept, SUBSTITUTION if wrong else CORRECT
                elif deleted < cost:
                    cost, move = deleted, DELETION
            row[band + 1], moves[got, band] = cost, move
    steps, at, got = np.empty(len(said) + len(heard), np.uint8), len(said), len(heard)
    first = len(steps)
    while at or got:
        first -= 1
        steps[first] = moves[got, at - got - lowest]
        at, got = at - (steps[first] != INSERTION), got - (steps[first] != DELETION)
    return steps[first:]
