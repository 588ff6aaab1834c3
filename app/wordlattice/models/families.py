"""The families of Hugging Face checkpoints that can be run, by the `model_type` in their `config.json`."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from wordlattice.acoustic.base import ObservationModel, WindowedModel, Windows
from wordlattice.acoustic.checkpoint import Checkpoint, CheckpointOutputs
from wordlattice.acoustic.fastconformer.model import FastConformer, ctc_outputs, frame_shift, log_mels
from wordlattice.acoustic.fastconformer.prepare import prepare, prepare_for_provider
from wordlattice.acoustic.runtime.onnxruntime import ProvidedNetwork
from wordlattice.acoustic.runtime.openvino import Network, Precision, Runnable, gains_from_int8
from wordlattice.acoustic.runtime.tiles import COLUMNS
from wordlattice.acoustic.transducer.model import TRANSDUCER_TYPES, TransducerInput, transducer_outputs
from wordlattice.acoustic.wav2vec2.model import Wav2Vec2, sample_rate, wav2vec2_outputs
from wordlattice.core.arrays import Floats
from wordlattice.core.errors import InvalidInput, ModelError
from wordlattice.core.text import errors_name_file, quoted
from wordlattice.models.bundled import sample_samples
from wordlattice.models.cache import prepared
from wordlattice.models.config import ObservationConfig
from wordlattice.models.tuning import IndexSearch, Tuning


class Family(NamedTuple):
    """One kind of checkpoint. `outputs` is quick; `load` may prepare files in the cache, which is its last argument."""

    outputs: Callable[[Checkpoint], CheckpointOutputs]
    load: Callable[[Checkpoint, ObservationConfig, Tuning, Path], ObservationModel]
    tuning: Tuning = Tuning()  # the defaults of its models


def load_network(config: ObservationConfig, usual: Precision, path: Path) -> Runnable:
    """Load an ONNX file on the runtime that the model's settings ask for."""
    return ProvidedNetwork(path, config.provider) if config.provider else Network(path, config.precision or usual)


def _windowed(
    forward: Callable[[Floats], Floats], rate: int, outputs: CheckpointOutputs, tuning: Tuning
) -> WindowedModel:
    columns, blank = len(outputs.unit_names), outputs.unit_names.index(outputs.blank)
    return WindowedModel(forward, rate, "logits", columns, outputs.frame_shift, tuning.windows, blank=blank)


def _load_wav2vec2(checkpoint: Checkpoint, config: ObservationConfig, tuning: Tuning, cache: Path) -> ObservationModel:
    rate, outputs = sample_rate(checkpoint), wav2vec2_outputs(checkpoint)
    int8 = config.int8 and not config.provider and gains_from_int8()

    def build(folder: Path) -> None:
        from wordlattice.acoustic.wav2vec2.export import export  # the onnx package is slow to import

        export(checkpoint, folder, sample_samples(rate), int8)

    with errors_name_file(checkpoint.folder):
        folder = prepared(cache, "acoustic-model", checkpoint.weight_files, (checkpoint.config, int8), build)
        forward = Wav2Vec2(checkpoint, folder, partial(load_network, config, "bf16"))
    return _windowed(forward, rate, outputs, tuning)


def load_fastconformer(
    checkpoint: Checkpoint, config: ObservationConfig, tuning: Tuning, cache: Path, head: str | None
) -> FastConformer:
    """Prepare and load a checkpoint's encoder, with the linear layer that `head` names on top of it.

    It takes 40 s at once, or `tuning.windows.whole` if that is more.
    """
    if config.precision == "bf16":
        raise InvalidInput("[observation] precision can't be bf16 for a FastConformer; for speed set `int8 = true`")
    longest = math.ceil(max(tuning.windows.whole, 40) / frame_shift(checkpoint))

    def build(folder: Path) -> None:
        if config.provider:
            prepare_for_provider(checkpoint, head, longest, folder)
        else:
            prepare(
                checkpoint,
                head,
                longest,
                sample_samples(log_mels(checkpoint).sample_rate) if config.int8 else None,
                folder,
            )

    form = "onnx" if config.provider else "rotated int8" if config.int8 else "f32"
    settings = (checkpoint.config, checkpoint.feature_settings, head, longest, form, COLUMNS)
    with errors_name_file(checkpoint.folder):
        folder = prepared(cache, "encoder", checkpoint.weight_files, settings, build)
        return FastConformer(checkpoint, folder, longest, config.provider)


def _load_parakeet_ctc(
    checkpoint: Checkpoint, config: ObservationConfig, tuning: Tuning, cache: Path
) -> ObservationModel:
    encoder = load_fastconformer(checkpoint, config, tuning, cache, "ctc_head")
    return _windowed(encoder, encoder.sample_rate, ctc_outputs(checkpoint), tuning)


def _load_transducer_encoder(
    checkpoint: Checkpoint, config: ObservationConfig, tuning: Tuning, cache: Path
) -> ObservationModel:
    encoder = load_fastconformer(checkpoint, config, tuning, cache, "encoder_projector")
    return TransducerInput(encoder, encoder.sample_rate, encoder.frame_shift, tuning.windows)


_WAV2VEC2 = Tuning(windows=Windows(skip_silence=True, level_db=26))
_PARAKEET_CTC = Tuning(
    windows=Windows(whole=40, cut_at_pauses=True, skip_silence=True, level_db=15),
    index_search=IndexSearch(beam=1.6, lattice_beam=2.2),
)
FAMILIES = {
    "wav2vec2": Family(wav2vec2_outputs, _load_wav2vec2, _WAV2VEC2),
    "parakeet_ctc": Family(ctc_outputs, _load_parakeet_ctc, _PARAKEET_CTC),
    **dict.fromkeys(TRANSDUCER_TYPES, Family(transducer_outputs, _load_transducer_encoder)),
}


def family_of(checkpoint: Checkpoint) -> Family:
    """Find a checkpoint's family. Raises `ModelError` if it is of none."""
    if (family := FAMILIES.get(kind := str(checkpoint.config.get("model_type")))) is None:
        reason = f"model type {quoted(kind)} can't be run; export the model to ONNX"
        raise ModelError(f"{checkpoint.folder / 'config.json'}: {reason}")
    return family
