"""Turns a FastConformer checkpoint into the steps that `layers.py` runs, a tensor at a time to spare memory."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from wordlattice.acoustic.checkpoint import Checkpoint
from wordlattice.acoustic.fastconformer.attention import distance_columns
from wordlattice.acoustic.fastconformer.layers import (
    ATTEND,
    CONVOLVE,
    INPUT,
    NORM,
    RENORM,
    STEP,
    SWISH,
    Layers,
    Pass,
    new_pass,
    run_tasks,
)
from wordlattice.acoustic.fastconformer.model import FLOATS, LEVELS, TABLES, EncoderConfig, encoder_config, log_mels
from wordlattice.acoustic.fastconformer.subsampling import Subsampling, subsample
from wordlattice.acoustic.runtime.quantize import smoothing_gains
from wordlattice.acoustic.runtime.tiles import COLUMNS, in_panels
from wordlattice.core.arrays import Floats, readonly
from wordlattice.core.errors import ModelError

_NONE = np.zeros(0, np.float32)


class _Step(NamedTuple):
    """A step before its matrix is laid out."""

    kind: int
    matrix: Floats  # [output, input]
    bias: Floats
    extras: Floats = _NONE
    exact: bool = False  # never in 8 bits


class _Network:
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

    def after_norm(self, name: str, matrix: Floats, bias: Floats) -> _Step:
        gain, shift = self.norm(name)
        return _Step(NORM, matrix * gain, bias + matrix @ shift)

    def subsampling(self) -> Subsampling:
        channels, levels = self.config.subsampling_conv_channels, self.config.subsampling_levels
        padded = channels + -channels % COLUMNS
        filters, bias = np.zeros((levels, 10, padded), np.float32), np.zeros((levels, padded), np.float32)
        pointwise = np.zeros((levels, padded, padded), np.float32)
        for level in range(levels):
            taps = self.affine(f"encoder.subsampling.layers.{max(3 * level - 1, 0)}", channels, 9)
            filters[level, :, :channels] = np.column_stack(taps).T
            if level:
                matrix, bias[level, :channels] = self.affine(f"encoder.subsampling.layers.{3 * level}", *[channels] * 2)
                pointwise[level, :channels, :channels] = matrix.T
        return Subsampling(*map(readonly, (filters, np.stack([in_panels(matrix) for matrix in pointwise]), bias)))

    def steps(self, head: str | None) -> Iterator[_Step]:
        config, size, channels = self.config, self.size, self.config.subsampling_conv_channels
        matrix, bias = self.affine("encoder.subsampling.linear", size, channels * config.subsampled_bins)
        by_bin = np.pad(matrix.reshape(size, channels, -1).swapaxes(1, 2), ((0, 0), (0, 0), (0, -channels % COLUMNS)))
        scale = np.float32(size**0.5 if config.scale_input else 1)
        yield _Step(INPUT, by_bin.reshape(size, -1) * scale, bias * scale, exact=True)
        ending = _NONE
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

    def feed_forward(self, layer: str, number: int) -> Iterator[_Step]:
        name, wide, biased = f"{layer}.feed_forward{number}", self.config.intermediate_size, self.config.attention_bias
        yield self.after_norm(
            f"{layer}.norm_feed_forward{number}", *self.affine(f"{name}.linear1", wide, self.size, biased)
        )
        matrix, bias = self.affine(f"{name}.linear2", self.size, wide, biased)
        yield _Step(SWISH, matrix / 2, bias / 2)

    def attention(self, layer: str) -> Iterator[_Step]:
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
        yield _Step(ATTEND, *out, np.r_[(position - content) * scale, projected.ravel()])

    def convolution(self, layer: str) -> Iterator[_Step]:
        name, size, biased = f"{layer}.conv", self.size, self.config.convolution_bias
        yield self.after_norm(f"{layer}.norm_conv", *self.affine(f"{name}.pointwise_conv1", 2 * size, size, biased))
        filters, bias = self.affine(f"{name}.depthwise_conv", size, self.config.conv_kernel_size, biased)
        mean, variance = (self.tensor(f"{name}.norm.running_{part}", size) for part in ("mean", "var"))
        gain, shift = self.norm(f"{name}.norm")
        gain = gain / np.sqrt(variance + np.float32(1e-5))
        extras = np.vstack([filters.T * gain, (bias - mean) * gain + shift])
        yield _Step(CONVOLVE, *self.affine(f"{name}.pointwise_conv2", size, size, biased), extras)


def prepare(checkpoint: Checkpoint, head: str | None, longest: int, speech: Floats | None, folder: Path) -> None:
    """Write the encoder's files into a folder, for windows of up to `longest` frames.

    `head` names a linear layer to put on top. With `speech`, a few seconds of any, the layers get 8-bit weights: each
    step is run on it as it is written, to learn the sizes of the next one's operands.
    """
    config = encoder_config(checkpoint)
    network, records = _Network(checkpoint, config, longest), []
    subsampling, shape = network.subsampling(), config.layer_shape(distance_columns(longest))
    trial = None if speech is None else _trial_pass(checkpoint, config, subsampling, speech, longest)
    with (folder / LEVELS).open("wb") as levels_file, (folder / FLOATS).open("wb") as floats_file:
        for step in network.steps(head):
            operands = None if trial is None or step.exact else _operands(step, trial, shape)
            alone = _laid_out(step, operands, shape)
            if trial is not None and not (step.exact and step.kind == NORM):
                _run(alone, trial)
            record, levels_at, floats_at = (
                alone.steps.copy(),
                _append(levels_file, alone.levels),
                _append(floats_file, alone.floats),
            )
            record["matrix"] += floats_at if operands is None else levels_at
            record["terms"] += floats_at
            record["extras"] += floats_at
            records.append(record)
        _append(levels_file, np.zeros(1, np.int8))  # an empty file can't be mapped
    np.savez(folder / TABLES, steps=np.concatenate(records), distance_columns=shape[-1], **subsampling._asdict())


def _trial_pass(
    checkpoint: Checkpoint, config: EncoderConfig, subsampling: Subsampling, speech: Floats, longest: int
) -> Pass:
    """A pass over the speech as it is, slowed and muffled between pauses, and hurried in noise."""
    noise = np.random.default_rng(0).normal(0, speech.std(), 2 * len(speech))
    slow, quick = (np.interp(np.arange(0, len(speech), rate), np.arange(len(speech)), speech) for rate in (0.85, 1.2))
    muffled = np.pad(np.convolve(slow, np.hanning(9) / 4), len(speech) // 5)
    clips = speech, muffled + noise[: len(muffled)] / 100, quick + noise[: len(quick)] / 3
    extract, factor = log_mels(checkpoint), config.subsampling_factor
    features = [extract(clip.astype(np.float32))[: longest * factor] for clip in clips]
    widest = max(config.intermediate_size, 3 * config.hidden_size, config.subsampled_bins * subsampling.bias.shape[1])
    work = new_pass([-(-len(rows) // factor) for rows in features], config.hidden_size, widest, 1)
    for rows, start, end in zip(features, work.bounds, work.bounds[1:], strict=False):
        subsample(rows, subsampling, work.hidden[start:end])
    return work


def _run(layers: Layers, work: Pass) -> None:
    work.counters[:] = 0
    run_tasks(layers, work, -1, np.zeros(1, np.int64), np.zeros(1, np.int64))


def _operands(step: _Step, trial: Pass, shape: tuple[int, int, int, int]) -> Floats:
    """[frame, input] What the step's matrix would be given next in the trial pass, which is left as it is."""
    copied = trial._replace(residual=trial.residual.copy(), hidden=trial.hidden.copy())
    _run(_laid_out(step._replace(matrix=step.matrix[:0], bias=step.bias[:0]), None, shape), copied)
    return copied.operand[: trial.bounds[-1], : step.matrix.shape[1]]


def _laid_out(step: _Step, operands: Floats | None, shape: tuple[int, int, int, int]) -> Layers:
    """The step as a network by itself; in 8 bits if sample operands are given.

    Then the operands are centred and smoothed as in SmoothQuant (Xiao et al., 2023), and each output has its own step.
    """
    width, depth = step.matrix.shape
    levels, panels, by_input = np.zeros(0, np.int8), _NONE, []
    if operands is None:
        panels, by_output = in_panels(step.matrix.T) if width else _NONE, [step.bias]
    else:
        centre = operands.mean(0)
        gain = smoothing_gains(step.matrix.T, operands - centre)
        scaled = step.matrix / gain
        scale = np.abs(scaled).max(1, initial=1e-20) / np.float32(127)
        rounded = np.rint(scaled / scale[:, None])
        levels = in_panels(rounded.astype(np.int8).T)
        by_output, by_input = [step.bias + step.matrix @ centre, scale, rounded.sum(1)], [centre, gain]
    terms = np.concatenate([*(np.pad(term, (0, -width % COLUMNS)) for term in by_output), *by_input])
    record = np.array([(step.kind, depth, width, operands is not None, 0, len(panels), len(panels) + len(terms))], STEP)
    floats = np.concatenate([panels, terms, step.extras.ravel()], dtype=np.float32)
    return Layers(readonly(record), readonly(levels), readonly(floats), *shape)


def _append(file: IO[bytes], values: np.ndarray) -> int:
    """Write values from the start of a cache line, and return the index of the first."""
    file.write(bytes(-file.tell() % 64))
    index = file.tell() // values.itemsize
    file.write(values.data)
    return index
