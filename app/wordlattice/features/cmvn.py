"""Cepstral mean and variance normalisation, as Kaldi does it: over a speaker's frames, or over a sliding window."""

from dataclasses import dataclass

import numpy as np

from wordlattice.core.arrays import Doubles, Floats
from wordlattice.jit.compile import kernel

_LEAST_VARIANCE = 1e-20


@kernel
def statistics(features: Floats) -> Doubles:
    """Accumulate CMVN statistics over frames x values, in the layout of Kaldi's `compute-cmvn-stats`.

    A row of sums and a row of sums of squares. One more column holds the count, in its first row.
    """
    sums = np.zeros((2, features.shape[1] + 1))
    for frame in features:
        for column, value in enumerate(frame):
            sums[0, column] += value
            sums[1, column] += np.float64(value) * value
    sums[0, -1] = len(features)
    return sums


@dataclass(frozen=True, slots=True, eq=False)
class Cmvn:
    """Normalises features as Kaldi's `apply-cmvn` does, or with a `prior` as its `OnlineCmvn`.

    With a `prior`, each frame is normalised by the `window` that ends with it. While that isn't full, the speaker's
    earlier frames and then the prior make up for some of what it lacks.
    """

    variances: bool = False
    prior: Doubles | None = None  # statistics of the training data
    window: int = 600
    speaker_frames: int = 600
    prior_frames: int = 200

    def __call__(self, features: Floats, speaker: Doubles | None) -> Floats:
        """`speaker` holds the statistics of all that speaker's frames; with a `prior`, of the earlier ones."""
        if self.prior is not None:
            earlier = np.zeros_like(self.prior) if speaker is None else speaker
            limits = np.array([self.speaker_frames, self.prior_frames], np.float64)
            return _slide(features, np.stack((earlier, self.prior)), limits, self.window, self.variances)
        sums = statistics(features) if speaker is None else speaker
        mean, square = sums[:, :-1] / sums[0, -1]
        centred = features - mean.astype(np.float32)
        if self.variances:
            centred /= np.sqrt(np.maximum(square - mean**2, _LEAST_VARIANCE)).astype(np.float32)
        return centred


@kernel
def _slide(features: Floats, fallbacks: Doubles, limits: Doubles, window: int, variances: bool) -> Floats:
    """Normalise each frame by the window that ends with it: Kaldi's `OnlineCmvn`.

    `fallbacks` holds the speaker's statistics and the prior's, and `limits` how many frames of each may fill the
    window.
    """
    width = features.shape[1]
    normalized, sums, shares = np.empty_like(features), np.zeros((2, width)), np.zeros(2)
    for frame in range(len(features)):
        count = float(min(frame + 1, window))
        for which in range(2):
            borrowed = min(window - count, limits[which], fallbacks[which, 0, width] if which == 0 else np.inf)
            shares[which] = borrowed / fallbacks[which, 0, width] if borrowed > 0 else 0.0
            count += borrowed
        for column in range(width):
            new = np.float64(features[frame, column])
            old = np.float64(features[frame - window, column]) if frame >= window else 0.0
            sums[0, column] += new - old
            sums[1, column] += new * new - old * old
            mean = (sums[0, column] + shares[0] * fallbacks[0, 0, column] + shares[1] * fallbacks[1, 0, column]) / count
            scale = 1.0
            if variances:
                square = sums[1, column] + shares[0] * fallbacks[0, 1, column] + shares[1] * fallbacks[1, 1, column]
                scale = max(square / count - mean * mean, _LEAST_VARIANCE) ** -0.5
            normalized[frame, column] = (new - mean) * scale
    return normalized
