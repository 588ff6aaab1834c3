"""A lattice as a picture: Graphviz's `dot`, or SVG that needs no other program."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from xml.sax.saxutils import escape

import numpy as np

from wordlattice.core.arrays import Doubles, Ints, Longs
from wordlattice.core.errors import TooLarge

MOST_DRAWN_ARCS, _LONGEST_PATH = 1500, 20_000
_MARGIN, _LANE, _LETTER, _CORNER, _NODE_GAP = 24, 24, 7.4, 8, 12
_BEST, _OTHER = "#c2410c", "#2563eb"
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f\ufffe\uffff]")


@dataclass(frozen=True, slots=True, eq=False)
class Picture:
    """What is drawn of a lattice. Arcs are sorted by source."""

    time: Doubles  # [node] seconds
    source: Ints  # [arc]
    target: Ints  # [arc]
    word: Sequence[str]  # [arc] empty for silence
    posterior: Doubles  # [arc]
    best_arcs: Longs
    beam: float  # to which the lattice was pruned for it

    def __post_init__(self) -> None:
        if len(self.word) > _LONGEST_PATH:
            raise TooLarge(f"a drawing can show {_LONGEST_PATH} arcs, and the best path alone has {len(self.word)}")


def _labels(picture: Picture) -> list[str]:
    words = (_UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", word) for word in picture.word)
    arcs = zip(words, picture.posterior.tolist(), strict=True)
    return [f"{word} {posterior:.2g}" if word else "" for word, posterior in arcs]


def write_dot(picture: Picture) -> str:
    """Write a picture in Graphviz's DOT language.

    Nodes show their times, and arcs their words and posteriors. Silence is dashed, and the best path is red.
    """
    lines = ["digraph lattice {", "  rankdir=LR;", "  node [shape=ellipse, fontsize=10];"]
    lines += [f'  {node} [label="{time:.2f}"];' for node, time in enumerate(picture.time.tolist())]
    best = set(picture.best_arcs.tolist())
    for arc, label in enumerate(_labels(picture)):
        text = label.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        look = f'color="{_BEST if arc in best else _OTHER}", penwidth={0.5 + 2.5 * picture.posterior[arc]:.2f}'
        style = "" if label else ", style=dashed"
        lines.append(f'  {picture.source[arc]} -> {picture.target[arc]} [label="{text}", {look}{style}];')
    return "\n".join([*lines, "}", ""])


def write_svg(picture: Picture) -> str:
    """Write a picture as SVG.

    Nodes stand in order of time on a base line, and each arc is a bracket over them: the likelier, the lower.
    """
    labels, best = _labels(picture), set(picture.best_arcs.tolist())
    x = _positions(picture, labels)
    lanes = _lanes(picture)
    base = _MARGIN + _LANE * (max(lanes) + 1)
    width, height = x[-1] + _MARGIN, base + _MARGIN + 8
    lines, texts = [], []
    for arc, (label, lane) in enumerate(zip(labels, lanes, strict=True)):
        left, right, top = x[picture.source[arc]], x[picture.target[arc]], base - _LANE * (lane + 1)
        weight, bend = float(picture.posterior[arc]) ** 0.5, min(_CORNER, (right - left) // 2)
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
    for left, time in zip(x, picture.time.tolist(), strict=True):
        texts.append(f'<circle cx="{left}" cy="{base}" r="3" fill="#111827" stroke="none"/>')
        if left - labelled >= 44:
            texts.append(f'<text x="{left}" y="{base + 18}" font-size="10">{time:.2f}</text>')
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


def _positions(picture: Picture, labels: list[str]) -> list[int]:
    """Each node as far left as the labels before it allow."""
    x, first, target = (
        [_MARGIN] * len(picture.time),
        picture.source.searchsorted(np.arange(len(picture.time))).tolist(),
        picture.target.tolist(),
    )
    for node in range(len(x) - 1):
        x[node + 1] = max(x[node + 1], x[node] + _NODE_GAP)
        for arc in range(first[node], first[node + 1]):
            columns = sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in labels[arc])
            x[target[arc]] = max(x[target[arc]], x[node] + round(_LETTER * columns) + 2 * _CORNER * bool(columns))
    return x


def _lanes(picture: Picture) -> list[int]:
    """The best path takes the lowest lane, and each other arc the lowest that is free from its source to its target."""
    rank, lanes = -picture.posterior, [0] * len(picture.word)
    rank[picture.best_arcs] = -2
    taken = [0] * len(picture.time)  # a bit for each lane, from a node to the next
    for arc in np.argsort(rank, kind="stable").tolist():
        under, busy = range(picture.source[arc], picture.target[arc]), 0
        for node in under:
            busy |= taken[node]
        lanes[arc] = (~busy & (busy + 1)).bit_length() - 1
        for node in under:
            taken[node] |= 1 << lanes[arc]
    return lanes
