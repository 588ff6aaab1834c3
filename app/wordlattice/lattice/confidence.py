"""Calibrated confidence: the chance that a word, or a whole hypothesis, is right.

A lattice posterior is overconfident, and blind to words that the lattice lacks. So it is softened by a temperature
and combined, in a logistic model, with how unsure the observation model was under the word and around it.
"""

from dataclasses import dataclass, replace

import numpy as np

from wordlattice.core.arrays import Doubles, Floats, Ints
from wordlattice.lattice.lattice import Lattice, Scales

TEMPERATURE = 2.0
_MARGIN_SECONDS, _SURROUNDINGS_SECONDS = 0.05, 0.5


@dataclass(frozen=True, slots=True)
class Calibration:
    """Logistic weights for the columns of `word_features` and `sentence_features`."""

    word: tuple[float, float, float, float, float, float]
    sentence: tuple[float, float, float]


class Doubt:
    """Running sums over frames of the scores' entropy, and of the probability that a frame isn't blank."""

    def __init__(self, blank: int | None) -> None:
        self._blank = blank
        self._blocks = [np.zeros((2, 1))]

    def add(self, scores: Floats) -> None:
        shifted = np.maximum(scores - scores.max(1, keepdims=True), -60)
        weights = np.exp(shifted)
        total = np.einsum("ij->i", weights)
        entropy = np.log(total) - np.einsum("ij,ij->i", weights, shifted) / total
        spoken = np.ones(len(scores)) if self._blank is None else 1 - weights[:, self._blank] / total
        self._blocks.append(self._blocks[-1][:, -1:] + np.cumsum((entropy, spoken), 1, np.float64))

    def between(self, start: Ints, end: Ints) -> Doubles:
        """The entropy and the spoken frames in each range, which may reach outside the input."""
        self._blocks = [sums := np.concatenate(self._blocks, 1)]
        return sums.take(end, 1, mode="clip") - sums.take(start, 1, mode="clip")


def tempered(lattice: Lattice) -> Lattice:
    """The same arcs with every cost divided by the temperature."""
    scales = Scales(*(scale / TEMPERATURE for scale in lattice.scales))
    return replace(lattice, scales=scales, log_mass=lattice.log_mass / TEMPERATURE)


def word_features(posterior: Doubles, start: Ints, end: Ints, doubt: Doubt, frame_shift: float) -> Doubles:
    """A row for each word span, given its tempered posterior and its frames."""
    margin, surroundings = (round(seconds / frame_shift) for seconds in (_MARGIN_SECONDS, _SURROUNDINGS_SECONDS))
    under, _ = doubt.between(start - margin, end + margin)
    around, spoken = doubt.between(start - surroundings, end + surroundings)
    features = np.ones((6, len(posterior)))
    features[1:5] = np.log((posterior + 1e-6, 1.001 - posterior, under + 0.02, around / (spoken + 1) + 0.003))
    features[3:] *= posterior  # clear speech vouches for the likely word, and not for its rivals
    return features.T


def sentence_features(doubt: Doubt, frames: int) -> Doubles:
    """What tells whether the lattice holds the truth at all. That chance scales each hypothesis's tempered posterior."""
    entropy, spoken = doubt.between(np.array([0]), np.array([frames]))[:, 0]
    return np.array([1, np.log(entropy + 0.1), np.log(spoken + 1)])


def logistic(features: Doubles, weights: tuple[float, ...] | Doubles) -> Doubles:
    return 0.5 + 0.5 * np.tanh(0.5 * np.einsum("...j,j", features, weights))


def fit_logistic(features: Doubles, right: Doubles, ceiling: Doubles | float = 1.0) -> tuple[float, ...]:
    """The weights under which `ceiling * logistic(features)` best predicts `right`, by Fisher scoring.

    A slight ridge keeps them finite when the data holds few errors.
    """
    weights, ridge = np.zeros(features.shape[1]), 0.1
    for _ in range(200):
        share = logistic(features, weights)
        chance = np.clip(ceiling * share, 1e-9, 1 - 1e-9)
        slope = chance * (1 - share)
        gradient = features.T @ ((right - chance) * slope / (chance * (1 - chance))) - ridge * weights
        information = (features.T * slope**2 / (chance * (1 - chance))) @ features + ridge * np.eye(len(weights))
        step = np.linalg.solve(information, gradient)
        weights += step / max(1, np.abs(step).max())
    return tuple(weights.round(4).tolist())
