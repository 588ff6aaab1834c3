"""Words and phrases in passages. A phrase's posterior is that of the paths that hold its spans one after another."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Flags, Longs, offsets_of, readonly
from wordlattice.jit.compile import i64, kernel
from wordlattice.kws.passages import ARC, LEAST_PHRASE, PASSAGE_MS, SPAN, PassageArcs, PassageSpans, place_of

LONGEST_PAUSE_MS = 2000
RANKS, POSTERIOR_STEPS = 1_000_000, 100_000_000


class Pool(NamedTuple):
    """Any number of passages as one lattice, in which no arc leads from one to another."""

    spans: PassageSpans
    recording: Longs  # [span] its sequence
    side: Longs  # [span]
    owned: Flags  # [span] whether it starts in its passage's own minute
    arcs: PassageArcs
    first: Longs  # [node] its first arc


class Found(NamedTuple):
    """Occurrences of phrases of one length."""

    spans: Longs  # [occurrence, position]
    posterior: Doubles
    confidence: Doubles


def pooled(rows: Sequence[tuple[int, bytes, bytes]]) -> Pool:
    """Join passages into one pool, from each one's id (made with its recording's sequence), spans and arcs."""
    ids, span_blobs, arc_blobs = zip(*rows, strict=True) if rows else ((), (), ())
    spans, arcs = np.frombuffer(b"".join(span_blobs), SPAN), np.frombuffer(bytearray().join(arc_blobs), ARC)
    span_counts, arc_counts = (
        np.fromiter(map(len, blobs), np.int64) // kind.itemsize
        for blobs, kind in ((span_blobs, SPAN), (arc_blobs, ARC))
    )
    recording, side, number = (np.repeat(column, span_counts) for column in place_of(np.array(ids, np.int64)))
    first = _join(arcs, offsets_of(arc_counts), offsets_of(span_counts))
    return Pool(spans, recording, side, spans["start"] // PASSAGE_MS == number, arcs, first)


@kernel
def _join(arcs: PassageArcs, arc_offsets: Longs, span_offsets: Longs) -> Longs:
    """Renumber each passage's nodes and spans in place, so that they follow the one before.

    Returns each node's first arc.
    """
    first, nodes = np.zeros(2 * len(arcs) + 2, np.int64), 0
    for passage in range(len(arc_offsets) - 1):
        base = nodes
        for arc in arcs[arc_offsets[passage] : arc_offsets[passage + 1]]:
            arc.source, arc.target = arc.source + base, arc.target + base
            arc.span += span_offsets[passage] * (arc.span >= 0)
            first[arc.source + 1] += 1
            nodes = max(nodes, arc.target + 1)
    return np.cumsum(first[: nodes + 1])


def trust_of(pool: Pool) -> Doubles:
    """[span] By how much calibration lessens its posterior."""
    posterior, confidence = (pool.spans[name].astype(np.float64) for name in ("posterior", "confidence"))
    return np.minimum(confidence / np.maximum(posterior, LEAST_PHRASE), 1)


def occurrences(pool: Pool, allowed: Sequence[Flags]) -> Found:
    """Find phrases in a pool, as a factor transducer in Kaldi's keyword search would.

    `allowed` says which spans may stand in each of two or more positions. A phrase's confidence is its posterior,
    lessened for each word by as much as calibration lessens the word's own, and rounded down to four places. So no
    phrase is more confident than a part of it, which lets a search stop early.
    """
    opening = allowed[0] & pool.owned
    arcs = pool.arcs[np.append(opening, False)[pool.arcs["span"]]]
    phrase, node = (np.cumsum(opening) - 1)[arcs["span"]], arcs["target"].astype(np.int64)
    mass, spans = arcs["posterior"].astype(np.float64), np.flatnonzero(opening)[:, None]
    for mask in allowed[1:]:
        order, latest = np.argsort(phrase, kind="stable"), pool.spans["end"][spans[:, -1]] + LONGEST_PAUSE_MS
        reached = (phrase[order], node[order], mass[order])
        parent, span, total, phrase, node, mass = _extend(
            pool.arcs, pool.first, pool.spans, readonly(mask), latest, *reached
        )
        spans, total = np.column_stack((spans[parent], span)), np.minimum(total, 1)
    return Found(spans, total, np.floor(total * trust_of(pool)[spans].prod(1) * 1e4 + 0.05) / 1e4)


@kernel
def _extend(
    arcs: PassageArcs,
    first: Longs,
    spans: PassageSpans,
    allowed: Flags,
    latest: Longs,
    phrase: Longs,
    node: Longs,
    mass: Doubles,
) -> tuple[Longs, Longs, Doubles, Longs, Longs, Doubles]:
    """Extend phrases by one allowed span, with a forward pass through the silences after them.

    Each phrase has a posterior at some nodes. Returns the longer phrases, and the same for them.
    """
    here, by_span, number = np.zeros(len(first)), np.zeros(len(spans)), np.full(len(spans), -1)
    touched, flow = np.empty(len(arcs), np.int64), np.empty(len(arcs))
    parents, lasts, totals = [0][:0], [0][:0], [0.0][:0]  # empty lists, of a type that numba can tell
    phrases, nodes, masses = [0][:0], [0][:0], [0.0][:0]
    row = 0
    while row < len(phrase):
        parent, at, high, count, oldest = phrase[row], node[row], node[row], 0, len(totals)
        while row < len(phrase) and phrase[row] == parent:
            here[node[row]] += mass[row]
            at, high, row = min(at, node[row]), max(high, node[row]), row + 1
        while at <= high:
            for arc in range(first[at], first[at + 1] if here[at] > 0 else 0):
                span, onward = arcs[arc].span, here[at] * arcs[arc].onward
                if span < 0:
                    here[arcs[arc].target] += onward
                    high = max(high, arcs[arc].target)
                elif allowed[span] and spans[span].start <= latest[parent]:
                    by_span[span] += onward
                    touched[count], flow[count], count = arc, onward, count + 1
            here[at], at = 0.0, at + 1
        for at in range(count):
            span = i64(arcs[touched[at]].span)
            if by_span[span] >= LEAST_PHRASE:
                number[span] = len(totals)
                parents.append(parent)
                lasts.append(span)
                totals.append(by_span[span])
            by_span[span] = 0.0
            if number[span] >= oldest:
                phrases.append(number[span])
                nodes.append(i64(arcs[touched[at]].target))
                masses.append(flow[at])
    return np.array(parents), np.array(lasts), np.array(totals), np.array(phrases), np.array(nodes), np.array(masses)
