"""Loads what the [observation] table of a model folder names if that is a checkpoint."""

import math
from pathlib import Path

from wordlattice.acoustic.checkpoint import Checkpoint, open_checkpoint
from wordlattice.acoustic.hub import download_checkpoint
from wordlattice.core.errors import InvalidInput
from wordlattice.models.config import ObservationConfig

_STATED_BY_CHECKPOINTS = {"features", "sample_rate", "normalize", "output", "output_name", "fbank"}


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
