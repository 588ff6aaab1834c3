"""Calibrated confidence: the chance that a word, or a whole hypothesis, is right.

A lattice posterior is overconfident, and blind to words that the lattice lacks. So it is softened by a temperature
and combined, in a logistic model, with how unsure the observation model was under the word and around it.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from wordlattice.core.arrays import Doubles, Floats, Ints, readonly
from wordlattice.core.lazy import lazy
from wordlattice.jit.compile import f32, kernel
from wordlattice.lattice.lattice import Lattice, Scales

TEMPERATURE = 2.0
EVIDENCE, WORD_WEIGHTS = 4, 8
LETTERS = 3  # a column of the evidence
_MARGIN_SECONDS, _SURROUNDINGS_SECONDS = 0.05, 0.5
_NEGLIGIBLE = 9.0  # a unit this far below its frame's best is left out of the entropy


@dataclass(frozen=True, slots=True)
class Calibration:
    """Logistic weights for the columns of `word_features` and `sentence_features`."""

    word: tuple[float, float, float, float, float, float, float, float]
    sentence: tuple[float, float, float]


class FrameEntropy:
    """Running sums over frames of the scores' entropy, and of the probability that a frame isn't blank."""

    def __init__(self, blank: int | None) -> None:
        self._blank = -1 if blank is None else blank
        self._blocks = [np.zeros((1, 2))]

    def add(self, scores: Floats) -> None:
        """Take in the next block of scores."""
        self._blocks.append(_running_entropy(readonly(scores), self._blank, self._blocks[-1][-1]))

    def add_measured(self, frames: Doubles) -> None:
        """Take in frames x (entropy, spoken), from a decoder that measured them itself."""
        self._blocks.append(self._blocks[-1][-1] + frames.cumsum(0))

    @lazy
    def sums(self) -> Doubles:
        """[frames read, (entropy, spoken)] For use once every frame was added."""
        return np.concatenate(self._blocks)


@kernel
def _running_entropy(scores: Floats, blank: int, so_far: Doubles) -> Doubles:
    """Continue the running sums `so_far` over each row of `scores`. Returns frames x (entropy, spoken)."""
    sums, entropy, spoken = np.empty((len(scores), 2)), so_far[0], so_far[1]
    for frame in range(len(scores)):
        top, total, weighted, blank_weight = scores[frame, 0], 0.0, 0.0, 0.0
        for score in scores[frame]:
            top = max(top, score)
        for column, score in enumerate(scores[frame]):
            if score > top - f32(_NEGLIGIBLE):
                weight = np.exp(score - top)
                total, weighted = total + weight, weighted + weight * (score - top)
                blank_weight += weight * (column == blank)
        entropy, spoken = entropy + np.log(total) - weighted / total, spoken + 1 - blank_weight / total
        sums[frame, 0], sums[frame, 1] = entropy, spoken
    return sums


def tempered(lattice: Lattice) -> Lattice:
    """The same arcs with every cost divided by the temperature."""
    scales = Scales(*(scale / TEMPERATURE for scale in lattice.scales))
    return replace(lattice, scales=scales, log_mass=lattice.log_mass / TEMPERATURE)


def word_evidence(
    posterior: Doubles, start: Ints, end: Ints, letters: Ints, frame_entropy: FrameEntropy, frame_shift: float
) -> Doubles:
    """A row for each word span: its tempered posterior, the entropy under it and around it, and `letters`.

    Those are the length of a listed word, and 0 for one that was spelled out.
    """
    margin, surroundings = (round(seconds / frame_shift) for seconds in (_MARGIN_SECONDS, _SURROUNDINGS_SECONDS))
    return _word_evidence(posterior, start, end, letters, frame_entropy.sums, margin, surroundings)


@kernel
def _word_evidence(
    posterior: Doubles, start: Ints, end: Ints, letters: Ints, sums: Doubles, margin: int, surroundings: int
) -> Doubles:
    """Fill the rows of `word_evidence`, from the running `sums` of `FrameEntropy`."""
    evidence, frames = np.empty((len(posterior), EVIDENCE)), len(sums) - 1
    for span, prob in enumerate(posterior):
        under = sums[min(end[span] + margin, frames), 0] - sums[max(start[span] - margin, 0), 0]
        first, last = max(start[span] - surroundings, 0), min(end[span] + surroundings, frames)
        around = (sums[last, 0] - sums[first, 0]) / (sums[last, 1] - sums[first, 1] + 1)
        evidence[span, 0], evidence[span, 1], evidence[span, 2], evidence[span, 3] = (
            prob,
            under,
            around,
            letters[span],
        )
    return evidence


@kernel
def word_features(evidence: Doubles) -> Doubles:
    """Turn each span's evidence into the features that a calibration weighs."""
    features = np.empty((len(evidence), WORD_WEIGHTS))
    for span in range(len(evidence)):
        prob, under, around, letters = evidence[span, 0], evidence[span, 1], evidence[span, 2], evidence[span, 3]
        features[span, 0], features[span, 1], features[span, 2] = 1, np.log(prob + 1e-6), np.log(1.001 - prob)
        # Clear speech vouches for the likely word, and not for its rivals.
        features[span, 3], features[span, 4] = prob * np.log(under + 0.02), prob * np.log(around + 0.003)
        # A long word seldom turns up by accident, and a spelling often does.
        features[span, 5], features[span, 6] = prob, (1 - prob) * np.log(max(letters, 1))
        features[span, 7] = (1 - prob) * (letters == 0)
    return features


def sentence_features(frame_entropy: FrameEntropy) -> Doubles:
    """What tells whether the lattice holds the truth at all. That chance scales each hypothesis's posterior."""
    entropy, spoken = frame_entropy.sums[-1].tolist()
    return np.array([1, math.log(entropy + 0.1), math.log(spoken + 1)])


def logistic(features: Doubles, weights: tuple[float, ...] | Doubles) -> Doubles:
    """The logistic function of each row's weighted sum."""
    return 0.5 + 0.5 * np.tanh(0.5 * features.dot(weights))


def fit_logistic(features: Doubles, right: Doubles, ceiling: Doubles | float = 1.0) -> tuple[float, ...]:
    """The weights under which `ceiling * logistic(features)` best predicts `right`, by Fisher scoring.

    A slight ridge keeps them finite when the data holds few errors.
    """
    weights, ridge = np.zeros(features.shape[1]), 0.1
    for _ in range(200):
        share = logistic(features, weights)
        prob = np.clip(ceiling * share, 1e-9, 1 - 1e-9)
        slope = prob * (1 - share)
        gradient = features.T @ ((right - prob) * slope / (prob * (1 - prob))) - ridge * weights
        information = (features.T * slope**2 / (prob * (1 - prob))) @ features + ridge * np.eye(len(weights))
        step = np.linalg.solve(information, gradient)
        weights += step / max(1, np.abs(step).max())
    return tuple(weights.round(4).tolist())
