"""Runs wav2vec2 as three networks, so that the runtime sees few shapes.

It generates code for each new input length, which for the whole model takes a third as long as running it. So the two
convolutional parts, whose reach is local, run in pieces of one fixed size, and the transformer on a length rounded up.
"""

import math
import threading
from collections.abc import Callable
from pathlib import Path

import numpy as np

from wordlattice.acoustic.checkpoint import Checkpoint, CheckpointOutputs
from wordlattice.acoustic.runtime.openvino import Runnable
from wordlattice.core.arrays import Doubles, Floats, readonly
from wordlattice.core.errors import ModelError
from wordlattice.features.mel import standardized
from wordlattice.jit.compile import kernel

PIECE_FRAMES = 32
FEATURES, POSITIONS, ENCODER, FIRST_LAYER = "features.onnx", "positions.onnx", "encoder.onnx", "first-layer.npz"
_ROUNDED_TO = 16  # frames


def sample_rate(checkpoint: Checkpoint) -> int:
    """The rate of the audio that it takes."""
    return checkpoint.feature_settings.get("sampling_rate", 16000)


def _hop(checkpoint: Checkpoint) -> int:
    return math.prod(checkpoint.config.get("conv_stride", ()))


def wav2vec2_outputs(checkpoint: Checkpoint) -> CheckpointOutputs:
    """Read the units and the frame shift, and refuse the variants that can't be run."""
    config, settings, path = checkpoint.config, checkpoint.optional_settings, checkpoint.folder / "vocab.json"
    if config.get("add_adapter") or config.get("adapter_attn_dim"):
        reason = "wav2vec2 models with adapter layers can't be run; export the model to ONNX"
        raise ModelError(f"{checkpoint.folder / 'config.json'}: {reason}")
    vocabulary = settings(path.name) | settings("added_tokens.json")
    by_column = {column: name for name, column in vocabulary.items() if isinstance(column, int)}
    names = tuple(by_column.get(column, f"<unused{column}>") for column in range(config.get("vocab_size", 0)))
    if not 0 <= (blank := config.get("pad_token_id", 0)) < min(len(names), len(by_column)):
        raise ModelError(f"{path}: it doesn't name the model's units and its blank")
    separator = settings("tokenizer_config.json").get("word_delimiter_token", "|")
    separator = separator.get("content") if isinstance(separator, dict) else separator
    frame_shift = _hop(checkpoint) / sample_rate(checkpoint)
    return CheckpointOutputs(path, names, names[blank], separator if separator in names else None, frame_shift)


class Wav2Vec2:
    """From samples to logits, with the files that `export` wrote."""

    def __init__(self, checkpoint: Checkpoint, folder: Path, load: Callable[[Path], Runnable]) -> None:
        self._features, self._positions, self._encoder = (
            load(folder / name) for name in (FEATURES, POSITIONS, ENCODER)
        )
        self._first_layer = dict(np.load(folder / FIRST_LAYER)) if (folder / FIRST_LAYER).exists() else None
        self._hop, self._lock = _hop(checkpoint), threading.Lock()
        self._normalize = checkpoint.feature_settings.get("do_normalize", True)

    def __call__(self, samples: Floats) -> Floats:
        samples = standardized(samples) if self._normalize else samples
        piece_samples, piece_frames = (int(n.inputs[0].shape[1] or 0) for n in (self._features, self._positions))
        frames = (len(samples) - piece_samples) // self._hop + PIECE_FRAMES
        starts, normalization = range(0, frames, PIECE_FRAMES), self._group_normalization(samples)
        samples, reach = np.pad(samples, (0, piece_samples))[None], piece_frames - PIECE_FRAMES + 1
        padding = -frames % _ROUNDED_TO
        with self._lock:  # each network uses every core, so requests take turns at all three
            pieces = (samples[:, at * self._hop :][:, :piece_samples] for at in starts)
            features = np.hstack([self._features.run([piece, *normalization]) for piece in pieces])[:, :frames]
            padded = np.pad(features, ((0, 0), (reach // 2, piece_frames), (0, 0)))
            hidden = np.hstack([self._positions.run([padded[:, at : at + piece_frames]]) for at in starts])
            hidden[:, :frames] += features
            mask = np.repeat(np.array([0, -1e9], np.float32), [frames, padding]).reshape(1, 1, 1, -1)
            return self._encoder.run([hidden[:, : frames + padding], mask])[0, :frames]

    def _group_normalization(self, samples: Floats) -> list[Floats]:
        """The scale and shift that normalise each channel of the first layer over the whole input.

        The layer is linear, so its outputs' means and variances follow from those of the windows that it reads.
        """
        if self._first_layer is None:
            return []
        filters, stride, gain, bias = (self._first_layer[name] for name in ("filters", "stride", "gain", "bias"))
        mean, covariance = _window_moments(readonly(samples, np.float32), filters.shape[1], int(stride))
        variance = np.einsum("ci,ij,cj->c", filters, covariance, filters)
        scale = gain / np.sqrt(np.maximum(variance, 0) + 1e-5)
        shift = bias - scale * np.einsum("ci,i", filters, mean)
        return [values.astype(np.float32).reshape(1, 1, -1) for values in (scale, shift)]


@kernel
def _window_moments(samples: Floats, width: int, stride: int) -> tuple[Doubles, Doubles]:
    """The mean and covariance of all windows of `width` samples that start `stride` apart."""
    count = (len(samples) - width) // stride + 1
    mean, covariance = np.zeros(width), np.zeros((width, width))
    for one in range(width):
        for other in range(one + 1):
            total, product = 0.0, 0.0
            for window in range(count):
                total += samples[window * stride + one]
                product += np.float64(samples[window * stride + one]) * samples[window * stride + other]
            mean[one] = total / count
            covariance[one, other] = covariance[other, one] = product / count - mean[one] * mean[other]
    return mean, covariance
