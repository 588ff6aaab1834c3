"""Post-training quantisation of a network's matrix products to 8 bits, where sample activations show they bear it."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from onnx import TensorProto

from wordlattice.acoustic.runtime.onnx_builder import OnnxGraph
from wordlattice.acoustic.runtime.openvino import INT8_GROUP, Network
from wordlattice.acoustic.runtime.smoothing import smoothing_gains
from wordlattice.core.arrays import Bytes, Floats

MOST_ERROR = 0.015
"""Of a product in 8 bits, as a share of how much its outputs vary."""
_LEAST_WEIGHTS = 1 << 19  # a smaller product takes too little of the time to be worth any error
_MOST_ROWS = 512


class ActivationStats:
    """The inputs that each product gets while the exact networks run."""

    def __init__(self) -> None:
        self._rows: dict[str, list[Floats]] = defaultdict(list)

    def load(self, path: Path) -> Network:
        """Load an exact network that records the inputs of its products whenever it runs."""
        rows = self._rows

        class Watched(Network):
            def run(self, inputs: Sequence[np.ndarray], output: int = 0) -> np.ndarray:
                outputs = self.outputs(inputs)
                for port in list(outputs)[1:]:
                    for name in port.names:
                        rows[name].append(outputs[port][0])
                return outputs[output]

        return Watched(path, "f32")

    def inputs(self, name: str) -> Floats:
        """An even sample of the rows that the named product was given."""
        rows = np.concatenate(self._rows[name])
        return rows[:: -(-len(rows) // _MOST_ROWS)]


def quantized_matmul(graph: OnnxGraph, x: str, matrix: Floats, inputs: Floats) -> str:
    """Add a quantised product to a graph, with channels smoothed as in SmoothQuant (Xiao et al., 2023).

    `x @ matrix`, with 8-bit weights unless that would be too far off on the sample `inputs`. The runtime rounds `x` as
    well, with a scale for each group of channels. A few channels are far louder than the rest and would take all of a
    group's range, so each is first scaled to the size of its weights.
    """
    if matrix.size < _LEAST_WEIGHTS or len(matrix) % INT8_GROUP:
        return graph.op("MatMul", x, matrix)
    gain = smoothing_gains(matrix, inputs)
    levels, zero, step = _in_8_bits(matrix.T / gain)
    exact, weights = inputs @ matrix, ((levels - zero.astype(np.float32)) * step).reshape(matrix.T.shape)
    error = _as_the_runtime_rounds(inputs * gain) @ weights.T - exact
    if not np.square(error).mean() <= MOST_ERROR**2 * exact.var(0).mean():
        return graph.op("MatMul", x, matrix)
    centred = graph.op("Sub", *(graph.op("Cast", part, to=TensorProto.FLOAT) for part in (levels, zero)))
    restored = graph.op("Reshape", graph.op("Mul", centred, step), np.array(matrix.T.shape))
    return graph.op("MatMul", graph.op("Mul", x, gain), graph.op("Transpose", restored, perm=[1, 0]))


def _in_8_bits(rows: Floats) -> tuple[Bytes, Bytes, Floats]:
    """[row, group] The levels of its values, the level of 0, and the step between levels."""
    groups = rows.reshape(len(rows), -1, INT8_GROUP)
    low = groups.min(2, keepdims=True, initial=0)
    step = (groups.max(2, keepdims=True, initial=1e-20) - low) / np.float32(255)
    zero = (-low / step).round()
    return (groups / step + zero).round().clip(0, 255).astype(np.uint8), zero.astype(np.uint8), step


def _as_the_runtime_rounds(rows: Floats) -> Floats:
    groups = rows.reshape(len(rows), -1, INT8_GROUP)
    step = np.abs(groups).max(2, keepdims=True, initial=1e-20) / np.float32(127)
    return ((groups / step).round() * step).reshape(rows.shape)
