"""An observation model: from samples to log scores."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from wordlattice.acoustics.scores import ScoresKind, log_scores
from wordlattice.acoustics.windows import scored_in_windows
from wordlattice.core.arrays import Floats
from wordlattice.core.errors import InvalidInput

SHORTEST_SECONDS = 0.1


class ObservationModel(ABC):
    sample_rate: int
    frame_shift: float

    @abstractmethod
    def scores(self, samples: Floats) -> Iterator[Floats]:
        """Consecutive blocks of log scores, computed as they are read."""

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

    def scores(self, samples: Floats) -> Iterator[Floats]:
        if len(samples) < SHORTEST_SECONDS * self.sample_rate:
            seconds = len(samples) / self.sample_rate
            raise InvalidInput(f"the audio lasts {seconds:.3f} s; the model needs at least {SHORTEST_SECONDS} s")
        return scored_in_windows(self._score, samples, self.sample_rate, round(self.frame_shift * self.sample_rate))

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
