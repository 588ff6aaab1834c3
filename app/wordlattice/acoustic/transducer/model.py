"""A transducer's checkpoint, and its observation model, which leaves running the encoder to the decoder."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt

from wordlattice.acoustic.base import ObservationModel, Windows, windows_at_pauses
from wordlattice.acoustic.checkpoint import Checkpoint, CheckpointOutputs
from wordlattice.acoustic.fastconformer.model import frame_shift, piece_names
from wordlattice.audio.samples import Sound
from wordlattice.core.arrays import Floats
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import errors_name_file
from wordlattice.core.validation import check

TRANSDUCER_TYPES = ("parakeet_tdt", "parakeet_rnnt")
_DURATIONS = (0, 1, 2, 3, 4)


class TransducerConfig(BaseModel):
    """What a checkpoint's `config.json` says of its predictor and joint, with the defaults of `transformers`."""

    vocab_size: int = Field(8193, gt=1)
    blank_token_id: int = 8192
    num_decoder_layers: int = Field(2, gt=0)
    hidden_act: Literal["relu"] = "relu"
    max_symbols_per_step: int = Field(10, gt=0, le=100)
    durations: tuple[NonNegativeInt, ...] = ()  # none for RNN-T


def transducer_config(checkpoint: Checkpoint) -> TransducerConfig:
    """Read the sizes of the predictor and the joint. Raises `ModelError` for a variant that can't be run."""
    stated = {"vocab_size": len(piece_names(checkpoint))} | checkpoint.config
    durations = stated.get("durations", _DURATIONS) if stated["model_type"] == "parakeet_tdt" else ()
    with errors_name_file(checkpoint.folder / "config.json"):
        config = check(TransducerConfig, stated | {"durations": durations}, "setting")
        if config.blank_token_id != config.vocab_size - 1:
            raise InvalidInput("blank_token_id must be the last of its `vocab_size` outputs")
    return config


def transducer_outputs(checkpoint: Checkpoint) -> CheckpointOutputs:
    """Read the units and the frame shift of a transducer's checkpoint."""
    names = piece_names(checkpoint)
    return CheckpointOutputs(checkpoint.folder / "tokenizer.json", names, names[-1], None, frame_shift(checkpoint))


@dataclass(frozen=True, eq=False)
class TransducerInput(ObservationModel):
    """Cuts a recording into windows at its pauses. Its blocks are no scores, but each window's frames x samples.

    The decoder calls `encode`, since it encodes a stretch again if that gave no words.
    """

    encoder: Callable[[Floats], Floats]  # from samples to a row for each frame, projected for the joint
    sample_rate: int
    frame_shift: float
    windows: Windows

    def scores(self, samples: Sound) -> Iterator[Floats]:
        """Yield each window as frames x samples. The last frame is filled up."""
        hop = round(self.sample_rate * self.frame_shift)
        for _, window in windows_at_pauses(samples, self.sample_rate, hop, self.windows):
            yield np.pad(window, (0, -len(window) % hop), "reflect").reshape(-1, hop)

    def encode(self, frames: Floats) -> Floats:
        """Run the encoder on frames x samples."""
        return np.ascontiguousarray(self.encoder(frames.reshape(-1))[: len(frames)], np.float32)
