"""Writes the files from which a FastConformer is run, a step at a time to spare memory."""

from pathlib import Path
from typing import IO

import numpy as np

from wordlattice.acoustic.checkpoint import Checkpoint
from wordlattice.acoustic.fastconformer.attention import distance_columns
from wordlattice.acoustic.fastconformer.folding import NOTHING, FoldedEncoder, Step
from wordlattice.acoustic.fastconformer.layers import (
    NORM,
    STEP,
    Layers,
    Pass,
    new_pass,
    run_tasks,
)
from wordlattice.acoustic.fastconformer.model import (
    FLOATS,
    LEVELS,
    NETWORK,
    TABLES,
    EncoderConfig,
    encoder_config,
    log_mels,
)
from wordlattice.acoustic.fastconformer.subsampling import Subsampling, subsample
from wordlattice.acoustic.runtime.rows import rotate_rows
from wordlattice.acoustic.runtime.smoothing import smoothing_gains
from wordlattice.acoustic.runtime.tiles import COLUMNS, in_panels
from wordlattice.core.arrays import Floats, readonly


def prepare(checkpoint: Checkpoint, head: str | None, longest: int, speech: Floats | None, folder: Path) -> None:
    """Write the encoder's files into a folder, for windows of up to `longest` frames.

    `head` names a linear layer to put on top. With `speech`, a few seconds of any, the layers get 8-bit weights: each
    step is run on it as it is written, to learn the sizes of the next one's operands.
    """
    config = encoder_config(checkpoint)
    network, records = FoldedEncoder(checkpoint, config, longest), []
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


def prepare_for_provider(checkpoint: Checkpoint, head: str | None, longest: int, folder: Path) -> None:
    """The same as `prepare`, with the layers as an ONNX network."""
    from wordlattice.acoustic.fastconformer.export import export  # the onnx package is slow to import

    network = FoldedEncoder(checkpoint, encoder_config(checkpoint), longest)
    export(network.steps(head), network.config, folder / NETWORK)
    np.savez(folder / TABLES, distance_columns=distance_columns(longest), **network.subsampling()._asdict())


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


def _operands(step: Step, trial: Pass, shape: tuple[int, int, int, int]) -> Floats:
    """[frame, input] What the step's matrix would be given next in the trial pass, which is left as it is."""
    copied = trial._replace(residual=trial.residual.copy(), hidden=trial.hidden.copy())
    _run(_laid_out(step._replace(matrix=step.matrix[:0], bias=step.bias[:0]), None, shape), copied)
    return copied.operand[: trial.bounds[-1], : step.matrix.shape[1]]


def _laid_out(step: Step, operands: Floats | None, shape: tuple[int, int, int, int]) -> Layers:
    """The step as a network by itself; in 8 bits if sample operands are given.

    Then the operands are centred, smoothed and rotated, and each output has its own step between levels.
    """
    width, depth = step.matrix.shape
    levels, panels, by_input = np.zeros(0, np.int8), NOTHING, []
    if operands is None:
        panels, by_output = in_panels(step.matrix.T) if width else NOTHING, [step.bias]
    else:
        centre = operands.mean(0)
        gain = smoothing_gains(step.matrix.T, operands - centre)
        rotate_rows(scaled := np.ascontiguousarray(step.matrix / gain))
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
