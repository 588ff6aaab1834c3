"""A network as its model file gives it, and the frames at which each of its nodes is needed."""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import quoted, split_lines
from wordlattice.kaldi.io import KaldiReader
from wordlattice.kaldi.nnet3.components import Component, check_width, read_component
from wordlattice.kaldi.nnet3.descriptors import MAX_OFFSET, Descriptor, parse_descriptor

FEATURES, IVECTOR, OUTPUT = "input", "ivector", "output"
"""The names that Kaldi's decoders expect of nodes."""
MAX_INPUT = 4096
_SETTING = re.compile(r"(?<![\w-])([\w-]++)=((?:\S++|\s++(?![\w-]++=|$))*+)")


class Node(NamedTuple):
    """A node of the network: a component, or a range of columns, applied to a descriptor."""

    source: Descriptor
    component: Component | None = None
    columns: tuple[int, int] | None = None  # the first and the end, if it takes only some

    @property
    def time_offsets(self) -> list[int]:
        """The frames of its input that it reads, relative to that of its output."""
        return self.component.time_offsets if self.component else [0]

    def reads(self) -> Iterator[tuple[str, int]]:
        """Each node that it reads, and at what offset in time."""
        return ((name, offset + more) for name, offset in self.source.reads() for more in self.time_offsets)


class Frames(NamedTuple):
    """Every `step`th frame, from `first` after the first frame of output to `last` after the last one."""

    first: int
    last: int
    step: int

    def shifted(self, offset: int) -> "Frames":
        """The same frames, so many later."""
        return Frames(self.first + offset, self.last + offset, self.step)

    def joined(self, other: "Frames") -> "Frames":
        """The least regular range that holds both."""
        step = math.gcd(self.step, other.step, self.first - other.first)
        return Frames(min(self.first, other.first), max(self.last, other.last), step)


@dataclass(frozen=True, slots=True, eq=False)
class Nnet:
    """A feed-forward nnet3 network."""

    inputs: dict[str, int]  # their widths
    nodes: dict[str, Node]  # those that the output needs, each after those that it reads
    priors: np.ndarray  # [pdf] or empty

    def frames(self, subsampling: int) -> dict[str, Frames]:
        """Where each node and input is needed, for output at every so many frames."""
        needed = {OUTPUT: Frames(0, 0, subsampling)}
        for name, node in reversed(self.nodes.items()):
            for source, offset in node.reads():
                frames = needed[name].shifted(offset)
                needed[source] = frames.joined(needed.get(source, frames))
        if max(max(-frames.first, frames.last) for frames in needed.values()) > MAX_OFFSET:
            raise InvalidInput(f"its network looks more than {MAX_OFFSET} frames away")
        return needed


def read_nnet(reader: KaldiReader, runnable: Collection[str]) -> Nnet:
    """Read an `AmNnetSimple`.

    The reader stands after the transition model. A component whose type isn't `runnable` is refused.
    """
    reader.expect("<Nnet3>")
    lines = [line.split(None, 1) for line in split_lines(reader.paragraph()) if line.strip()]
    reader.expect("<NumComponents>")
    components = {}
    for _ in range(reader.count()):
        reader.expect("<ComponentName>")
        name, kind = reader.token(), reader.token().strip("<>")
        if kind not in runnable:
            raise InvalidInput(f"its component {quoted(name)} is a {kind[:60]}, which can't be run; TDNNs and CNNs can")
        components[name] = read_component(reader, kind)
    reader.expect("</Nnet3>")
    for token in ("<LeftContext>", "<RightContext>"):
        reader.expect(token)
        reader.integer()
    reader.expect("<Priors>")
    priors = reader.array().ravel()
    try:
        return _connect([(kind, dict(_SETTING.findall(rest))) for kind, rest in lines], components, priors)
    except KeyError as error:
        raise InvalidInput(f"its network lacks {quoted(error.args[0])}") from None
    except CycleError as error:
        raise InvalidInput(f"its network is recurrent, at node {quoted(error.args[1][0])}, and can't be run") from None
    except ValueError as error:
        raise InvalidInput(f"its list of nodes is damaged ({str(error)[:100]})") from None


def _connect(lines: list[tuple[str, dict[str, str]]], components: dict[str, Component], priors: np.ndarray) -> Nnet:
    settings = {values["name"]: (kind, values) for kind, values in lines}
    inputs, nodes, waiting = dict[str, int](), dict[str, Node](), [OUTPUT]
    while waiting:
        if (name := waiting.pop()) in nodes:
            continue
        kind, values = settings[name]
        if kind == "input-node":
            inputs[name] = check_width(int(values["dim"]), f"the dim of {quoted(name)}", MAX_INPUT)
            continue
        if kind == "dim-range-node":
            first = int(values["dim-offset"])
            node = Node(Descriptor("Node", node=values["input-node"]), columns=(first, first + int(values["dim"])))
        else:
            node = Node(parse_descriptor(values["input"]), components[values["component"]] if name != OUTPUT else None)
        nodes[name] = node
        waiting += [source for source, _ in node.reads()]
    if not {FEATURES} <= inputs.keys() <= {FEATURES, IVECTOR}:
        raise InvalidInput(f"its network's inputs are {', '.join(inputs)}; it can be given {FEATURES} and {IVECTOR}")
    order = TopologicalSorter({name: [source for source, _ in node.reads()] for name, node in nodes.items()})
    return Nnet(inputs, {name: nodes[name] for name in order.static_order() if name in nodes}, priors)
