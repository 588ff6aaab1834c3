"""Descriptors: the expressions that make a node's input of other nodes' outputs."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import quoted

MAX_DEPTH = 64
MAX_OFFSET = 10_000

_TOKEN = re.compile(r"[(),]|[^\s(),]+")


class Descriptor(NamedTuple):
    """An nnet3 descriptor.

    `Node` reads `node`. `Offset` and `Scale` apply `value` to their part. `Const` is `value`, `width` times over.
    `Steady` picks another frame of its part, which is right only for a part that doesn't change over time.
    """

    kind: str
    parts: tuple["Descriptor", ...] = ()
    node: str = ""
    value: float = 0
    width: int = 0

    def reads(self) -> Iterator[tuple[str, int]]:
        """Each node that it reads, and at what offset in time."""
        if self.kind == "Node":
            yield self.node, 0
        for part in self.parts:
            for node, offset in part.reads():
                yield node, offset + (int(self.value) if self.kind == "Offset" else 0)


def parse_descriptor(text: str) -> Descriptor:
    """Parse a descriptor such as `Append(Offset(input, -1), input)`."""
    tokens = _TOKEN.findall(text)[::-1]
    try:
        descriptor = _expression(tokens, MAX_DEPTH)
        if not tokens:
            return descriptor
    except (IndexError, ValueError):
        pass
    raise InvalidInput(f"the descriptor {quoted(text)} is malformed")


def _expression(tokens: list[str], depth: int) -> Descriptor:
    """Takes its tokens from the end of the list."""
    name, parts = tokens.pop(), list[Descriptor]()
    if tokens[-1:] != ["("]:
        return Descriptor("Node", node=name)
    if depth == 0:
        raise InvalidInput(f"a descriptor is nested more than {MAX_DEPTH} deep")
    while (mark := tokens.pop()) != ")":
        if mark != ("," if parts else "("):
            raise ValueError(mark)
        parts.append(_expression(tokens, depth - 1))
    match name, parts:
        case "Append" | "Sum", _:
            return Descriptor(name, tuple(parts))
        case "Offset", [part, frames] | [part, frames, Descriptor(node="0")] if abs(int(frames.node)) <= MAX_OFFSET:
            return Descriptor(name, (part,), value=int(frames.node))
        case "Scale", [factor, part]:
            return Descriptor(name, (part,), value=float(factor.node))
        case "Const", [value, width] if 0 < int(width.node) <= MAX_OFFSET:
            return Descriptor(name, value=float(value.node), width=int(width.node))
        case ("ReplaceIndex", [part, Descriptor(node="t"), _]) | ("Round", [part, _]):
            return Descriptor("Steady", (part,))
    raise InvalidInput(f"its network uses the descriptor {quoted(name)} in a way that can't be run")
