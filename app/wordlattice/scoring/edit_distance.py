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


def edit_distance(reference: Sequence[object], hyp: Sequence[object]) -> int:
    """The Levenshtein distance between two sequences."""
    return Levenshtein.distance(reference, hyp)


def align(reference: Sequence[str], hyp: Sequence[str]) -> Bytes:
    """Align a hypothesis with its reference by the fewest edits.

    Each step in turn. Ties go as in Kaldi's `compute-wer`, so the counts of each kind are the same as there.
    """
    numbers: dict[str, int] = {}
    ref_ids, hyp_ids = ([numbers.setdefault(word, len(numbers)) for word in words] for words in (reference, hyp))
    errors = edit_distance(ref_ids, hyp_ids)
    if len(hyp_ids) * errors > MAX_CELLS:
        raise TooLarge(
            f"{errors} errors in {len(hyp_ids)} words are too many to align; is it this recording's reference?"
        )
    return _align(np.array(ref_ids, np.int32), np.array(hyp_ids, np.int32), errors)


def matches(steps: Bytes) -> list[tuple[int, int]]:
    """The positions, in the reference and in the hypothesis, of the words that are right."""
    ref, hyp = (np.cumsum(steps != absent)[steps == CORRECT] - 1 for absent in (INSERTION, DELETION))
    return list(zip(ref.tolist(), hyp.tolist(), strict=True))


@kernel
def _align(ref: Ints, hyp: Ints, errors: int) -> Bytes:
    """The Levenshtein alignment of two arrays of word numbers, as Kaldi's `LevenshteinAlignment` finds it.

    Only the diagonals that a path with so many `errors` can touch are filled.
    """
    surplus = len(ref) - len(hyp)
    lowest, far = min(surplus, 0) - (errors - abs(surplus)) // 2, errors + 1
    moves, row = np.empty((len(hyp) + 1, errors + 1), np.uint8), np.full(errors + 3, far, np.int64)
    for hyp_at in range(len(hyp) + 1):
        for band in range(errors + 1):  # row[band + 1] is this diagonal's cost
            at, cost, move = hyp_at + lowest + band, far, INSERTION
            if at == 0 and hyp_at == 0:
                cost = 0
            elif 0 <= at <= len(ref):
                wrong = at == 0 or hyp_at == 0 or ref[at - 1] != hyp[hyp_at - 1]
                kept, deleted, cost = row[band + 1] + wrong, row[band] + 1, row[band + 2] + 1
                if kept < cost and kept < deleted:
                    cost, move = kept, SUBSTITUTION if wrong else CORRECT
                elif deleted < cost:
                    cost, move = deleted, DELETION
            row[band + 1], moves[hyp_at, band] = cost, move
    steps, at, hyp_at = np.empty(len(ref) + len(hyp), np.uint8), len(ref), len(hyp)
    first = len(steps)
    while at or hyp_at:
        first -= 1
        steps[first] = moves[hyp_at, at - hyp_at - lowest]
        at, hyp_at = at - (steps[first] != INSERTION), hyp_at - (steps[first] != DELETION)
    return steps[first:]
