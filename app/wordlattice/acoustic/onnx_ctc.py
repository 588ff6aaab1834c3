"""A user's own ONNX network, fed the waveform or filterbanks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wordlattice.acoustic.runtime.openvino import Runnable
from wordlattice.core.arrays import Floats
from wordlattice.core.errors import InvalidInput
from wordlattice.features.mel import standardized
from wordlattice.scores.validate import unbatched


@dataclass(frozen=True, slots=True, eq=False)
class OnnxModel:
    """Runs a user's ONNX network on samples, and returns a row for each frame."""

    network: Runnable
    features: Callable[[Floats], Floats] | None  # None feeds the waveform
    normalize: bool
    output: int = 0  # which of its outputs holds the scores

    def __call__(self, samples: Floats) -> Floats:
        values = self.features(samples) if self.features else samples
        output = self.network.run(self._inputs(standardized(values) if self.normalize else values), self.output)
        return output.reshape(unbatched(output.shape))

    def _inputs(self, values: Floats) -> list[np.ndarray]:
        """The values go to the first input. Integer inputs after it get the length, or a mask of ones."""
        first, *others = self.network.inputs
        if self.features and first.shape[-1:] == (None,) and first.shape[-2:-1] == values.shape[1:]:
            shaped = values.T
        else:
            shaped = values
        inputs = [shaped.reshape((1,) * (len(first.shape) - shaped.ndim) + shaped.shape)]
        for port in others:
            if port.dtype.kind not in "iub":
                raise InvalidInput(
                    f"its input {port.name!r} is neither a length nor a mask; export it for whole recordings"
                )
            is_mask = len(port.shape) == 2
            inputs.append(np.full((1, len(values))[: len(port.shape)], 1 if is_mask else len(values), port.dtype))
        return inputs
