"""Reads a FastConformer checkpoint a tensor at a time, and folds its gains, biases and scales into its matrices."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wordlattice.acoustic.checkpoint import Checkpoint
from wordlattice.acoustic.fastconformer.attention import distance_columns
from wordlattice.acoustic.fastconformer.layers import (
    ATTEND,
    CONVOLVE,
    INPUT,
    NORM,
    RENORM,
    SWISH,
)
from wordlattice.acoustic.fastconformer.model import EncoderConfig
from wordlattice.acoustic.fastconformer.subsampling import Subsampling
from wordlattice.acoustic.runtime.tiles import COLUMNS, in_panels
from wordlattice.core.arrays import Floats, readonly
from wordlattice.core.errors import ModelError

NOTHING = np.zeros(0, np.float32)


class Step(NamedTuple):
    """A step before its matrix is laid out."""

    kind: int
    matrix: Floats  # [output, input]
    bias: Floats
    extras: Floats = NOTHING
    exact: bool = False  # never in 8 bits


class FoldedEncoder:
    """Reads the encoder's tensors, and folds them into steps."""

    def __init__(self, checkpoint: Checkpoint, config: EncoderConfig, longest: int) -> None:
        self.checkpoint, self.config, self.size = checkpoint, config, config.hidden_size
        columns = distance_columns(longest)
        angles = np.outer(10000.0 ** (-np.arange(0, self.size, 2) / self.size), columns // 2 - np.arange(columns))
        self.distances = np.stack([np.sin(angles), np.cos(angles)], 1).reshape(self.size, -1).astype(np.float32)

    def tensor(self, name: str, *shape: int) -> Floats:
        tensor = self.checkpoint.tensor(name)
        try:
            return tensor.reshape(shape)
        except ValueError:
            reason = f"{name} has the shape {tensor.shape}, which doesn't fit config.json"
            raise ModelError(f"{self.checkpoint.weight_files[0]}: {reason}") from None

    def affine(self, name: str, outputs: int, inputs: int, biased: bool = True) -> tuple[Floats, Floats]:
        matrix = self.tensor(f"{name}.weight", outputs, inputs)
        return matrix, self.tensor(f"{name}.bias", len(matrix)) if biased else np.zeros(len(matrix), np.float32)

    def norm(self, name: str) -> Floats:
        """[gain and bias, channel]"""
        return np.stack([self.tensor(f"{name}.{part}", self.size) for part in ("weight", "bias")])

    def after_norm(self, name: str, matrix: Floats, bias: Floats) -> Step:
        gain, shift = self.norm(name)
        return Step(NORM, matrix * gain, bias + matrix @ shift)

    def subsampling(self) -> Subsampling:
        channels, levels = self.config.subsampling_conv_channels, self.config.subsampling_levels
        padded = channels + -channels % COLUMNS
        filters, bias = np.zeros((levels, 10, padded), np.float32), np.zeros((levels, padded), np.float32)
        pointwise = np.zeros((levels, padded, padded), np.float32)
        for level in range(levels):
            taps = self.affine(f"encoder.subsampling.layers.{max(3 * level - 1, 0)}", channels, 9)
            filters[level, :, :channels] = np.column_stack(taps).T
            if level:
                matrix, bias[level, :channels] = self.affine(
                    f"encoder.subsampling.layers.{3 * level}", channels, channels
                )
                pointwise[level, :channels, :channels] = matrix.T
        return Subsampling(*map(readonly, (filters, np.stack([in_panels(matrix) for matrix in pointwise]), bias)))

    def steps(self, head: str | None) -> Iterator[Step]:
        config, size, channels = self.config, self.size, self.config.subsampling_conv_channels
        matrix, bias = self.affine("encoder.subsampling.linear", size, channels * config.subsampled_bins)
        by_bin = np.pad(matrix.reshape(size, channels, -1).swapaxes(1, 2), ((0, 0), (0, 0), (0, -channels % COLUMNS)))
        scale = np.float32(size**0.5 if config.scale_input else 1)
        yield Step(INPUT, by_bin.reshape(size, -1) * scale, bias * scale, exact=True)
        ending = NOTHING
        for number in range(config.num_hidden_layers):
            layer = f"encoder.layers.{number}"
            widen, narrow = self.feed_forward(layer, 1)
            yield widen._replace(kind=RENORM, extras=ending) if number else widen
            yield narrow
            yield from self.attention(layer)
            yield from self.convolution(layer)
            yield from self.feed_forward(layer, 2)
            ending = self.norm(f"{layer}.norm_out")
        matrix, bias = self.affine(head, -1, size) if head else (np.eye(size, dtype=np.float32), 0 * ending[0])
        yield self.after_norm(f"{layer}.norm_out", matrix, bias)._replace(exact=True)

    def feed_forward(self, layer: str, number: int) -> Iterator[Step]:
        name, wide, biased = f"{layer}.feed_forward{number}", self.config.intermediate_size, self.config.attention_bias
        yield self.after_norm(
            f"{layer}.norm_feed_forward{number}", *self.affine(f"{name}.linear1", wide, self.size, biased)
        )
        matrix, bias = self.affine(f"{name}.linear2", self.size, wide, biased)
        yield Step(SWISH, matrix * np.float32(0.5), bias * np.float32(0.5))

    def attention(self, layer: str) -> Iterator[Step]:
        name, size, biased = f"{layer}.self_attn", self.size, self.config.attention_bias
        query, key, value, out = (self.affine(f"{name}.{part}_proj", size, size, biased) for part in "qkvo")
        content, position = (self.tensor(f"{name}.bias_{part}", size) for part in "uv")
        scale = np.float32((size // self.config.num_attention_heads) ** -0.5)
        matrix, bias = (
            np.vstack([query[0] * scale, key[0], value[0]]),
            np.r_[(query[1] + content) * scale, key[1], value[1]],
        )
        yield self.after_norm(f"{layer}.norm_self_att", matrix, bias)
        projected = self.tensor(f"{name}.relative_k_proj.weight", size, size) @ self.distances
        yield Step(ATTEND, *out, np.r_[(position - content) * scale, projected.ravel()])

    def convolution(self, layer: str) -> Iterator[Step]:
        name, size, biased = f"{layer}.conv", self.size, self.config.convolution_bias
        yield self.after_norm(f"{layer}.norm_conv", *self.affine(f"{name}.pointwise_conv1", 2 * size, size, biased))
        filters, bias = self.affine(f"{name}.depthwise_conv", size, self.config.conv_kernel_size, biased)
        mean, variance = (self.tensor(f"{name}.norm.running_{part}", size) for part in ("mean", "var"))
        gain, shift = self.norm(f"{name}.norm")
        gain = gain / np.sqrt(variance + np.float32(1e-5))
        extras = np.vstack([filters.T * gain, (bias - mean) * gain + shift])
        yield Step(CONVOLVE, *self.affine(f"{name}.pointwise_conv2", size, size, biased), extras)
