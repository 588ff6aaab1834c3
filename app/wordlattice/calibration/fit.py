"""Fits a model's confidences, and its word times, to transcribed recordings."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles
from wordlattice.core.errors import InvalidInput
from wordlattice.lattice.confidence import Calibration, fit_logistic, logistic, sentence_features
from wordlattice.lattice.nbest import sequence_posterior
from wordlattice.lattice.word_times import Timing
from wordlattice.recognizer.records import Word
from wordlattice.recognizer.result import Result
from wordlattice.scoring.edit_distance import align, matches
from wordlattice.text.normalize import plain_word

FEWEST_ERRORS, FEWEST_TIMED_WORDS = 20, 100
_LETTER_SHRINKAGE = 100.0
_LEAST_FITTED = 1e-6  # a keyword index holds faint words too
TimedWord = tuple[str, float, float]


class ConfidenceSamples(NamedTuple):
    """What one recording says about confidence."""

    features: Doubles  # [span]
    right: Doubles  # [span]
    on_best_path: Doubles  # [span]
    sentence: Doubles
    sentence_posterior: float
    sentence_right: bool


def _matches(truth: Sequence[str], words: Sequence[Word]) -> list[tuple[int, int]]:
    return matches(align(truth, [plain_word(word.word) for word in words]))


def gather(result: Result, truth: Sequence[str]) -> ConfidenceSamples:
    """Label each span of a result as right or wrong, and collect its features.

    A best-path word is right if it matches. Between two matches, each missed word makes its likeliest span right.
    """
    lattice, spans, words = result.lattice, result.spans, result.best.words
    arcs = result.best_arcs[lattice.word[result.best_arcs] > 0]
    on_path, right = np.zeros(len(spans.arc)), np.zeros(len(spans.arc))
    matches = _matches(truth, words)
    on_path[spans.span_of[arcs]] = 1
    right[spans.span_of[arcs[[hyp for _, hyp in matches]]]] = 1
    names = np.array([plain_word(word) for word in lattice.words])[lattice.word[spans.arc]]
    middle = (lattice.start_frame[spans.arc] + lattice.end_frame[spans.arc]) / 2
    for (ref, hyp), (next_ref, next_hyp) in zip([(-1, -1), *matches], [*matches, (len(truth), -1)], strict=True):
        start = words[hyp].end_frame if hyp >= 0 else 0
        end = words[next_hyp].start_frame if next_hyp >= 0 else result.frames
        for missed in truth[ref + 1 : next_ref]:
            weight = spans.posterior * ((names == missed) & (middle >= start) & (middle <= end) & (on_path == 0))
            if weight.any():
                right[weight.argmax()] = 1
    listed = (spans.posterior >= _LEAST_FITTED) | (on_path > 0)
    assert result.frame_entropy is not None
    return ConfidenceSamples(
        features=result.span_features(spans)[listed],
        right=right[listed],
        on_best_path=on_path[listed],
        sentence=sentence_features(result.frame_entropy),
        sentence_posterior=sequence_posterior(result.tempered, lattice.word[arcs]),
        sentence_right=len(matches) == len(truth) == len(words),
    )


def fit_confidence(evidence: Iterable[ConfidenceSamples]) -> tuple[Calibration, float]:
    """Fit the logistic models of word and sentence confidence.

    The calibration, and its normalised cross entropy on these recordings' best-path words.
    """
    features, right, on_path, sentences, ceilings, sentences_right = zip(*evidence, strict=True)
    rows, labels, best = np.concatenate(features), np.concatenate(right), np.concatenate(on_path) > 0
    errors, hits = int((1 - labels[best]).sum()), int(labels[best].sum())
    if min(errors, hits) < FEWEST_ERRORS:
        raise InvalidInput(
            f"calibration needs {FEWEST_ERRORS} wrong words and as many right ones; got {errors} and {hits}"
        )
    word = fit_logistic(rows, labels)
    sentence = fit_logistic(np.array(sentences), np.array(sentences_right, float), np.array(ceilings))

    def entropy(prob: Doubles) -> float:
        return -np.log(np.clip(np.where(labels[best], prob, 1 - prob), 1e-4, 1)).mean()

    gain = 1 - entropy(logistic(rows[best], word)) / entropy(labels[best].mean())
    return Calibration(word, sentence), gain  # type: ignore[arg-type]


class Edge(NamedTuple):
    """One end of a recognised word, beside where it truly lies."""

    kind: str  # the field of `Timing` that applies
    error: float  # the true time less the frame's; at a joint, less the end of the earlier word
    gap: float
    first_letter: str
    last_letter: str


def word_edges(result: Result, truth: Sequence[TimedWord], pause: float) -> list[Edge]:
    """Pair the edges of the words that were recognised rightly with their true times."""
    words, shift, edges = result.best.words, result.frame_shift, []
    for ref, hyp in _matches([word for word, _, _ in truth], words):
        for left, time in ((hyp - 1, truth[ref][1]), (hyp, truth[ref][2])):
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


def fit_timing(edges: Sequence[Edge], pause: float) -> tuple[Timing, float]:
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
