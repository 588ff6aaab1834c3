"""I-vectors, which tell a network about the speaker, as Kaldi's online extractor finds them for a whole utterance."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wordlattice.acoustic.hybrid.gmm import Gaussians, moments
from wordlattice.core.arrays import Doubles, Floats
from wordlattice.features.cmvn import Cmvn, statistics
from wordlattice.features.splice import Splice
from wordlattice.jit.compile import kernel

_BLOCK = 256  # frames
_ITERATIONS = 15  # of conjugate gradients. Kaldi stops there, and its networks are used to that


class IvectorStats(NamedTuple):
    """The statistics of a speaker's frames so far, as in Kaldi's `OnlineIvectorExtractorAdaptationState`."""

    cmvn: Doubles
    counts: Doubles  # [Gaussian] the frames that it was given, scaled
    sums: Doubles  # [Gaussian, value] their sum


class Subspace(NamedTuple):
    """How an i-vector moves the mean of each Gaussian."""

    linear: Floats  # [Gaussian and value, direction] the projections over the covariances
    quadratic: Floats  # [Gaussian] the upper triangle of the projection's square under the inverse covariance
    prior_offset: float  # the prior mean of the first direction

    @staticmethod
    def of(projections: Doubles, inverse_covariances: Doubles, prior_offset: float) -> "Subspace":
        """Precompute the terms that every i-vector needs from the extractor's matrices."""
        linear, size = inverse_covariances @ projections, projections.shape[2]
        rows, columns = np.triu_indices(size)
        quadratic = [(one.T @ other)[rows, columns] for one, other in zip(projections, linear, strict=True)]
        return Subspace(linear.reshape(-1, size).astype(np.float32), np.array(quadratic, np.float32), prior_offset)


@dataclass(frozen=True, slots=True, eq=False)
class IvectorExtractor:
    """Estimates an i-vector from features, as Kaldi's `OnlineIvectorFeature` does."""

    cmvn: Cmvn | None
    splice: Splice
    background: Gaussians
    subspace: Subspace
    gaussians_per_frame: int
    min_posterior: float
    posterior_scale: float
    max_count: float  # past so many scaled frames the prior grows along with the evidence; 0 for never
    remembered_frames: float
    sums_normalized: bool  # whether the evidence is summed after CMVN, as the Gaussians are always picked

    @property
    def size(self) -> int:
        """The i-vector's dimension."""
        return self.subspace.linear.shape[1]

    def unheard(self, width: int) -> IvectorStats:
        """The statistics of no frames, for features of this width."""
        gaussians = len(self.background)
        return IvectorStats(np.zeros((2, width + 1)), np.zeros(gaussians), np.zeros((gaussians, self.splice.width)))

    def __call__(self, features: Floats, earlier: IvectorStats | None) -> tuple[Floats, IvectorStats]:
        """The utterance's i-vector, and the evidence to carry on to the speaker's next one."""
        earlier = earlier or self.unheard(features.shape[1])
        normalized, counts, sums = self.normalized(features, earlier), earlier.counts, earlier.sums
        for first in range(0, len(features), _BLOCK):
            weights = np.ones((1, min(_BLOCK, len(features) - first)))
            more_counts, more_sums = self.chunk_stats(features, normalized, first, weights, _BLOCK, 1)
            counts, sums = counts + more_counts[0, 0], sums + more_sums[0, 0]
        heard = IvectorStats(earlier.cmvn + statistics(features), counts, sums)
        return self.solve(counts[None], sums[None])[0], self.faded(heard)

    def normalized(self, features: Floats, earlier: IvectorStats) -> Floats:
        """The features by which Gaussians are picked."""
        return self.cmvn(features, earlier.cmvn) if self.cmvn else features

    def chunk_stats(
        self, features: Floats, normalized: Floats, first: int, weights: Doubles, size: int, chunks: int
    ) -> tuple[Floats, Floats]:
        """The counts and sums of `IvectorStats` for each weighting, and each chunk of `size` frames from `first` on.

        `weights` is [weighting, frame].
        """
        end, shape = first + weights.shape[1], (len(weights), chunks, len(self.background))
        frames = self.splice(normalized, first, end)
        densities = moments(frames) @ self.background.T
        frames = frames if self.sums_normalized else self.splice(features, first, end)
        counts, sums = np.zeros(shape, np.float32), np.zeros((*shape, self.splice.width), np.float32)
        weights, most = self.posterior_scale * weights, self.gaussians_per_frame
        _assign(densities, densities.max(1), frames, weights, size, most, self.min_posterior, counts, sums)
        return counts, sums

    def faded(self, heard: IvectorStats) -> IvectorStats:
        """The evidence to carry on, scaled down to `remembered_frames`."""
        fading = min(1, self.remembered_frames * self.posterior_scale / max(heard.counts.sum(), 1e-9))
        cmvn = heard.cmvn * min(1, self.remembered_frames / heard.cmvn[0, -1])
        return IvectorStats(cmvn, fading * heard.counts, fading * heard.sums)

    def solve(self, counts: np.ndarray, sums: np.ndarray) -> Floats:
        """The i-vector for each row of counts and sums."""
        subspace, prior_mean = self.subspace, np.zeros(self.size)
        prior_mean[0] = subspace.prior_offset
        priors = np.maximum(1, counts.sum(1) / self.max_count) if self.max_count else np.ones(len(counts))
        linear = sums.astype(np.float32).reshape(len(sums), -1) @ subspace.linear + priors[:, None] * prior_mean
        upper = counts.astype(np.float32) @ subspace.quadratic
        found = list(map(_descend, upper, priors.tolist(), linear, np.tile(prior_mean, (len(counts), 1))))
        return (np.array(found) - prior_mean).astype(np.float32)


@kernel
def _assign(
    densities: Floats,
    peaks: Floats,
    frames: Floats,
    weights: Doubles,
    chunk: int,
    most: int,
    least: float,
    counts: Floats,
    sums: Floats,
) -> None:
    """Share each frame among its `most` likeliest Gaussians, less those with under `least` of their total.

    Adds to `counts` and `sums` for each row of `weights` and each `chunk` of frames.
    """
    picked, shares = np.empty(most + 1, np.int64), np.empty(most + 1)
    for frame in range(len(frames)):
        row, size, total = densities[frame], 0, 0.0
        cutoff = np.float32(peaks[frame] + np.log(least))
        for gaussian in range(len(row)):
            if row[gaussian] >= cutoff:
                at, share = size, np.exp(row[gaussian] - peaks[frame])
                while at > 0 and shares[at - 1] < share:
                    picked[at], shares[at], at = picked[at - 1], shares[at - 1], at - 1
                picked[at], shares[at], size = gaussian, share, min(size + 1, most)
        for at in range(size):
            total += shares[at]
        floor = least * total
        while size > 1 and shares[size - 1] < floor:
            size, total = size - 1, total - shares[size - 1]
        for way in range(len(weights)):
            for at in range(size):
                share, summed = weights[way, frame] * shares[at] / total, sums[way, frame // chunk, picked[at]]
                counts[way, frame // chunk, picked[at]] += share
                for column in range(frames.shape[1]):
                    summed[column] += share * frames[frame, column]


@kernel
def _descend(upper: Floats, prior: float, linear: Doubles, solution: Doubles) -> Doubles:
    """Conjugate gradients towards (A + prior I) x = linear, for the symmetric A with that upper triangle."""
    size = len(linear)
    residual, direction, image, norm = linear.copy(), solution.copy(), np.empty(size), 0.0
    for iteration in range(_ITERATIONS + 1):
        at, curvature, previous = 0, 0.0, norm
        for row in range(size):
            image[row] = prior * direction[row]
        for row in range(size):
            total = upper[at] * direction[row]
            for column in range(row + 1, size):
                total += upper[at + column - row] * direction[column]
                image[column] += upper[at + column - row] * direction[row]
            image[row], at = image[row] + total, at + size - row
            curvature += image[row] * direction[row]
        step, norm = norm / curvature if iteration else 1.0, 0.0  # the first pass only finds the residual
        for row in range(size):
            solution[row] += step * direction[row] if iteration else 0.0
            residual[row] -= step * image[row]
            norm += residual[row] ** 2
        if norm < 1e-30:
            break
        for row in range(size):
            direction[row] = residual[row] + (norm / previous * direction[row] if iteration else 0.0)
    return solution
