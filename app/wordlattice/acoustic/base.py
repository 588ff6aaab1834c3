"""An observation model: from samples to log scores."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from wordlattice.core.arrays import Floats
from wordlattice.core.errors import InvalidInput
from wordlattice.core.validation import SettingsTable
from wordlattice.scores.validate import ScoresKind, log_scores

SHORTEST_SECONDS = 0.1


class Windows(SettingsTable):
    """How a network whose cost grows with the square of its input's length is given long audio, in seconds."""

    whole: float = Field(36.0, gt=0)  # a recording up to this long is scored in one piece
    length: float = Field(16.0, gt=0)
    overlap: float = Field(4.0, gt=0)
    # A stream's context before each step, the step, and its context after. These make three pieces of wav2vec2.
    stream: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.96, 0.64, 0.32)
    stream_margin: float = Field(2.0, ge=0)  # heard around a stream's utterance when that is scored as a whole

    @model_validator(mode="after")
    def _leave_room(self) -> "Windows":
        if not 2 * self.overlap <= self.length <= self.whole:
            raise ValueError("a window's `length` is from twice the `overlap` up to `whole`")
        return self


class ObservationModel(ABC):
    """An acoustic model: turns samples into a log score for each frame and unit, like Kaldi's `Decodable`."""

    sample_rate: int
    frame_shift: float

    @abstractmethod
    def scores(self, samples: Floats) -> Iterator[Floats]:
        """Score a recording, yielding consecutive blocks of frames x units as they are read."""

    def for_speaker(self, utterances: Iterable[Floats]) -> "ObservationModel":
        """A model to score these utterances with, one at a time and in order, that shares what it learns of them."""
        return self


@dataclass(frozen=True, eq=False)
class WindowedModel(ObservationModel):
    """A network that takes a whole recording at once, unless that is long."""

    forward: Callable[[Floats], Floats]  # from samples to a row for each frame
    sample_rate: int
    output: ScoresKind
    columns: int
    frame_shift: float
    windows: Windows

    def scores(self, samples: Floats) -> Iterator[Floats]:
        """Score a recording, in overlapping windows if it is long."""
        if len(samples) < SHORTEST_SECONDS * self.sample_rate:
            seconds = len(samples) / self.sample_rate
            raise InvalidInput(f"the audio lasts {seconds:.3f} s; the model needs at least {SHORTEST_SECONDS} s")
        return scored_in_windows(
            self._score, samples, self.sample_rate, round(self.frame_shift * self.sample_rate), self.windows
        )

    def check(self) -> None:
        """Run it on noise, to see that its output has the stated width and frame rate."""
        hop = self.frame_shift * self.sample_rate
        if abs(hop - round(hop)) > 1e-6:
            raise InvalidInput(f"a frame_shift of {self.frame_shift} s is not a whole number of samples")
        noise = np.random.default_rng(0).normal(0, 0.1, self.sample_rate + 24 * round(hop)).astype(np.float32)
        gained = len(self._score(noise)) - len(self._score(noise[: self.sample_rate]))
        if gained != 24:
            actual = f"about {24 * self.frame_shift / gained:.3g} s" if gained > 0 else "independent of the input"
            raise InvalidInput(f"its frame shift is {actual}, but frame_shift says {self.frame_shift}")

    def _score(self, samples: Floats) -> Floats:
        output = self.forward(samples)
        if output.ndim != 2 or output.shape[1] != self.columns:
            raise InvalidInput(f"its output has the shape {output.shape}, but there are {self.columns} units")
        if not len(output):
            raise InvalidInput(f"the observation model failed: it gave no frames for {len(samples)} samples")
        return log_scores(output, self.columns, self.output)


def scored_in_windows(
    score: Callable[[Floats], Floats], samples: Floats, rate: int, hop: int, windows: Windows
) -> Iterator[Floats]:
    """Consecutive blocks of log scores. Windows start on whole frames of `hop` samples, so times never drift."""
    frames, overlap = len(samples) // hop, math.ceil(windows.overlap * rate / hop)
    count = 1
    if len(samples) > windows.whole * rate:
        count = math.ceil((frames - overlap) / (windows.length * rate / hop - overlap))
    starts = [(frames - overlap) * number // count for number in range(count)]
    ends = [(start + overlap) * hop for start in starts[1:]] + [len(samples)]
    held, held_from = score(samples[: ends[0]]), 0
    for start, end in zip(starts[1:], ends[1:], strict=True):
        fresh = score(samples[start * hop : end])
        shared = held[start - held_from :]
        seam = _seam(shared, fresh[: len(shared)])
        yield held[: start + seam - held_from]
        held, held_from = fresh[seam:], start + seam
    yield held


def _seam(earlier: Floats, later: Floats) -> int:
    """Where to change windows: near the middle, where both agree, so that no unit is lost or read twice."""
    one, other = (np.exp(scores - scores.max(1, keepdims=True)) for scores in (earlier, later))
    disagreement = np.abs(one - other).sum(1)
    nearby = np.convolve(disagreement, np.hanning(min(len(disagreement), 11) + 2)[1:-1], "same")
    return int(np.argmin(nearby + 2 * np.linspace(-1, 1, len(nearby)) ** 4))
