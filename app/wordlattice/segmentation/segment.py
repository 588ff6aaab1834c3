"""`segment`: a frame classifier's scores and a transcript of labels in, a segment for each label out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wordlattice.core.arrays import Floats, Longs
from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.limits import Limits
from wordlattice.core.progress import report_progress
from wordlattice.core.text import quoted
from wordlattice.scores.read import as_matrix
from wordlattice.scores.validate import ScoresKind, log_scores
from wordlattice.segmentation.viterbi import Cut, best_cuts

Label = int | str
MAX_CANDIDATES = 10_000
MAX_LABELS = 1_500_000
"""In all candidates together."""
_DEFAULT_LIMITS = Limits()
_NUMBER = re.compile(r"[0-9]{1,9}")


@dataclass
class Segment:
    """Frames are half-open. `fraction` is the segment's share of all frames."""

    label: Label
    start_frame: int
    end_frame: int
    fraction: float


@dataclass
class Segmentation:
    """The optimum. `score` is a natural log, and 0 at best."""

    score: float
    segments: list[Segment]
    candidate: int  # which transcript won, from 0
    candidate_scores: list[float | None]  # None where no alignment exists

    def frame_labels(self) -> list[Label]:
        """The label of each frame."""
        labels: list[Label] = []
        for part in self.segments:
            labels += [part.label] * (part.end_frame - part.start_frame)
        return labels


def segment(
    scores: ArrayLike,
    transcript: Sequence[Label] | None = None,
    *,
    candidates: Sequence[Sequence[Label]] | None = None,
    mean_lengths: Sequence[float] | None = None,
    frame_sampling: int = 1,
    max_length: int | None = None,
    kind: ScoresKind | None = None,
    units: Sequence[str] = (),
    limits: Limits = _DEFAULT_LIMITS,
) -> Segmentation:
    """Cut frames x classes `scores` by the transcript, or by the best of the candidates; the first wins a tie.

    A label is a class number, or a name from `units`. Without `mean_lengths`, lengths are not scored.
    The scores are log-probabilities unless `kind` says otherwise.
    """
    return best_segmentation(
        labelled_scores(scores, transcript, candidates, kind, units, limits), mean_lengths, frame_sampling, max_length
    )


class LabelledScores(NamedTuple):
    """A checked matrix, with the transcripts to cut it by."""

    logs: Floats
    probabilities: bool
    transcripts: Sequence[Sequence[Label]]
    columns: list[Longs]  # of each transcript's labels
    classes: "Classes"


def labelled_scores(
    scores: ArrayLike,
    transcript: Sequence[Label] | None,
    candidates: Sequence[Sequence[Label]] | None,
    kind: ScoresKind | None,
    units: Sequence[str],
    limits: Limits,
) -> LabelledScores:
    """Check the scores and the labels: the first half of `segment`."""
    if (transcript is None) == (candidates is None):
        raise InvalidInput("give either `transcript` or `candidates`")
    transcripts: Any = [transcript] if candidates is None else candidates
    if len(transcripts) > MAX_CANDIDATES or sum(map(len, transcripts)) > MAX_LABELS:
        raise TooLarge(f"the limit is {MAX_CANDIDATES} candidates, with {MAX_LABELS} labels in all")
    if not len(transcripts) or not all(map(len, transcripts)):
        raise InvalidInput("a transcript is empty; it needs at least one label")
    matrix = as_matrix(scores, limits)
    logs = log_scores(matrix, len(units) or matrix.shape[1], kind or "log_probs")
    classes = Classes(units, logs.shape[1])
    columns = [classes.columns(labels) for labels in transcripts]
    return LabelledScores(logs, kind != "log_likelihoods", transcripts, columns, classes)


def best_segmentation(
    given: LabelledScores, mean_lengths: Sequence[float] | None, frame_sampling: int, max_length: int | None
) -> Segmentation:
    """Find the optimum: the second half of `segment`."""
    logs, probabilities, transcripts, columns, classes = given
    if frame_sampling < 1 or (max_length is not None and max_length < 1):
        raise InvalidInput("frame_sampling and max_length must be at least 1")
    report_progress(0)
    cuts = best_cuts(
        logs, columns, mean_lengths, probabilities=probabilities, step=frame_sampling, max_length=max_length
    )
    found = {number: cut for number, cut in enumerate(cuts) if isinstance(cut, Cut)}
    if not found:
        which = " for any candidate; for the first" if len(cuts) > 1 else ""
        raise InvalidInput(f"no alignment exists{which}: {cuts[0]}")
    winner, end, segments = max(found, key=lambda number: found[number].score), 0, []
    for label, column, length in zip(transcripts[winner], columns[winner].tolist(), found[winner].lengths, strict=True):
        end += length
        segments.append(Segment(label if label in classes.named else column, end - length, end, length / len(logs)))
    totals = [round(cut.score, 6) + 0.0 if isinstance(cut, Cut) else None for cut in cuts]
    return Segmentation(totals[winner] or 0.0, segments, winner, totals)


class Classes:
    """Finds labels' columns. A text is a unit's name if it can be, and otherwise a number."""

    def __init__(self, units: Sequence[str], count: int) -> None:
        self.named: dict[Label, int] = {name: column for column, name in reversed(list(enumerate(units)))}
        self._count = count

    def columns(self, labels: Sequence[Label]) -> Longs:
        """The score column of each label."""
        known = {label: self._column(label) for label in dict.fromkeys(labels)}
        return np.fromiter(map(known.__getitem__, labels), np.int64, len(labels))

    def _column(self, label: Label) -> int:
        if label in self.named:
            return self.named[label]
        if not (isinstance(label, Integral) or is_class_number(label)):
            known = f"nor among the {self._count} units" if self.named else "and names need `units` or a model"
            raise InvalidInput(f"the label {quoted(label)} is not a class number, {known}")
        if not 0 <= int(label) < self._count:
            raise InvalidInput(f"the label {quoted(label)} is not a class: they go from 0 to {self._count - 1}")
        return int(label)


def is_class_number(label: Label) -> bool:
    """Whether a label is a number, or text that is one."""
    return bool(_NUMBER.fullmatch(str(label)))
