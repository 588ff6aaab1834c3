"""Loads what the [observation] table of a model folder names: a checkpoint, or the user's own ONNX network."""

import math
from pathlib import Path

from wordlattice.acoustic.base import ObservationModel, WindowedModel, Windows
from wordlattice.acoustic.checkpoint import Checkpoint, open_checkpoint
from wordlattice.acoustic.hub import download_checkpoint
from wordlattice.acoustic.onnx_ctc import OnnxModel
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import errors_name_file
from wordlattice.models.config import ObservationConfig
from wordlattice.models.families import load_network
from wordlattice.scores.validate import ScoresKind

_STATED_BY_CHECKPOINTS = {"features", "sample_rate", "normalize", "output", "fbank"}


def find_checkpoint(config: ObservationConfig, folder: Path, cache: Path) -> Checkpoint | None:
    """The checkpoint that the source names, downloaded if need be; None if the source is an ONNX file."""
    if config.source.lower().endswith(".onnx"):
        if config.int8:
            raise InvalidInput("[observation] int8 is for checkpoints; an ONNX file runs with the weights that it has")
        return None
    if stated := config.model_fields_set & _STATED_BY_CHECKPOINTS:
        raise InvalidInput(f"[observation] {min(stated)} is for ONNX files; a checkpoint states its own")
    local = folder / config.source
    return open_checkpoint(
        local if local.is_dir() else download_checkpoint(config.source, config.revision, cache / "hub")
    )


def agreed_frame_shift(stated: float | None, actual: float) -> float:
    """The observation model's frame shift, unless `model.toml` states another, which is refused."""
    if stated and not math.isclose(stated, actual):
        raise InvalidInput(f"frame_shift is {stated}, but the observation model's is {actual}")
    return actual


def onnx_observation(
    config: ObservationConfig, folder: Path, columns: int, frame_shift: float, kind: ScoresKind, windows: Windows
) -> ObservationModel:
    """Load a user's ONNX network as an observation model, and try it on noise.

    `kind` is what the model takes as scores. Normalising a CTC network's output is right whether it was or not.
    """
    with errors_name_file(path := folder / config.source):
        path.stat()
        fbank = config.fbank.at(config.sample_rate) if config.features == "fbank" else None
        forward = OnnxModel(load_network(config, "f32", path), fbank, config.normalize)
        output = config.output or ("logits" if kind == "log_probs" else kind)
        observation = WindowedModel(forward, config.sample_rate, output, columns, frame_shift, windows)
        observation.check()
    return observation
