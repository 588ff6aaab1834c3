"""Fits a model's confidences to transcribed recordings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles
from wordlattice.core.errors import InvalidInput
from wordlattice.lattice.confidence import Calibration, fit_logistic, logistic, sentence_features
from wordlattice.lattice.nbest import sequence_posterior
from wordlattice.recognizer.records import Word
from wordlattice.recognizer.result import Result
from wordlattice.scoring.edit_distance import matches
from wordlattice.scoring.references import Comparison
from wordlattice.scoring.wer import Aligned
from wordlattice.text.normalize import plain_word

FEWEST_ERRORS = 20
_LEAST_FITTED = 1e-6  # a keyword index holds faint words too


class ConfidenceSamples(NamedTuple):
    """What one recording says about confidence."""

    features: Doubles  # [span]
    right: Doubles  # [span]
    on_best_path: Doubles  # [span]
    sentence: Doubles
    sentence_posterior: float
    sentence_right: bool


def matched_words(truth: list[str], words: Sequence[Word], comparison: Comparison) -> dict[int, list[int]]:
    """For each rightly recognised word, the places in the truth that it stands for: several, if it is like "$250"."""
    aligned = Aligned.of(truth, (comparison.tokens(word.word) for word in words), comparison)
    truth_of, places = {hyp: ref for ref, hyp in matches(aligned.steps)}, defaultdict(list)
    for token, (first, last) in enumerate(aligned.origins):
        for word in range(first, last + 1):
            places[word].append(truth_of.get(token, -1))
    return {word: refs for word, refs in places.items() if min(refs) >= 0}


def gather(result: Result, truth: list[str], comparison: Comparison) -> ConfidenceSamples:
    """Label each span of a result as right or wrong, and collect its features.

    A best-path word is right if it matches. Between two matches, each missed word makes its likeliest span right.
    """
    lattice, spans, words = result.lattice, result.spans, result.best.words
    arcs = result.best_arcs[lattice.word[result.best_arcs] > 0]
    on_path, right = np.zeros(len(spans.arc)), np.zeros(len(spans.arc))
    matched = matched_words(truth, words, comparison)
    pairs = [(ref, hyp) for hyp, refs in matched.items() for ref in refs]
    on_path[spans.span_of[arcs]] = 1
    right[spans.span_of[arcs[list(matched)]]] = 1
    names = np.array([plain_word(word) for word in lattice.words])[lattice.word[spans.arc]]
    middle = (lattice.start_frame[spans.arc] + lattice.end_frame[spans.arc]) / 2
    for (ref, hyp), (next_ref, next_hyp) in zip([(-1, -1), *pairs], [*pairs, (len(truth), -1)], strict=True):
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
        sentence_right=len(matched) == len(words) and len({ref for ref, _ in pairs}) == len(truth),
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
