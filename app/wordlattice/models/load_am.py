"""The [observation] table of a model folder: a wav2vec2 checkpoint, or the user's own ONNX network."""

import math
from functools import partial
from pathlib import Path

from wordlattice.acoustic.base import ObservationModel, WindowedModel
from wordlattice.acoustic.checkpoint import Checkpoint, open_checkpoint
from wordlattice.acoustic.hub import download_checkpoint
from wordlattice.acoustic.onnx_ctc import OnnxModel
from wordlattice.acoustic.runtime.onnxruntime import ProvidedNetwork
from wordlattice.acoustic.runtime.openvino import Network, Precision, Runnable, gains_from_int8
from wordlattice.acoustic.wav2vec2.model import Wav2Vec2
from wordlattice.audio.read import read_audio
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import errors_name_file
from wordlattice.models.bundled import sample_speech
from wordlattice.models.cache import prepared
from wordlattice.models.config import ObservationConfig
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
    if stated and not math.isclose(stated, actual):
        raise InvalidInput(f"frame_shift is {stated}, but the observation model's is {actual}")
    return actual


def _network(config: ObservationConfig, usual: Precision, path: Path) -> Runnable:
    return ProvidedNetwork(path, config.provider) if config.provider else Network(path, config.precision or usual)


def checkpoint_observation(checkpoint: Checkpoint, config: ObservationConfig, cache: Path) -> ObservationModel:
    rate, int8 = checkpoint.sample_rate, config.int8 and not config.provider and gains_from_int8()

    def build(folder: Path) -> None:
        from wordlattice.acoustic.wav2vec2.export import export

        with sample_speech().open("rb") as file:
            export(checkpoint, folder, read_audio(file, rate, max_seconds=60).samples, int8)

    with errors_name_file(checkpoint.folder):
        folder = prepared(cache, "acoustic-model", checkpoint.weight_files, (checkpoint.config, int8), build)
        load = partial(_network, config, "bf16")
        forward = Wav2Vec2(folder, checkpoint.hop, checkpoint.normalize, load)
    return WindowedModel(forward, rate, "logits", len(checkpoint.unit_names), checkpoint.frame_shift)


def onnx_observation(
    config: ObservationConfig, folder: Path, columns: int, frame_shift: float, kind: ScoresKind
) -> ObservationModel:
    """`kind` is what the model takes as scores. Normalising a CTC network's output is right whether it was or not."""
    with errors_name_file(path := folder / config.source):
        path.stat()
        fbank = config.fbank.at(config.sample_rate) if config.features == "fbank" else None
        forward = OnnxModel(_network(config, "f32", path), fbank, config.normalize)
        output = config.output or ("logits" if kind == "log_probs" else kind)
        observation = WindowedModel(forward, config.sample_rate, output, columns, frame_shift)
        observation.check()
    return observation
