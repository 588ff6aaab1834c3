"""The word index: where each word may have been said, and how probable that is."""

from dataclasses import dataclass

import numpy as np

from wordlattice.core.arrays import Doubles, Ints, Longs, readonly
from wordlattice.jit.compile import kernel
from wordlattice.lattice.lattice import Lattice

MIN_POSTERIOR = 0.001
"""The index lists nothing below it by default."""


@dataclass(frozen=True, slots=True, eq=False)
class WordSpans:
    """Groups of arcs that stand for one occurrence of a word."""

    arc: Ints  # [span] the most probable arc among those with the span's own start and end
    posterior: Doubles  # [span] of the paths that hold at least one of its arcs
    span_of: Ints  # [arc] -1 for silence


def word_spans(lattice: Lattice, *, merged: bool = True, drift: int = 0) -> WordSpans:
    """Group a lattice's arcs into occurrences of words.

    One span for each word, start and end. With `merged`, a word's best span absorbs those that overlap it. It also
    absorbs those within `drift` frames of it, unless together they are too probable to be one occurrence.
    """
    arcs = lattice.word, lattice.start_frame, lattice.end_frame, lattice.posterior
    arc, span_of = group_spans(*arcs, merged=merged, drift=drift)
    return WordSpans(arc, span_posteriors(lattice, span_of, len(arc)), span_of)


def group_spans(
    word: Ints, start: Ints, end: Ints, posterior: Doubles, *, merged: bool, drift: int = 0
) -> tuple[Ints, Ints]:
    """Each span's leading occurrence, and each occurrence's span. A word's spans come together, best first."""
    spoken = np.flatnonzero(word)
    order = spoken[np.lexsort((end[spoken], start[spoken], word[spoken]))]
    leader, span_of = _group(order, readonly(word), readonly(start), readonly(end), readonly(posterior), merged, drift)
    return readonly(leader), readonly(span_of)


def span_posteriors(lattice: Lattice, span_of: Ints, spans: int) -> Doubles:
    """For each group of arcs, the posterior of the paths that hold at least one of them."""
    return readonly(_at_least_once(lattice.source, lattice.target, lattice.posterior, span_of, spans))


def ranked(word: Ints, spans: WordSpans, min_posterior: float, best_only: bool, size: int | None) -> Longs:
    """The spans to list, most probable first. `word` is for each arc."""
    order = np.lexsort((spans.arc, -spans.posterior))
    order = order[spans.posterior[order] >= min_posterior]
    if best_only:
        order = order[np.sort(np.unique(word[spans.arc[order]], return_index=True)[1])]
    return order[:size]


@kernel
def _group(
    order: Longs, word: Ints, start: Ints, end: Ints, posterior: Doubles, merged: bool, drift: int
) -> tuple[Ints, Ints]:
    """Group the arcs, which `order` sorts by word, start and end, into spans.

    Returns each span's best arc, and each arc's span.
    """
    first, best, mass = np.empty(len(order) + 1, np.int64), np.empty(len(order), np.int32), np.zeros(len(order))
    exact = 0
    for at in range(len(order)):
        arc, other = order[at], order[at - 1]
        if at == 0 or word[arc] != word[other] or start[arc] != start[other] or end[arc] != end[other]:
            first[exact], best[exact], exact = at, arc, exact + 1
        mass[exact - 1] += posterior[arc]
        if posterior[arc] > posterior[best[exact - 1]]:
            best[exact - 1] = arc
    first[exact] = len(order)

    leader, span_of = np.empty(exact, np.int32), np.full(len(word), -1, np.int32)
    owner = np.full(end.max() + 2, -1, np.int32)  # [frame] the latest span to cover it
    total, spans, begin = np.zeros(exact), 0, 0  # `total` is each span's mass so far
    while begin < exact:
        stop, oldest = begin + 1, spans
        while stop < exact and word[best[stop]] == word[best[begin]]:
            stop += 1
        for offset in np.argsort(-mass[begin:stop], kind="mergesort"):
            arc, span = best[begin + offset], spans
            frames = range(start[arc], max(end[arc], start[arc] + 1) if merged else 0)
            for frame in frames:
                if oldest <= owner[frame] < span:
                    span = owner[frame]
            if span == spans and merged and drift:
                for frame in range(max(start[arc] - drift, 0), min(end[arc] + drift, len(owner))):
                    if oldest <= owner[frame] < span and total[owner[frame]] + mass[begin + offset] < 1.01:
                        span = owner[frame]
            total[span] += mass[begin + offset]
            if span == spans:
                leader[spans], spans = arc, spans + 1
                for frame in frames:
                    owner[frame] = span
            for at in range(first[begin + offset], first[begin + offset + 1]):
                span_of[order[at]] = span
        begin = stop
    return leader[:spans], span_of


@kernel
def _at_least_once(source: Ints, target: Ints, posterior: Doubles, span_of: Ints, spans: int) -> Doubles:
    """A span's arcs' posteriors, less those of paths that have crossed one of them already."""
    total, through = np.zeros(spans), np.zeros(target.max() + 1)
    first, last, first_node = np.full(spans, len(source)), np.zeros(spans, np.int64), np.full(spans, len(through))
    for arc in range(len(source)):
        through[source[arc]] += posterior[arc]
        span = span_of[arc]
        if span >= 0:
            total[span] += posterior[arc]
            first[span], last[span], first_node[span] = min(first[span], arc), arc, min(first_node[span], target[arc])
    crossed = np.zeros(len(through))  # [node] the posterior of paths that reach it by way of the span
    for span in range(spans):
        if first_node[span] > source[last[span]]:  # no arc of it can follow another
            continue
        for arc in range(first[span], last[span] + 1):
            again = posterior[arc] * crossed[source[arc]] / through[source[arc]] if crossed[source[arc]] > 0 else 0.0
            if span_of[arc] == span:
                total[span] -= again
            crossed[target[arc]] += posterior[arc] if span_of[arc] == span else again
        for arc in range(first[span], last[span] + 1):
            crossed[target[arc]] = 0
    return np.minimum(np.maximum(total, 0.0), 1.0)
