"""Checks a score matrix against what its sender says it is, and turns it into log scores."""

from typing import Literal

import numpy as np

from wordlattice.core.arrays import Flags, Floats, readonly
from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.limits import Limits

ScoresKind = Literal["log_probs", "log_likelihoods", "probs", "logits"]
_ROUNDING = 1e-2  # by which a stored probability may pass 1, or its log 0
_LARGEST = 1e9  # a log score below minus this is taken as impossible


def unbatched(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shape without a batch axis of size 1, before or after the frames."""
    if len(shape) == 3 and 1 in shape[:2]:
        return shape[1:] if shape[0] == 1 else shape[::2]
    return shape


def check_shape(shape: tuple[int, ...], limits: Limits) -> None:
    """Refuse a shape that is no matrix, or too large. It is called before reading, where a file states the shape."""
    if len(shape) != 2:
        raise InvalidInput(f"scores must be a frames x units matrix, but the shape is {shape}")
    if min(shape) <= 0:
        raise InvalidInput(f"the score matrix is empty: its shape is {shape}")
    if shape[0] > limits.max_frames or shape[0] * shape[1] > limits.max_matrix_cells:
        raise TooLarge(
            f"a {shape[0]} x {shape[1]} matrix is past the limit of {limits.max_frames} frames "
            f"and {limits.max_matrix_cells} cells; send it in parts"
        )


def log_scores(matrix: np.ndarray, columns: int, kind: ScoresKind, *, kind_was_stated: bool = True) -> Floats:
    """Natural-log scores, frames x `columns`, in which minus infinity means impossible."""
    frames, width = matrix.shape
    if width != columns:
        remedy = "; it looks transposed" if frames == columns else ""
        raise InvalidInput(f"scores must be frames x {columns} units, but the shape is {frames} x {width}{remedy}")
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        scores = np.asarray(matrix, np.float32)
        low, high = scores.min(), scores.max()
        if not high <= _LARGEST:
            _refuse(~(scores <= _LARGEST), matrix, f"scores can't be NaN, +inf or above {_LARGEST:g}")
        if kind == "probs":
            if low < 0 or high > 1 + _ROUNDING:
                reason = "probabilities lie in 0..1; set scores_kind to log_probs or logits if that is what they are"
                _refuse((scores < 0) | (scores > 1 + _ROUNDING), matrix, reason)
            scores = np.log(matrix, dtype=np.result_type(matrix, np.float32)).astype(np.float32, copy=False)
            low = scores.min()
    if kind == "log_probs" and high > _ROUNDING:
        reason = f"log-probabilities can't be positive; set scores_kind to {'probs' if low >= 0 else 'logits'} if so"
        _refuse(scores > _ROUNDING, matrix, reason)
    if not kind_was_stated and low >= 0 and np.allclose(scores.sum(1), 1, atol=_ROUNDING):
        raise InvalidInput(
            f"every row sums to 1, but the model takes {kind}; set scores_kind=probs, or {kind} to insist"
        )
    if low < -_LARGEST:
        scores = np.where(scores < -_LARGEST, np.float32(-np.inf), scores)
        impossible = np.isneginf(scores).all(1)
        if impossible.any():
            raise InvalidInput(f"frame {impossible.argmax()} gives every unit a probability of 0")
    if kind == "logits":
        scores = scores - scores.max(1, keepdims=True)
        scores -= np.log(np.exp(scores).sum(1, keepdims=True))
    return readonly(scores)


def _refuse(wrong: Flags, matrix: np.ndarray, reason: str) -> None:
    frame, column = divmod(int(wrong.argmax()), wrong.shape[1])
    raise InvalidInput(f"frame {frame}, column {column} is {matrix[frame, column]:.6g}, but {reason}")
