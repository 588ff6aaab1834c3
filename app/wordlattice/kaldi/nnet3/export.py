"""Writes a network as ONNX, for input of any length. Each node is computed only at the frames that are needed."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from wordlattice.acoustics.onnx_graph import OnnxGraph
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import shown
from wordlattice.kaldi.nnet3.descriptors import Descriptor
from wordlattice.kaldi.nnet3.layers import LAYERS, Value, linear, rescaled
from wordlattice.kaldi.nnet3.network import FEATURES, IVECTOR, OUTPUT, Frames, Nnet, Node, read_nnet
from wordlattice.kaldi.objects import Reader
from wordlattice.kaldi.transitions import read_transition_model

_TO_THE_END = 2**31 - 1


class Shape(NamedTuple):
    """The input is the frames from `left` before the first frame of output to `right` after the last."""

    left: int
    right: int
    features: int
    ivector: int  # 0 if it takes none


class _Exporter(OnnxGraph):
    def __init__(self, nnet: Nnet, subsampling: int) -> None:
        super().__init__()
        self.frames, self.varying = nnet.frames(subsampling), {FEATURES}
        span = Frames(0, 0, 1)
        for frames in self.frames.values():
            span = span.joined(frames)
        self.frames |= dict.fromkeys(nnet.inputs, span)
        widths = sorted(nnet.inputs.items())  # the features come first
        self.values = {name: Value(self.input(name, "frames", width), width) for name, width in widths}
        self.shape = Shape(-span.first, span.last, nnet.inputs[FEATURES], nnet.inputs.get(IVECTOR, 0))

    def add(self, name: str, node: Node) -> None:
        x = self.beside([self.evaluate(node.source, self.frames[name].shifted(t)) for t in node.time_offsets])
        if node.columns:
            first, end = node.columns
            if not 0 <= first < end <= x.width:
                raise InvalidInput(f"it takes values {first} to {end} of {x.width}")
            x = Value(self.cut(x.name, 1, first, end), end - first)
        self.values[name] = LAYERS[node.component.kind](self, node.component, x) if node.component else x
        if self.varies(node.source):
            self.varying.add(name)

    def varies(self, descriptor: Descriptor) -> bool:
        return any(source in self.varying for source, _ in descriptor.reads())

    def evaluate(self, descriptor: Descriptor, frames: Frames) -> Value:
        kind, value = descriptor.kind, descriptor.value
        if kind == "Node":
            return self.at(descriptor.node, frames)
        if kind == "Const":
            x = self.at(FEATURES, frames)
            return linear(self, x, np.zeros((descriptor.width, x.width)), [value])
        if kind == "Steady" and self.varies(descriptor):
            raise InvalidInput("ReplaceIndex and Round can be run on the i-vector only")
        parts = [
            self.evaluate(part, frames.shifted(int(value) if kind == "Offset" else 0)) for part in descriptor.parts
        ]
        if kind == "Scale":
            return rescaled(self, parts[0], value)
        if kind == "Sum":
            if len({part.width for part in parts}) > 1:
                raise InvalidInput("it sums values of different widths")
            return Value(self.op("Sum", *(part.name for part in parts)), parts[0].width)
        return self.beside(parts)

    def at(self, name: str, wanted: Frames) -> Value:
        x, held = self.values[name], self.frames[name]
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


def export(reader: Reader, subsampling: int, path: Path) -> Shape:
    """From the start of a model file. The network that is written gives log-likelihoods."""
    pdfs, nnet = read_transition_model(reader).pdfs, read_nnet(reader, LAYERS)
    exporter = _Exporter(nnet, subsampling)
    for name, node in nnet.nodes.items():
        try:
            exporter.add(name, node)
        except InvalidInput as error:
            raise InvalidInput(f"node {shown(name)}: {error}") from None
        except (ValueError, TypeError, IndexError, AttributeError, ZeroDivisionError):
            raise InvalidInput(f"node {shown(name)}: the sizes of its parameters don't agree") from None
    output = exporter.values[OUTPUT]
    if output.width != pdfs or len(nnet.priors) not in (0, pdfs):
        raise InvalidInput(f"it has {pdfs} pdfs, but {output.width} outputs and {len(nnet.priors)} priors")
    if len(nnet.priors):
        output = rescaled(exporter, output, offset=-np.log(np.maximum(nnet.priors, 1e-20)))
    exporter.save(output.name, path)
    return exporter.shape
