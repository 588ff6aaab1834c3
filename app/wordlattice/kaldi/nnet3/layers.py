"""What each type of component computes at test time, as ONNX operations on a frames x values matrix."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from wordlattice.acoustic.runtime.onnx_builder import OnnxGraph
from wordlattice.core.errors import InvalidInput
from wordlattice.kaldi.io import bounded
from wordlattice.kaldi.nnet3.components import CONVOLUTION, Component

_LEAST_SQUARE = np.float32(2.0**-66)
_LEAST_SCALE = 1e-4


class Value(NamedTuple):
    """A frames x `width` matrix in the ONNX graph."""

    name: str
    width: int


Layer = Callable[[OnnxGraph, Component, Value], Value]
"""Its input holds the frames at the component's time offsets, side by side."""


def _require(width: int, x: Value) -> None:
    if width != x.width:
        raise InvalidInput(f"it takes {width} values, but is given {x.width}")


def _blocks(graph: OnnxGraph, x: Value, size: int) -> str:
    """Frames x blocks x `size`."""
    _require(x.width // size * size, x)
    return graph.op("Reshape", x.name, np.array([-1, x.width // size, size]))


def _flat(graph: OnnxGraph, name: str, width: int) -> Value:
    return Value(graph.op("Reshape", name, np.array([-1, width])), width)


def linear(graph: OnnxGraph, x: Value, matrix: np.ndarray, bias: Any = None) -> Value:
    """Multiply by a matrix that has a row for each output, and add the bias."""
    _require(matrix.shape[1], x)
    y = Value(graph.op("MatMul", x.name, bounded(matrix, "it").T.astype(np.float32)), len(matrix))
    return rescaled(graph, y, offset=bias)


def rescaled(graph: OnnxGraph, x: Value, scale: Any = None, offset: Any = None) -> Value:
    """Scale and shift each value.

    A scale or offset that is narrower than the input repeats. An empty one does nothing.
    """
    name = x.name
    for operation, given in (("Mul", scale), ("Add", offset)):
        if given is not None and np.size(given):
            values = np.asarray(bounded(given, "it"), np.float32).ravel()
            _require(x.width // len(values) * len(values), x)
            name = graph.op(operation, name, np.resize(values, (1, x.width)))
    return Value(name, x.width)


def _affine(graph: OnnxGraph, component: Component, x: Value) -> Value:
    return linear(graph, x, component["LinearParams"], component["BiasParams"])


def _block_affine(graph: OnnxGraph, component: Component, x: Value) -> Value:
    matrix, blocks = component["LinearParams"], component["NumBlocks"]
    _require(blocks * matrix.shape[1], x)
    diagonal = np.kron(np.eye(blocks), np.ones((len(matrix) // blocks, matrix.shape[1])))
    return linear(graph, x, diagonal * np.tile(matrix, blocks), component["BiasParams"])


def _convolution(graph: OnnxGraph, component: Component, x: Value) -> Value:
    """Each height of the output is one matrix's product with a patch of the input, which is 0 beyond its edges."""
    filters, height, heights = component["NumFiltersIn"], component["HeightIn"], np.arange(component["HeightOut"])
    times, (time, rise) = component.time_offsets, component["Offsets"].reshape(-1, 2).T
    if component["RequiredTimeOffsets"].tolist() != times:
        raise InvalidInput("a convolution with optional time offsets can't be run")
    _require(len(times) * height * filters, x)
    read = heights[:, None] * component["HeightSubsampleOut"] + rise
    rows = np.where((read >= 0) & (read < height), np.searchsorted(times, time) * height + read, len(times) * height)
    padded = graph.op("Pad", _blocks(graph, x, filters), np.array([0, 0, 0, 0, 1, 0]))
    patches = _flat(graph, graph.op("Gather", padded, rows.ravel(), axis=1), len(time) * filters)
    y = _affine(graph, component, patches)
    return _flat(graph, y.name, len(heights) * y.width)


def _batch_norm(graph: OnnxGraph, component: Component, x: Value) -> Value:
    """A network that was never trained has no statistics, and is taken to have a variance of 1."""
    variance = np.maximum(component["StatsVar"], 0) if component["Count"] else np.ones(component["BlockDim"])
    scale = component["TargetRms"] / np.sqrt(variance + component["Epsilon"])
    return rescaled(graph, x, scale, -scale * component["StatsMean"] if component["Count"] else None)


def _normalize(graph: OnnxGraph, component: Component, x: Value) -> Value:
    size, target = component.fields.get("BlockDim", x.width), np.float32(component.fields.get("TargetRms", 1))
    blocks = _blocks(graph, x, size)
    square = graph.op("ReduceMean", graph.op("Mul", blocks, blocks), np.array([2]))
    deviation = graph.op("Sqrt", graph.op("Max", square, np.array(_LEAST_SQUARE)))
    y = graph.op("Mul", blocks, graph.op("Div", np.array(target), deviation))
    if not component.fields.get("AddLogStddev"):
        return _flat(graph, y, x.width)
    return _flat(graph, graph.op("Concat", y, graph.op("Log", deviation), axis=2), x.width + x.width // size)


def _pnorm(graph: OnnxGraph, component: Component, x: Value) -> Value:
    groups = _blocks(graph, x, x.width // component["OutputDim"])
    return Value(graph.op("ReduceL2", groups, np.array([2]), keepdims=0), component["OutputDim"])


def _across_blocks(operation: str) -> Layer:
    def layer(graph: OnnxGraph, component: Component, x: Value) -> Value:
        width = component["OutputDim"]
        y = Value(graph.op(operation, _blocks(graph, x, width), np.array([1]), keepdims=0), width)
        return rescaled(graph, y, component.fields.get("Scale"))

    return layer


def _sum_groups(graph: OnnxGraph, component: Component, x: Value) -> Value:
    _require(component["Sizes"].sum(), x)
    return linear(graph, x, np.repeat(np.eye(len(component["Sizes"])), component["Sizes"], 1))


def _permute(graph: OnnxGraph, component: Component, x: Value) -> Value:
    columns = np.rint(component["ColumnMap"]).astype(np.int64)
    if sorted(columns.tolist()) != list(range(x.width)):
        raise InvalidInput(f"it is no permutation of the {x.width} values that it is given")
    return Value(graph.op("Gather", x.name, columns, axis=1), x.width)


def _scale_and_offset(graph: OnnxGraph, component: Component, x: Value) -> Value:
    scales = component["Scales"]
    return rescaled(graph, x, np.copysign(np.maximum(np.abs(scales), _LEAST_SCALE), scales), component["Offsets"])


def _function(operation: str) -> Layer:
    return lambda graph, _, x: Value(graph.op(operation, x.name), x.width)


def _scaled_by(field: str) -> Layer:
    return lambda graph, component, x: rescaled(graph, x, component.fields.get(field))


def _unchanged(graph: OnnxGraph, component: Component, x: Value) -> Value:
    return x


LAYERS: dict[str, Layer] = {
    "AffineComponent": _affine,
    "FixedAffineComponent": _affine,
    "NaturalGradientAffineComponent": _affine,
    "TdnnComponent": _affine,
    "LinearComponent": lambda graph, component, x: linear(graph, x, component["Params"]),
    "BlockAffineComponent": _block_affine,
    CONVOLUTION: _convolution,
    "BatchNormComponent": _batch_norm,
    "NormalizeComponent": _normalize,
    "RectifiedLinearComponent": _function("Relu"),
    "SigmoidComponent": _function("Sigmoid"),
    "TanhComponent": _function("Tanh"),
    "SoftmaxComponent": _function("Softmax"),
    "LogSoftmaxComponent": _function("LogSoftmax"),
    "PnormComponent": _pnorm,
    "SumGroupComponent": _sum_groups,
    "SumBlockComponent": _across_blocks("ReduceSum"),
    "ElementwiseProductComponent": _across_blocks("ReduceProd"),
    "PermuteComponent": _permute,
    "FixedScaleComponent": _scaled_by("Scales"),
    "PerElementScaleComponent": _scaled_by("Params"),
    "NaturalGradientPerElementScaleComponent": _scaled_by("Params"),
    "BackpropTruncationComponent": _scaled_by("Scale"),
    "FixedBiasComponent": lambda graph, component, x: rescaled(graph, x, offset=component["Bias"]),
    "PerElementOffsetComponent": lambda graph, component, x: rescaled(graph, x, offset=component["Offsets"]),
    "ScaleAndOffsetComponent": _scale_and_offset,
    "DropoutComponent": lambda graph, component, x: rescaled(graph, x, 1 - component["DropoutProportion"]),
    "GeneralDropoutComponent": _unchanged,
    "SpecAugmentTimeMaskComponent": _unchanged,
    "ClipGradientComponent": _unchanged,
    "NoOpComponent": _unchanged,
}
