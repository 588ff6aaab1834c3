"""The decision tree, which gives each HMM state of a phone in its context a pdf."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wordlattice.core.arrays import Ints, Records, readonly
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import quoted
from wordlattice.jit.compile import kernel
from wordlattice.kaldi.io import KaldiReader

MAX_CONTEXT = 9

_NODE = np.dtype([(name, "i4") for name in ("kind", "key", "children", "size", "yes", "yes_end")], align=True)
"""A leaf's `key` is its pdf, or -1. A split has two children: for the values in [yes, yes_end), and for others."""
_LEAF, _SPLIT, _TABLE = range(3)
_PDF_CLASS = -1  # as a key; the others are positions in the window of phones


@dataclass(frozen=True, slots=True, eq=False)
class Tree:
    """Kaldi's `ContextDependency`, as flat arrays."""

    width: int  # phones in a window: 1 for monophones, 2 for left biphones, 3 for triphones
    centre: int  # the place in it of the phone itself
    nodes: Records  # node 0 is the root, and each node's children are consecutive
    values: Ints

    @property
    def pdf_count(self) -> int:
        """The number of pdfs."""
        return int(self.nodes["key"][self.nodes["kind"] == _LEAF].max(initial=-1)) + 1

    def pdfs(self, windows: Any, pdf_classes: Any) -> Ints:
        """The pdf for each row of phones and pdf class, or -1. Phone 0 stands beyond the edge of the utterance."""
        rows = readonly(windows, np.int32).reshape(len(pdf_classes), self.width)
        return _descend(self.nodes, self.values, rows, readonly(pdf_classes, np.int32))


@kernel
def _descend(nodes: Records, values: Ints, windows: Ints, pdf_classes: Ints) -> Ints:
    """Walk the tree for each row of `windows` and its pdf class, as Kaldi's `EventMap::Map` does. -1 is no leaf."""
    pdfs = np.full(len(windows), -1, np.int32)
    for row in range(len(windows)):
        node = nodes[0]
        while node.kind != _LEAF:
            branch = value = pdf_classes[row] if node.key == _PDF_CLASS else windows[row, node.key]
            if node.kind == _SPLIT:
                branch = 1
                for at in range(node.yes, node.yes_end):
                    branch &= values[at] != value
            if not 0 <= branch < node.size:
                break
            node = nodes[node.children + branch]
        if node.kind == _LEAF:
            pdfs[row] = node.key
    return pdfs


def read_tree(reader: KaldiReader) -> Tree:
    """Read a `tree` file."""
    reader.expect("ContextDependency")
    width, centre = reader.integer(), reader.integer()
    if not 0 <= centre < width:
        raise InvalidInput(f"its central position {centre} is outside its context of {width} phones")
    if width > MAX_CONTEXT:
        raise InvalidInput(f"its context has {width} phones; the limit is {MAX_CONTEXT}")
    reader.expect("ToPdf")
    nodes, values, count = dict[int, tuple[int, ...]](), list[int](), 1
    unfinished = [(iter(range(1)), "EndContextDependency")]  # the children yet to be read, and what closes them
    while unfinished:
        number = next(unfinished[-1][0], None)
        if number is None:
            reader.expect(unfinished.pop()[1])
        elif (kind := reader.token()) in ("CE", "NULL"):
            nodes[number] = (_LEAF, reader.integer() if kind == "CE" else -1, 0, 0, 0, 0)
        elif kind in ("SE", "TE") and _PDF_CLASS <= (key := reader.integer()) < width:
            yes, size = (reader.integers().tolist(), 2) if kind == "SE" else ([], reader.count())
            opening, closing = ("{", "}") if kind == "SE" else ("(", ")")
            reader.expect(opening)
            nodes[number] = (_SPLIT if kind == "SE" else _TABLE, key, count, size, len(values), len(values) + len(yes))
            unfinished.append((iter(range(count, count + size)), closing))
            values += yes
            count += size
        else:
            raise InvalidInput(f"its node {quoted(kind)} before byte {reader.at} is damaged")
    return Tree(width, centre, readonly([nodes[number] for number in range(count)], _NODE), readonly(values, np.int32))
