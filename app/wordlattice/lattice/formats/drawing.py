"""A lattice as a picture: Graphviz's `dot`, or SVG that needs no other program."""

import re
import unicodedata
from collections.abc import Callable
from xml.sax.saxutils import escape

import numpy as np

from wordlattice.core.arrays import Ints
from wordlattice.core.errors import TooLarge
from wordlattice.lattice.editing import pruned_to_fit
from wordlattice.lattice.lattice import Lattice
from wordlattice.lattice.paths import best_paths

_MOST_ARCS, _LONGEST_PATH = 1500, 20_000
_MARGIN, _LANE, _LETTER, _CORNER, _NODE_GAP = 24, 24, 7.4, 8, 12
_BEST, _OTHER = "#c2410c", "#2563eb"
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f\ufffe\uffff]")


def drawn(lattice: Lattice, frame_shift: float, write: Callable[[Lattice, Ints, float], str]) -> tuple[str, Lattice]:
    """The picture, and as much of the lattice as it shows."""
    lattice = pruned_to_fit(lattice, _MOST_ARCS)
    if len(lattice.word) > _LONGEST_PATH:
        raise TooLarge(f"a drawing can show {_LONGEST_PATH} arcs, and the best path alone has {len(lattice.word)}")
    return write(lattice, best_paths(lattice, 1)[0], frame_shift), lattice


def _labels(lattice: Lattice) -> list[str]:
    words = [_UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", word) for word in lattice.words]
    arcs = zip(lattice.word.tolist(), lattice.posterior.tolist(), strict=True)
    return [f"{words[word]} {posterior:.2g}" if word else "" for word, posterior in arcs]


def write_dot(lattice: Lattice, best_arcs: Ints, frame_shift: float) -> str:
    """Nodes show their times, and arcs their words and posteriors. Silence is dashed, and the best path is red."""
    lines = ["digraph lattice {", "  rankdir=LR;", "  node [shape=ellipse, fontsize=10];"]
    lines += [f'  {node} [label="{time:.2f}"];' for node, time in enumerate((lattice.frame * frame_shift).tolist())]
    best = set(best_arcs.tolist())
    for arc, label in enumerate(_labels(lattice)):
        text = label.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        look = f'color="{_BEST if arc in best else _OTHER}", penwidth={0.5 + 2.5 * lattice.posterior[arc]:.2f}'
        style = "" if label else ", style=dashed"
        lines.append(f'  {lattice.source[arc]} -> {lattice.target[arc]} [label="{text}", {look}{style}];')
    return "\n".join([*lines, "}", ""])


def write_svg(lattice: Lattice, best_arcs: Ints, frame_shift: float) -> str:
    """Nodes stand in order of time on a base line, and each arc is a bracket over them: the likelier, the lower."""
    labels, best = _labels(lattice), set(best_arcs.tolist())
    x = _positions(lattice, labels)
    lanes = _lanes(lattice, best_arcs)
    base = _MARGIN + _LANE * (max(lanes) + 1)
    width, height = x[-1] + _MARGIN, base + _MARGIN + 8
    lines, texts = [], []
    for arc, (label, lane) in enumerate(zip(labels, lanes, strict=True)):
        left, right, top = x[lattice.source[arc]], x[lattice.target[arc]], base - _LANE * (lane + 1)
        weight, bend = float(lattice.posterior[arc]) ** 0.5, min(_CORNER, (right - left) // 2)
        colour, dashes = _BEST if arc in best else _OTHER, "" if label else ' stroke-dasharray="3 3"'
        lines.append(
            f'<path d="M{left} {base}V{top + bend}Q{left} {top} {left + bend} {top}H{right - bend}'
            f'Q{right} {top} {right} {top + bend}V{base}" stroke="{colour}" stroke-width="{0.7 + 2 * weight:.1f}" '
            f'opacity="{0.3 + 0.7 * weight:.2f}"{dashes}/>'
        )
        if label:
            shade = "#111827" if weight > 0.3 else "#6b7280"
            texts.append(f'<text x="{(left + right) // 2}" y="{top - 5}" fill="{shade}">{escape(label)}</text>')
    labelled = -100
    for left, frame in zip(x, lattice.frame.tolist(), strict=True):
        texts.append(f'<circle cx="{left}" cy="{base}" r="3" fill="#111827" stroke="none"/>')
        if left - labelled >= 44:
            texts.append(f'<text x="{left}" y="{base + 18}" font-size="10">{frame * frame_shift:.2f}</text>')
            labelled = left
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}">',
            '<rect width="100%" height="100%" fill="#fff"/>',
            '<g fill="none">',
            *lines,
            '</g><g font-family="monospace" font-size="12" text-anchor="middle" stroke="#fff" stroke-width="3" '
            'paint-order="stroke">',
            *texts,
            "</g></svg>\n",
        ]
    )


def _positions(lattice: Lattice, labels: list[str]) -> list[int]:
    """Each node as far left as the labels before it allow."""
    x, first, target = [_MARGIN] * len(lattice.frame), lattice.first_arc.tolist(), lattice.target.tolist()
    for node in range(len(x) - 1):
        x[node + 1] = max(x[node + 1], x[node] + _NODE_GAP)
        for arc in range(first[node], first[node + 1]):
            columns = sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in labels[arc])
            x[target[arc]] = max(x[target[arc]], x[node] + round(_LETTER * columns) + 2 * _CORNER * bool(columns))
    return x


def _lanes(lattice: Lattice, best_arcs: Ints) -> list[int]:
    """The best path takes the lowest lane, and each other arc the lowest that is free from its source to its target."""
    rank, lanes = -lattice.posterior, [0] * len(lattice.word)
    rank[best_arcs] = -2
    taken = [0] * len(lattice.frame)  # a bit for each lane, from a node to the next
    for arc in np.argsort(rank, kind="stable").tolist():
        under, busy = range(lattice.source[arc], lattice.target[arc]), 0
        for node in under:
            busy |= taken[node]
        lanes[arc] = (~busy & (busy + 1)).bit_length() - 1
        for node in under:
            taken[node] |= 1 << lanes[arc]
    return lanes
