"""Adds up the errors of many recordings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from typing_extensions import TypedDict

from wordlattice.scoring.wer import Aligned, Errors, error_rate


@dataclass
class SweepPoint:
    """The errors under one acoustic scale and word penalty."""

    acoustic_scale: float
    word_penalty: float
    errors: int
    wer: float


class ErrorCounts(TypedDict):
    """Rates are fractions of the reference, and can exceed 1."""

    wer: float
    errors: int
    reference_words: int
    substitutions: int
    deletions: int
    insertions: int


Sweep = dict[tuple[float, float], int]


def error_counts(errors: Errors) -> ErrorCounts:
    """Put errors in the form of a reply."""
    return ErrorCounts(
        wer=errors.rate,
        errors=errors.total,
        reference_words=errors.words,
        substitutions=errors.substitutions,
        deletions=errors.deletions,
        insertions=errors.insertions,
    )


def sweep_points(sweep: Sweep, words: int) -> list[SweepPoint]:
    """Put a sweep in the form of a reply."""
    return [SweepPoint(*point, errors, error_rate(errors, words)) for point, errors in sweep.items()]


class ScoredRecording(NamedTuple):
    """What is kept of one recording, once its lattice is gone."""

    best: Aligned
    oracle: Aligned | None = None
    sweep: Sweep | None = None
    reply: Mapping[str, Any] | None = None


class Summary(ErrorCounts):
    """The errors of a whole set."""

    utterances: int
    wrong_utterances: int
    unscored: int  # references that had no input, or whose input failed
    oracle: ErrorCounts | None  # None if the hypotheses were only text
    sweep: list[SweepPoint]


class Totals:
    """Adds up the errors of recordings as they are scored."""

    def __init__(self) -> None:
        self._best, self._oracle = list[Errors](), list[Errors]()
        self._sweep: Sweep | None = None

    def add(self, scored: ScoredRecording) -> None:
        """Count one recording. A point of the sweep counts only if every recording has it."""
        self._best.append(scored.best.errors)
        self._oracle += [scored.oracle.errors] if scored.oracle else []
        sweep, sums = scored.sweep or {}, self._sweep
        self._sweep = sweep if sums is None else {point: sums[point] + sweep[point] for point in sums if point in sweep}

    def summary(self, references: int) -> Summary:
        """The sums so far, for a set with so many references."""
        best, count = _sum(self._best), len(self._best)
        return Summary(
            **error_counts(best),
            utterances=count,
            wrong_utterances=sum(errors.total > 0 for errors in self._best),
            unscored=references - count,
            oracle=error_counts(_sum(self._oracle)) if self._oracle else None,
            sweep=sweep_points(self._sweep or {}, best.words),
        )


def _sum(errors: list[Errors]) -> Errors:
    return Errors(*map(sum, zip(*errors, strict=True)))
