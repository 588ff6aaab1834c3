"""An observation model: from samples to log scores."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wordlattice.acoustics.features import Fbank, filterbanks, standardized
from wordlattice.acoustics.runtime import Network
from wordlattice.acoustics.scores import ScoresKind, log_scores
from wordlattice.acoustics.windows import scored_in_windows
from wordlattice.core.arrays import Floats
from wordlattice.core.errors import InvalidInput

SHORTEST_SECONDS = 0.1


@dataclass(frozen=True, slots=True, eq=False)
class ObservationModel:
    network: Network
    sample_rate: int
    fbank: Fbank | None  # None feeds the waveform
    normalize: bool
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
        if self.fbank and not self.fbank.fits(self.sample_rate):
            raise InvalidInput(f"the filterbank settings don't suit a sample rate of {self.sample_rate}")
        noise = np.random.default_rng(0).normal(0, 0.1, self.sample_rate + 24 * round(hop)).astype(np.float32)
        gained = len(self._score(noise)) - len(self._score(noise[: self.sample_rate]))
        if gained != 24:
            actual = f"about {24 * self.frame_shift / gained:.3g} s" if gained > 0 else "independent of the input"
            raise InvalidInput(f"its frame shift is {actual}, but frame_shift says {self.frame_shift}")

    def _score(self, samples: Floats) -> Floats:
        values = filterbanks(samples, self.sample_rate, self.fbank) if self.fbank else samples
        output = self.network.run(self._inputs(standardized(values) if self.normalize else values))
        if output.ndim == 3 and 1 in output.shape[:2]:
            output = output[0] if len(output) == 1 else output[:, 0]
        if output.ndim != 2 or output.shape[1] != self.columns:
            raise InvalidInput(f"its output has the shape {output.shape}, but there are {self.columns} units")
        return log_scores(output, self.columns, self.output)

    def _inputs(self, values: Floats) -> list[np.ndarray]:
        """The values go to the first input. Integer inputs after it get the length, or a mask of ones."""
        first, *others = self.network.inputs
        if self.fbank and first.shape[-1:] == (None,) and first.shape[-2:-1] == values.shape[1:]:
            shaped = values.T
        else:
            shaped = values
        inputs = [shaped.reshape((1,) * (len(first.shape) - shaped.ndim) + shaped.shape)]
        for port in others:
            if port.dtype.kind not in "iub":
                raise InvalidInput(f"its input {port.name!r} is neither a length nor a mask")
            is_mask = len(port.shape) == 2
            inputs.append(np.full((1, len(values))[: len(port.shape)], 1 if is_mask else len(values), port.dtype))
        return inputs
