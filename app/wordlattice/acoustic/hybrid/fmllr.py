"""fMLLR: the affine transform of a speaker's features under which a GMM system finds them likeliest (Gales, 1998)."""

from typing import NamedTuple

import numpy as np

from wordlattice.acoustic.hybrid.gmm import Mixtures
from wordlattice.core.arrays import Doubles, Floats, Longs

MIN_COUNT = 500.0
"""With fewer frames than this, Kaldi leaves the features as they are."""
_ITERATIONS = 40
_LARGEST = 1e4  # no real speaker needs a larger number in a transform


class PdfPosteriors(NamedTuple):
    """How likely each pdf is at each frame, sorted by frame."""

    frame: Longs
    pdf: Longs
    weight: Doubles


class FmllrStats(NamedTuple):
    """The statistics of Kaldi's `FmllrDiagGmmAccs`, over frames that have a 1 appended."""

    frames: Doubles  # one number: their weighted count
    linear: Doubles  # [output, input] K
    quadratic: Doubles  # [output, input, input] G

    @staticmethod
    def empty(width: int) -> "FmllrStats":
        """The statistics of no frames."""
        return FmllrStats(np.zeros(1), np.zeros((width, width + 1)), np.zeros((width, width + 1, width + 1)))

    @staticmethod
    def of(frames: Floats, seen: Floats, posteriors: PdfPosteriors, picker: Mixtures, target: Mixtures) -> "FmllrStats":
        """Accumulate statistics of `frames` under the `target` model.

        A pdf's weight is shared among its Gaussians as the `picker` model has it for the same frames as `seen`.
        """
        width, pulls = frames.shape[1], picker.weighted_gaussians(seen, *posteriors, target)
        extended: Doubles = np.hstack((frames.astype(np.float64), np.ones((len(frames), 1))))
        quadratic = np.array([(extended.T * (-2 * column)) @ extended for column in pulls[:, width:-1].T])
        return FmllrStats(posteriors.weight.sum(keepdims=True), pulls[:, :width].T @ extended, quadratic)

    def plus(self, other: "FmllrStats") -> "FmllrStats":
        """The statistics of both sets of frames."""
        return FmllrStats(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    def shifted(self, offset: Floats) -> "FmllrStats":
        """What they would be if `offset` had been added to every frame."""
        move = np.eye(len(offset) + 1)
        move[:-1, -1] = offset
        return FmllrStats(self.frames, self.linear @ move.T, move @ self.quadratic @ move.T)

    def transform(self, start: Doubles | None = None) -> Doubles:
        """The likeliest transform, [output, input and 1], by row updates, as Kaldi's `ComputeFmllrMatrixDiagGmmFull`.

        They begin from `start` or the identity, which is returned if the frames are too few or too alike.
        """
        start = np.eye(*self.linear.shape) if start is None else start
        if self.frames[0] < MIN_COUNT:
            return start
        try:
            with np.errstate(all="ignore"):
                found = self._update_rows(start.copy())
        except np.linalg.LinAlgError:
            return start
        return found if np.abs(found).max() <= _LARGEST else start

    def _update_rows(self, transform: Doubles) -> Doubles:
        count, inverses = float(self.frames[0]), np.linalg.inv(self.quadratic)
        optima = np.einsum("rij,rj->ri", inverses, self.linear)  # each row's best, but for the determinant
        for _ in range(_ITERATIONS):
            inverse = np.linalg.inv(transform[:, :-1])
            for row, (spread, optimum) in enumerate(zip(inverses, optima, strict=True)):
                cofactors = inverse[:, row]
                direction = spread[:, :-1] @ cofactors
                square, cross = direction[:-1] @ cofactors, optimum[:-1] @ cofactors
                step = (np.copysign(np.sqrt(cross * cross + 4 * square * count), cross) - cross) / (2 * square)
                change = step * direction + optimum - transform[row]
                transform[row] += change
                through = change[:-1] @ inverse  # Sherman and Morrison's update of the inverse
                inverse = inverse - np.outer(cofactors, through / (1 + through[row]))
        return transform
