"""Fits a model's word times to recordings whose words' true times are known."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wordlattice.calibration.fit import matched_words
from wordlattice.calibration.fit_edges import MOST_WORDS, EdgeSample, edge_samples, fit_edge_weights
from wordlattice.core.errors import InvalidInput
from wordlattice.lattice.edge_model import Surroundings, spellings
from wordlattice.lattice.word_times import Timing
from wordlattice.recognizer.result import Result
from wordlattice.scoring.references import Comparison

log = logging.getLogger(__name__)
FEWEST_TIMED_WORDS = 100
_LETTER_SHRINKAGE = 100.0
_PAUSES = (0.19, 0.27, 0.35, 0.43)  # seconds between words' frames, from which there may be a pause between the words
TimedWord = tuple[str, float, float]


class TimingSamples:
    """Collects the edges of rightly recognised words, and fits a `Timing` to them."""

    def __init__(self) -> None:
        self._edges: dict[float, list[Edge]] = {pause: [] for pause in _PAUSES}
        self._heard: list[list[EdgeSample]] = []  # [word, side]

    def add(self, result: Result, truth: Sequence[TimedWord], comparison: Comparison) -> None:
        """Take in one recording."""
        words = result.best.words
        matched = matched_words([word for word, _, _ in truth], words, comparison) if truth else {}
        pairs = [(hyp, (truth[refs[0]][1], truth[refs[-1]][2])) for hyp, refs in matched.items()]
        for pause, edges in self._edges.items():
            edges += _word_edges(result, pairs, pause)
        if result.levels and pairs and len(self._heard) < MOST_WORDS:
            frames = np.array([[word.start_frame for word in words], [word.end_frame for word in words]])
            start, end = np.minimum(frames * result.frame_shift, result.duration)
            around = Surroundings(start, end, spellings([word.word for word in words]), result.levels.table)
            self._heard += [edge_samples(around, hyp, times) for hyp, times in pairs[:MOST_WORDS]]

    def fit(self) -> Timing | None:
        """The timing of least error; None if there were no words. It uses the sound only if that does better."""
        if not self._edges[_PAUSES[0]]:
            return None
        timing, error = min((_fit_shifts(edges, pause) for pause, edges in self._edges.items()), key=lambda fit: fit[1])
        log.info("word times: mean error %.0f ms on these recordings", 1000 * error)
        if len(self._heard) < FEWEST_TIMED_WORDS:
            return timing
        (starts, ends), errors = zip(*map(fit_edge_weights, zip(*self._heard, strict=True)), strict=True)
        log.info("word times by the sound: mean error %.0f ms on recordings held out", 1000 * np.mean(errors))
        return replace(timing, starts=starts, ends=ends) if np.mean(errors) < error else timing


class Edge(NamedTuple):
    """One end of a recognised word, beside where it truly lies."""

    kind: str  # the field of `Timing` that applies
    error: float  # the true time less the frame's; at a joint, less the end of the earlier word
    gap: float
    first_letter: str
    last_letter: str


def _word_edges(result: Result, pairs: Sequence[tuple[int, tuple[float, float]]], pause: float) -> list[Edge]:
    """The edges of some words of the best path, each given by its place and its true times."""
    words, shift, edges = result.best.words, result.frame_shift, []
    for hyp, (start, end) in pairs:
        for left, time in ((hyp - 1, start), (hyp, end)):
            inside = left >= 0 and left + 1 < len(words)
            gap = (words[left + 1].start_frame - words[left].end_frame) * shift if inside else np.inf
            if gap < pause:
                letters = words[left + 1].word[0].lower(), words[left].word[-1].lower()
                edges.append(Edge("joint", time - words[left].end_frame * shift, gap, *letters))
            elif left < hyp:
                edges.append(
                    Edge("after_pause", time - words[hyp].start_frame * shift, 0, words[hyp].word[0].lower(), "")
                )
            else:
                edges.append(Edge("before_pause", time - words[hyp].end_frame * shift, 0, "", ""))
    return edges


def _fit_shifts(edges: Sequence[Edge], pause: float) -> tuple[Timing, float]:
    """The timing of least absolute error, by reweighted least squares, and that mean error in seconds."""
    if len(edges) < 2 * FEWEST_TIMED_WORDS:
        raise InvalidInput(
            f"fitting times needs {FEWEST_TIMED_WORDS} recognised words with times; got {len(edges) // 2}"
        )
    kind, error, gap, first, last = map(np.array, zip(*edges, strict=True))
    firsts, lasts = (
        [letter for letter, count in zip(*np.unique(column, return_counts=True), strict=True) if letter and count >= 5]
        for column in (first, last)
    )
    columns = [kind == "after_pause", kind == "before_pause", kind == "joint", gap]
    design = np.array([*columns, *(first == letter for letter in firsts), *(last == letter for letter in lasts)]).T
    ridge = np.diag([1e-3] * len(columns) + [_LETTER_SHRINKAGE] * (len(firsts) + len(lasts)))
    trust = np.ones(len(error))
    for _ in range(50):
        weights = np.linalg.solve((design.T * trust) @ design + ridge, (design.T * trust) @ error)
        trust = 1 / np.maximum(np.abs(error - design @ weights), 0.004)
    values = iter((weights.round(3) + 0.0).tolist())
    shifts = [next(values) for _ in columns]
    by_letter = [{str(letter): next(values) for letter in letters} for letters in (firsts, lasts)]
    timing = replace(Timing(*shifts, *by_letter), pause=pause)
    return timing, float(np.abs(error - design @ weights).mean())
