"""Mixtures of Gaussians with diagonal covariances. A block of frames meets them all in a few matrix products."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from wordlattice.core.arrays import Doubles, Floats, Longs, offsets_of
from wordlattice.features.splice import Splice
from wordlattice.jit.compile import f32, kernel

Gaussians = Floats
"""A row for each: its log density, weighted, is the row's product with the `moments` of a frame."""
_BLOCK = 256  # frames
_GROUP = 384  # Gaussians whose densities for a block stay in the cache
_NEGLIGIBLE = f32(-50)  # below it, an exponential would soon be a slow, denormal number


def gaussians(weights: np.ndarray, means_over_variances: np.ndarray, inverse_variances: np.ndarray) -> Gaussians:
    """Turn the parameters of a Kaldi `DiagGmm` into rows that score a frame by one dot product."""
    linear, inverse = means_over_variances.astype(np.float64), inverse_variances.astype(np.float64)
    constant = np.log(np.maximum(weights, 1e-30)) + 0.5 * (np.log(inverse / (2 * np.pi)) - linear**2 / inverse).sum(1)
    return np.column_stack((linear, -0.5 * inverse, constant)).astype(np.float32)


def moments(frames: Floats) -> Floats:
    """Lay each frame's values, their squares and a 1 side by side."""
    return np.hstack((frames, frames * frames, np.ones((len(frames), 1), np.float32)))


class Mixtures:
    """A mixture for each score column."""

    def __init__(self, mixtures: Sequence[Gaussians]) -> None:
        self.columns, self.width = len(mixtures), mixtures[0].shape[1] // 2
        self._gaussians, self._first = np.vstack(mixtures), offsets_of(list(map(len, mixtures)))
        leaders = np.flatnonzero(np.diff(self._first[:-1] // _GROUP, prepend=-1))
        self._groups = list(pairwise([*leaders.tolist(), self.columns]))

    def log_likelihoods(self, frames: Floats) -> Floats:
        """Score frames under every mixture, as frames x pdfs."""
        terms, scores = np.ascontiguousarray(moments(frames).T), np.empty((len(frames), self.columns), np.float32)
        for begin, end in self._groups:
            first = self._first[begin : end + 1]
            densities = self._gaussians[first[0] : first[-1]] @ terms
            peaks = _lower_to_peaks(densities, first)
            sums = _sum_mixtures(np.exp(densities, out=densities), first)
            scores[:, begin:end] = (peaks + np.log(sums, out=sums)).T
        return scores

    def has_shape_of(self, other: "Mixtures") -> bool:
        """Whether each Gaussian has a counterpart in the other model."""
        return self.width == other.width and np.array_equal(self._first, other._first)

    def weighted_gaussians(self, frames: Floats, frame: Longs, pdf: Longs, weight: Doubles, of: "Mixtures") -> Doubles:
        """[frame] The rows `of` a model of the same shape, summed with their Gaussians' posteriors in this one.

        Each `weight` is that of a `pdf` at a `frame`.
        """
        return _weighted_gaussians(moments(frames), frame, pdf, weight, self._first, self._gaussians, of._gaussians)


@kernel
def _weighted_gaussians(
    terms: Floats, frame: Longs, pdf: Longs, weight: Doubles, first: Longs, pickers: Floats, rows: Floats
) -> Doubles:
    """Share each weight among its pdf's Gaussians, as Kaldi's `gmm-post-to-gpost` does, and add up their `rows`.

    `terms` are the frames' `moments`, `pickers` the Gaussians that score them, and `first` bounds the mixtures.
    """
    sums, shares = np.zeros(terms.shape), np.empty(len(pickers))
    for entry in range(len(frame)):
        low, high, at, peak, total = first[pdf[entry]], first[pdf[entry] + 1], frame[entry], -np.inf, 0.0
        for gaussian in range(low, high):
            density = 0.0
            for column in range(terms.shape[1]):
                density += pickers[gaussian, column] * terms[at, column]
            shares[gaussian], peak = density, max(peak, density)
        for gaussian in range(low, high):
            shares[gaussian] = np.exp(shares[gaussian] - peak)
            total += shares[gaussian]
        for gaussian in range(low, high):
            share = weight[entry] * shares[gaussian] / total
            for column in range(terms.shape[1]):
                sums[at, column] += share * rows[gaussian, column]
    return sums


@kernel
def _lower_to_peaks(densities: Floats, first: Longs) -> Floats:
    """The first half of a log-sum-exp over each mixture.

    `densities` is Gaussians x frames, and `first` bounds the mixtures.

    Subtract each mixture's greatest log density, frame by frame, and return those.
    """
    peaks = np.full((len(first) - 1, densities.shape[1]), -np.inf, np.float32)
    for mixture in range(len(peaks)):
        peak = peaks[mixture]
        for number in range(first[mixture] - first[0], first[mixture + 1] - first[0]):
            row = densities[number]
            for frame in range(len(row)):
                peak[frame] = row[frame] if row[frame] > peak[frame] else peak[frame]
        for number in range(first[mixture] - first[0], first[mixture + 1] - first[0]):
            row = densities[number]
            for frame in range(len(row)):
                below = row[frame] - peak[frame]
                row[frame] = below if below > _NEGLIGIBLE else _NEGLIGIBLE
    return peaks


@kernel
def _sum_mixtures(densities: Floats, first: Longs) -> Floats:
    """Add up the rows of each mixture: the second half of the log-sum-exp. Returns mixtures x frames."""
    sums = np.zeros((len(first) - 1, densities.shape[1]), np.float32)
    for mixture in range(len(sums)):
        total = sums[mixture]
        for number in range(first[mixture] - first[0], first[mixture + 1] - first[0]):
            row = densities[number]
            for frame in range(len(row)):
                total[frame] += row[frame]
    return sums


@dataclass(frozen=True, slots=True, eq=False)
class GmmScorer:
    """Scores features with a GMM for each pdf, after deltas or LDA."""

    splice: Splice
    mixtures: Mixtures

    def __call__(self, features: Floats, ivector: Floats | None) -> Iterator[Floats]:
        for first in range(0, len(features), _BLOCK):
            yield self.mixtures.log_likelihoods(self.splice(features, first, min(first + _BLOCK, len(features))))
