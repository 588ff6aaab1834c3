"""Fits the model that places words' edges by the sound around them (`lattice/edge_model.py`)."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Floats, Ints
from wordlattice.lattice.edge_model import (
    BY_LETTER,
    FEATURES,
    LETTERS,
    REACH,
    STEPS_PER_SECOND,
    EdgeWeights,
    Surroundings,
    edge_features,
    edge_scratch,
)

MOST_WORDS = 8000  # each takes 60 kB, and more gain little
_LETTER_RIDGE = 5.0
_ITERATIONS, _MEMORY = 200, 10


class EdgeSample(NamedTuple):
    """One edge of a recognised word, with where it truly lies."""

    features: Floats  # [feature, candidate]
    before: int  # letter
    after: int
    truth: float  # the candidate, which may lie between two or out of reach


def edge_samples(around: Surroundings, word: int, times: tuple[float, float]) -> list[EdgeSample]:
    """The samples for the start and the end of one word of a row, given their true times."""
    samples, following = [], word + 1 if word + 1 < len(around.start) else -1
    for side, (left, right) in enumerate(((word - 1, word), (word, following))):
        features, near = edge_scratch()
        first, before, after = edge_features(around, left, right, side, features, near)
        samples.append(EdgeSample(features, before, after, times[side] * STEPS_PER_SECOND - first))
    return samples


class _Likelihood:
    """The samples of one side, as arrays."""

    def __init__(self, samples: Sequence[EdgeSample]) -> None:
        self.features, before, after, self.truth = map(np.array, zip(*samples, strict=True))
        self.features -= self.features.mean(2, keepdims=True)
        self.letters: Ints = np.c_[before, len(LETTERS) + after]
        blurred = np.exp(-0.5 * (np.arange(2 * REACH) - self.truth.clip(0, 2 * REACH - 1)[:, None]) ** 2)
        self.targets = blurred / blurred.sum(1, keepdims=True)
        self.ridge = np.r_[np.ones(FEATURES), np.full(2 * len(LETTERS) * BY_LETTER, _LETTER_RIDGE)]

    def log_probs(self, weights: Doubles) -> Floats:
        """[sample, candidate]"""
        own = np.tile(weights[:FEATURES].astype(np.float32), (len(self.truth), 1))
        own[:, :BY_LETTER] += weights[FEATURES:].reshape(-1, BY_LETTER)[self.letters].sum(1)
        scores = (own[:, None] @ self.features)[:, 0]
        scores -= scores.max(1, keepdims=True)
        return scores - np.log(np.exp(scores).sum(1, keepdims=True))

    def loss(self, weights: Doubles) -> tuple[float, Doubles]:
        """The cross entropy with a ridge, and its gradient."""
        logs, by_letter = self.log_probs(weights), np.zeros((2 * len(LETTERS), BY_LETTER))
        slopes = (self.features @ (np.exp(logs) - self.targets).astype(np.float32)[:, :, None])[:, :, 0]
        np.add.at(by_letter, self.letters, slopes[:, None, :BY_LETTER])
        penalty = self.ridge * weights
        return penalty @ weights / 2 - (self.targets * logs).sum(), np.r_[slopes.sum(0), by_letter.ravel()] + penalty


def fit_edge_weights(samples: Sequence[EdgeSample]) -> tuple[EdgeWeights, float]:
    """The likeliest weights for one side, and the mean error in seconds of each half when fitted on the other."""
    halves = _Likelihood(samples[: len(samples) // 2]), _Likelihood(samples[len(samples) // 2 :])
    start, errors = np.zeros(len(halves[0].ridge)), []
    for fitted, held_out in (halves, halves[::-1]):
        medians = (np.exp(held_out.log_probs(_minimize(fitted.loss, start))).cumsum(1) < 0.5).sum(1)
        errors.append(np.abs(medians - held_out.truth).mean() / STEPS_PER_SECOND)
    return EdgeWeights.from_flat(_minimize(_Likelihood(samples).loss, start)), float(np.mean(errors))


def _minimize(loss: Callable[[Doubles], tuple[float, Doubles]], point: Doubles) -> Doubles:
    """Minimise a strictly convex function by L-BFGS, halving each step until it gains."""
    (value, gradient), history = loss(point), list[tuple[Doubles, Doubles]]()
    for _ in range(_ITERATIONS):
        step, shares = -gradient, []
        for moved, change in history[::-1]:
            shares.append(moved @ step / (moved @ change))
            step = step - shares[-1] * change
        step = step * (history[-1][0] @ history[-1][1] / np.square(history[-1][1]).sum() if history else 1e-4)
        for (moved, change), share in zip(history, shares[::-1], strict=True):
            step = step + (share - change @ step / (moved @ change)) * moved
        while (tried := loss(point + step))[0] >= value:
            if np.abs(step := step / 2).max() < 1e-7:
                return point
        history = [*history[1 - _MEMORY :], (step, tried[1] - gradient)]
        point, (value, gradient) = point + step, tried
    return point
