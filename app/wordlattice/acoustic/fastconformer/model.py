"""The FastConformer encoder (Rekesh et al., 2023), run from the files that `prepare` wrote."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field, model_validator

from wordlattice.acoustic.checkpoint import Checkpoint, CheckpointOutputs
from wordlattice.acoustic.fastconformer.features import LogMels
from wordlattice.acoustic.fastconformer.layers import Layers
from wordlattice.acoustic.fastconformer.on_cores import OnCores
from wordlattice.acoustic.fastconformer.on_provider import OnProvider
from wordlattice.acoustic.fastconformer.subsampling import Subsampling, subsample
from wordlattice.acoustic.runtime.mapping import mapped
from wordlattice.acoustic.runtime.onnxruntime import ProvidedNetwork
from wordlattice.acoustic.runtime.queue import InferenceQueue
from wordlattice.core.arrays import Floats, readonly
from wordlattice.core.errors import InvalidInput, ModelError
from wordlattice.core.text import errors_name_file
from wordlattice.core.validation import check

LEVELS, FLOATS, NETWORK, TABLES = "levels.int8", "floats.float32", "layers.onnx", "tables.npz"
_TOKENIZER = "tokenizer.json"


class EncoderConfig(BaseModel):
    """The `encoder_config` of a checkpoint, with the defaults of `transformers`. Other variants are refused."""

    model_type: Literal["parakeet_encoder"] = "parakeet_encoder"
    hidden_size: int = Field(1024, gt=0, multiple_of=2)
    num_hidden_layers: int = Field(24, gt=0)
    num_attention_heads: int = Field(8, gt=0)
    intermediate_size: int = Field(4096, gt=0)
    hidden_act: Literal["silu", "swish"] = "silu"
    attention_bias: bool = True
    convolution_bias: bool = True
    conv_kernel_size: int = Field(9, gt=0)
    num_mel_bins: int = Field(80, gt=0)
    scale_input: bool = True
    subsampler_hidden_act: Literal["relu"] = "relu"
    subsampling_factor: Literal[2, 4, 8, 16] = 8
    subsampling_conv_channels: int = Field(256, gt=0)
    subsampling_conv_kernel_size: Literal[3] = 3
    subsampling_conv_stride: Literal[2] = 2

    @model_validator(mode="after")
    def _divides(self) -> "EncoderConfig":
        if self.hidden_size % self.num_attention_heads or self.conv_kernel_size % 2 == 0:
            raise ValueError("num_attention_heads must divide hidden_size, and conv_kernel_size must be odd")
        return self

    @property
    def subsampling_levels(self) -> int:
        """How many times the frames and bins are halved."""
        return self.subsampling_factor.bit_length() - 1

    @property
    def subsampled_bins(self) -> int:
        """The bins that are left after that."""
        return -(-self.num_mel_bins // self.subsampling_factor)

    def layer_shape(self, distance_columns: int) -> tuple[int, int, int, int]:
        """The last fields of `Layers`."""
        return self.hidden_size, self.num_attention_heads, self.conv_kernel_size, distance_columns


def encoder_config(checkpoint: Checkpoint) -> EncoderConfig:
    """Read the encoder's sizes. Raises `ModelError` for a variant that can't be run."""
    with errors_name_file(checkpoint.folder / "config.json"):
        return check(EncoderConfig, checkpoint.config.get("encoder_config") or {}, "setting")


def log_mels(checkpoint: Checkpoint) -> LogMels:
    """Make the checkpoint's feature extractor."""
    return LogMels(checkpoint.feature_settings, encoder_config(checkpoint).num_mel_bins)


def frame_shift(checkpoint: Checkpoint) -> float:
    """The seconds between the encoder's output frames."""
    features = log_mels(checkpoint)
    return features.hop * encoder_config(checkpoint).subsampling_factor / features.sample_rate


def piece_names(checkpoint: Checkpoint) -> tuple[str, ...]:
    """Read the name of each of the checkpoint's `vocab_size` outputs from its tokenizer."""
    tokenizer = checkpoint.optional_settings(_TOKENIZER)
    pieces = tokenizer.get("model", {}).get("vocab")
    if not pieces:
        raise ModelError(f"{checkpoint.folder / _TOKENIZER}: it is missing, or doesn't list the model's pieces")
    pairs = pieces.items() if isinstance(pieces, dict) else ((name, n) for n, (name, _) in enumerate(pieces))
    names = {column: name for name, column in pairs}
    names |= {token["id"]: token["content"] for token in tokenizer.get("added_tokens", ())}
    return tuple(names.get(column, f"<unused{column}>") for column in range(checkpoint.config.get("vocab_size", 1025)))


def ctc_outputs(checkpoint: Checkpoint) -> CheckpointOutputs:
    """Read the units and the frame shift of a checkpoint with a CTC head."""
    names = piece_names(checkpoint)
    if (blank := checkpoint.config.get("pad_token_id", 1024)) not in range(len(names)):
        raise ModelError(f"{checkpoint.folder / 'config.json'}: pad_token_id, the blank, is not one of its outputs")
    return CheckpointOutputs(checkpoint.folder / _TOKENIZER, names, names[blank], None, frame_shift(checkpoint))


class FastConformer:
    """From samples to a row of values for each frame. Any number of threads may call it.

    On the CPU its weights are mapped, so that every process that serves the model shares one copy.
    """

    def __init__(self, checkpoint: Checkpoint, folder: Path, longest: int, provider: str | None) -> None:
        config, self._features, self._longest = encoder_config(checkpoint), log_mels(checkpoint), longest
        self.sample_rate, self.frame_shift = self._features.sample_rate, frame_shift(checkpoint)
        with np.load(folder / TABLES) as tables:
            self._subsampling = Subsampling(*(readonly(tables[name]) for name in Subsampling._fields))
            columns = int(tables["distance_columns"])
            if provider:
                self._queue = InferenceQueue(OnProvider(ProvidedNetwork(folder / NETWORK, provider), longest, columns))
            else:
                weights = mapped(folder / LEVELS, np.int8), mapped(folder / FLOATS, np.float32)
                layers = Layers(readonly(tables["steps"]), *weights, *config.layer_shape(columns))
                self._queue = InferenceQueue(OnCores(layers))
        self._factor, self._depth = config.subsampling_factor, config.subsampled_bins * self._subsampling.bias.shape[1]

    def __call__(self, samples: Floats) -> Floats:
        features = self._features(samples)
        frames = -(-len(features) // self._factor)
        if frames > self._longest:
            raise InvalidInput(f"the encoder takes {self._longest * self.frame_shift:g} s at once; this is more")
        subsample(features, self._subsampling, inputs := np.empty((frames, self._depth), np.float32))
        return self._queue.run(inputs)
