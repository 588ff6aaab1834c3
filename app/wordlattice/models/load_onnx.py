"""Loads a user's own ONNX network, behind the features of the toolkit that exported it."""

import mmap
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wordlattice.acoustic.base import ObservationModel, WindowedModel, Windows
from wordlattice.acoustic.fastconformer.features import LogMels
from wordlattice.acoustic.onnx_ctc import OnnxModel
from wordlattice.acoustic.runtime.openvino import Port
from wordlattice.core.arrays import Floats
from wordlattice.core.errors import InvalidInput
from wordlattice.core.protobuf import nested, strings
from wordlattice.core.text import errors_name_file, listed, quoted
from wordlattice.features.mel import Fbank
from wordlattice.models.config import FrontEnd, ObservationConfig
from wordlattice.models.families import load_network
from wordlattice.scores.validate import ScoresKind

FBANKS = {"fbank": Fbank(), "wenet": Fbank(), "icefall": Fbank(full_scale=1, high_freq=-400, snip_edges=False)}
_SCORE_NAMES = ("log_probs", "logprobs", "ctc_log_probs", "ctc_logits", "logits")
_NEMO_SETTINGS = {"num_mel_bins", "frame_length_ms", "frame_shift_ms", "preemphasis"}
_QUARTZNET_BINS, _QUARTZNET_FRAME_MS = 64, 20
_PROBE_SECONDS = 3.84  # a whole number of frames at any usual rate


class Header(NamedTuple):
    """What an ONNX file says of itself."""

    metadata: dict[str, str]
    inputs: list[str]
    outputs: list[str]

    @staticmethod
    def of(path: Path) -> "Header":
        """Read it, passing over the weights."""
        with path.open("rb") as file:
            model = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if path.stat().st_size else b"")
        try:
            metadata = {"".join(strings(entry, 1)): "".join(strings(entry, 2)) for entry in nested(model, 14)}
            return Header(metadata, strings(model, 7, 11, 1), strings(model, 7, 12, 1))
        except InvalidInput as error:
            raise InvalidInput(f"it can't be loaded as an ONNX model: {error}") from None

    @property
    def toolkit(self) -> FrontEnd | None:
        """The toolkit that exported it, by the metadata that sherpa-onnx reads or else by its ports' names."""
        kind, author = (self.metadata.get(key, "").lower() for key in ("model_type", "model_author"))
        if kind.startswith("wenet") or (self.inputs[:1] == ["speech"] and "ctc_log_probs" in self.outputs):
            return "wenet"
        if kind.startswith("encdec") or author == "nemo" or self.inputs[:1] == ["audio_signal"]:
            return "nemo"
        return "icefall" if kind.startswith(("zipformer", "conformer")) else None


def onnx_observation(
    config: ObservationConfig, folder: Path, columns: int, frame_shift: float | None, kind: ScoresKind, windows: Windows
) -> ObservationModel:
    """Load a user's ONNX network as an observation model, and try it on noise.

    `kind` is what the model takes as scores. Normalising a CTC network's output is right whether it was or not.
    """
    with errors_name_file(path := folder / config.source):
        header, network = Header.of(path), load_network(config, "f32", path)
        features = _features(config, header, network.inputs[0])
        forward = OnnxModel(network, features, config.normalize, _scores_output(config, header.outputs))
        output = config.output or ("logits" if kind == "log_probs" else kind)
        frame_shift = frame_shift or _measured_frame_shift(forward, config.sample_rate)
        observation = WindowedModel(forward, config.sample_rate, output, columns, frame_shift, windows)
        observation.check()
    return observation


def _features(config: ObservationConfig, header: Header, port: Port) -> Callable[[Floats], Floats] | None:
    """The front end that is named or that the file shows, with any settings that [observation.fbank] states."""
    bins = next((size for size in port.shape[-2:] if size and size > 1), None) if len(port.shape) > 1 else None
    name, stated = config.features, config.fbank.model_dump(exclude_unset=True)
    if bins and (name is None or (name == "fbank" and not stated)):
        name = header.toolkit or name
        if name is None:
            raise InvalidInput(f"it takes {bins} features a frame; set `features` to icefall, wenet, nemo or fbank")
    if name in (None, "waveform"):
        return None
    settings = ({"num_mel_bins": bins} if bins else {}) | stated
    if name in FBANKS:
        return FBANKS[name].model_copy(update=settings).at(config.sample_rate)
    if foreign := stated.keys() - _NEMO_SETTINGS:
        raise InvalidInput(f"[observation.fbank] {min(foreign)} doesn't apply to NeMo's features")
    if header.metadata.get("normalize_type", "per_feature") != "per_feature" or "is_giga_am" in header.metadata:
        raise InvalidInput("of NeMo's features, only the usual ones, normalised `per_feature`, can be computed")
    fbank, rate = (
        Fbank(**{"frame_length_ms": _QUARTZNET_FRAME_MS} if bins == _QUARTZNET_BINS else {}),
        config.sample_rate,
    )
    fbank = fbank.model_copy(update=settings)
    options = fbank.at(rate).options  # which checks them
    mels = {"sampling_rate": rate, "hop_length": options.hop, "win_length": options.size}
    mels |= {"n_fft": 1 << (options.size - 1).bit_length()}
    return LogMels({**mels, "preemphasis": fbank.preemphasis}, fbank.num_mel_bins)


def _scores_output(config: ObservationConfig, outputs: list[str]) -> int:
    """Which output holds the scores: the one that is named, or has a usual name, or else the first."""
    if (name := config.output_name) is None:
        return next((outputs.index(name) for name in _SCORE_NAMES if name in outputs), 0)
    if name not in outputs:
        raise InvalidInput(f"it has no output {quoted(name)}, only {listed(outputs, 10)}")
    return outputs.index(name)


def _measured_frame_shift(forward: OnnxModel, rate: int) -> float:
    more = round(_PROBE_SECONDS * rate)
    noise = np.random.default_rng(0).normal(0, 0.1, rate + more).astype(np.float32)
    gained = len(forward(noise)) - len(forward(noise[:rate]))
    if gained <= 0 or more % gained:
        raise InvalidInput("the seconds between its output frames can't be measured; state them as `frame_shift`")
    return more // gained / rate
