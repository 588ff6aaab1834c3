"""Writes a network as ONNX, for input of any length. Each node is computed only at the frames that are needed."""

from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wordlattice.acoustic.runtime.onnx_builder import OnnxGraph
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import quoted
from wordlattice.kaldi.io import KaldiReader
from wordlattice.kaldi.nnet3.components import check_width
from wordlattice.kaldi.nnet3.descriptors import Descriptor
from wordlattice.kaldi.nnet3.layers import LAYERS, Value, linear, rescaled
from wordlattice.kaldi.nnet3.network import FEATURES, IVECTOR, OUTPUT, Frames, Nnet, Node, read_nnet
from wordlattice.kaldi.transitions import read_transition_model

_TO_THE_END = 2**31 - 1


class Shape(NamedTuple):
    """The context and the widths that an exported network takes.

    The input is the frames from `left` before the first frame of output to `right` after the last.
    """

    left: int
    right: int
    features: int
    ivector: int  # 0 if it takes none


class _Exporter(OnnxGraph):
    def __init__(self, nnet: Nnet, subsampling: int) -> None:
        super().__init__()
        self.frames, self.varying = nnet.frames(subsampling), {FEATURES}
        span = reduce(Frames.joined, self.frames.values(), Frames(0, 0, 1))
        self.frames |= dict.fromkeys(nnet.inputs, span)
        widths = sorted(nnet.inputs.items())  # the features come first
        self.values = {name: Value(self.input(name, "frames", width), width) for name, width in widths}
        self.shape = Shape(-span.first, span.last, nnet.inputs[FEATURES], nnet.inputs.get(IVECTOR, 0))

    def add(self, name: str, node: Node) -> None:
        wanted = [self.frames[name].shifted(offset) for offset in node.time_offsets]
        self.values[name] = self.bottleneck(node, wanted) or self.layer(node, wanted)
        check_width(self.values[name].width, "its width")
        if self.varies(node.source):
            self.varying.add(name)

    def layer(self, node: Node, wanted: list[Frames]) -> Value:
        x = self.beside([self.evaluate(node.source, frames) for frames in wanted])
        if node.columns:
            x = self.columns(x, *node.columns)
        return LAYERS[node.component.kind](self, node.component, x) if node.component else x

    def bottleneck(self, node: Node, wanted: list[Frames]) -> Value | None:
        """A TDNN layer that narrows is multiplied first and shifted in time after, which copies far less."""
        component, span = node.component, reduce(Frames.joined, wanted)
        if component is None or component.kind != "TdnnComponent" or span.step != wanted[0].step:
            return None
        matrix, width = np.vstack(np.hsplit(component["LinearParams"], len(wanted))), len(component["LinearParams"])
        if len(wanted) == 1 or len(matrix) >= matrix.shape[1]:
            return None
        y = linear(self, self.evaluate(node.source, span), matrix)
        parts = (self.columns(y, tap * width, (tap + 1) * width) for tap in range(len(wanted)))
        total = self.sum([self.rows(part, span, frames) for part, frames in zip(parts, wanted, strict=True)])
        return rescaled(self, total, offset=component["BiasParams"])

    def varies(self, descriptor: Descriptor) -> bool:
        return any(source in self.varying for source, _ in descriptor.reads())

    def evaluate(self, descriptor: Descriptor, frames: Frames) -> Value:
        kind, value = descriptor.kind, descriptor.value
        if kind == "Node":
            return self.rows(self.values[descriptor.node], self.frames[descriptor.node], frames)
        if kind == "Const":
            x = self.rows(self.values[FEATURES], self.frames[FEATURES], frames)
            return linear(self, x, np.zeros((descriptor.width, x.width)), [value])
        if kind == "Steady" and self.varies(descriptor):
            raise InvalidInput("ReplaceIndex and Round can be run on the i-vector only")
        parts = [
            self.evaluate(part, frames.shifted(int(value) if kind == "Offset" else 0)) for part in descriptor.parts
        ]
        if kind == "Scale":
            return rescaled(self, parts[0], value)
        return self.sum(parts) if kind == "Sum" else self.beside(parts)

    def sum(self, parts: list[Value]) -> Value:
        if len({part.width for part in parts}) > 1:
            raise InvalidInput("it sums values of different widths")
        return Value(self.op("Sum", *(part.name for part in parts)), parts[0].width)

    def columns(self, x: Value, first: int, end: int) -> Value:
        if not 0 <= first < end <= x.width:
            raise InvalidInput(f"it takes values {first} to {end} of {x.width}")
        return Value(self.cut(x.name, 1, first, end), end - first)

    def rows(self, x: Value, held: Frames, wanted: Frames) -> Value:
        if wanted == held:
            return x
        first, end = (wanted.first - held.first) // held.step, (wanted.last - held.last) // held.step
        return Value(self.cut(x.name, 0, first, end or _TO_THE_END, wanted.step // held.step), x.width)

    def cut(self, name: str, axis: int, first: int, end: int, step: int = 1) -> str:
        return self.op("Slice", name, *(np.array([number]) for number in (first, end, axis, step)))

    def beside(self, parts: list[Value]) -> Value:
        if len(parts) == 1:
            return parts[0]
        return Value(self.op("Concat", *(part.name for part in parts), axis=1), sum(part.width for part in parts))


def export(reader: KaldiReader, subsampling: int, path: Path) -> Shape:
    """Write an nnet3 model as ONNX.

    From the start of a model file. The network that is written gives log-likelihoods.
    """
    pdfs, nnet = read_transition_model(reader).pdfs, read_nnet(reader, LAYERS)
    exporter = _Exporter(nnet, subsampling)
    for name, node in nnet.nodes.items():
        try:
            exporter.add(name, node)
        except InvalidInput as error:
            raise InvalidInput(f"node {quoted(name)}: {error}") from None
        except (ValueError, TypeError, IndexError, AttributeError, ZeroDivisionError):
            raise InvalidInput(f"node {quoted(name)}: the sizes of its parameters don't agree") from None
    output = exporter.values[OUTPUT]
    if output.width != pdfs or len(nnet.priors) not in (0, pdfs):
        raise InvalidInput(f"it has {pdfs} pdfs, but {output.width} outputs and {len(nnet.priors)} priors")
    output = rescaled(exporter, output, offset=-np.log(np.maximum(nnet.priors, 1e-20)))
    exporter.save(output.name, path)
    return exporter.shape
