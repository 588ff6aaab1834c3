"""The CTC topology, for any graph over units. Each sequence of frames has one path for each path that it reads as."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from wordlattice.compiler.compose_lexicon import Gap
from wordlattice.compiler.topology.base import Topology
from wordlattice.core.arrays import Flags, Floats, Ints, Longs, code_points, ranges
from wordlattice.fst.fst import Fst, FstArcs
from wordlattice.fst.minimize import minimize
from wordlattice.fst.ops import (
    Arcs,
    Pairings,
    arcs_of,
    by_source,
    check_size,
    emit,
    product,
    reach,
    splice,
    transducer,
    with_states,
)
from wordlattice.jit.compile import inner, kernel
from wordlattice.jit.trie import build_trie
from wordlattice.units.alphabets import CHINESE_OR_JAPANESE
from wordlattice.units.units import INITIAL, LETTER, SEPARATOR, Units

_MOST_COPIED = 256  # a state with more arcs than this shares them out, as each way into it copies them


class CtcTopology(Topology):
    """The CTC topology T, as k2's `ctc_topo` and EESEN have it.

    Phone k is unit k - 1. Words are spelled, or else given as units by a lexicon.
    """

    def __init__(self, units: Units, silence: str | None = None, silence_prob: float = 0.5) -> None:
        assert units.blank is not None
        self._units, self._blank, count = units, units.blank + 1, len(units.names)
        self.phones = {name: label for label, name in enumerate(units.names, 1) if label != self._blank}
        self.filler, self.garbage, self._first_letter = (count + 1,), (count + 2,), count + 3
        self._gaps = (np.flatnonzero(units.roles == SEPARATOR) + 1).tolist()
        if self._gaps or silence is None:
            self.gap = Gap(self._gaps, required=not units.words_abut)
        else:
            self.gap = Gap([self.phones[silence]], silence_prob)
        self._pieces = {piece: unit + 1 for piece, unit in units.pieces.items()}
        self._in_pieces = max(map(len, self._pieces), default=0) > 1

    def symbols(self, phones: Sequence[str]) -> tuple[int, ...]:
        """The symbols of one word, from the names of its units.

        A separator at the word's end, as some lexicons have it, is the gap's.
        """
        labels = tuple(map(self.phones.__getitem__, phones))
        return labels[:-1] if len(labels) > 1 and labels[-1] in self._gaps else labels

    def spell(self, spelling: str) -> list[tuple[int, ...]]:
        """The symbols of a word in the units' alphabet. With word pieces, every way to cut it is allowed.

        A Chinese or Japanese word may come with the marks of word pieces, or without.
        """
        if not self._in_pieces:
            return [tuple(map(self._pieces.__getitem__, spelling))]
        ways = [self._units.marked(spelling)]
        if self._units.unspaced and spelling != ways[0] and CHINESE_OR_JAPANESE.search(spelling):
            ways.append(spelling)
        return [tuple(self._first_letter + ord(letter) for letter in way) for way in ways]

    def expand(self, fst: Fst, max_arcs: int, *, minimal: bool) -> Fst:
        """Join letters into pieces if the units are pieces, and add blanks and repeats."""
        if self._in_pieces:
            fst = join_pieces(fst, self._pieces, self._first_letter, max_arcs)
        if self.garbage[0] in fst.arcs["input"]:
            fst = splice(fst, {self.garbage[0]: self._any_word()}, max_arcs)
        fst = _share_out(minimize(fst) if minimal else fst)
        labels, passed = fst.arcs["input"], np.zeros(len(fst.final), bool)
        passed[fst.arcs["target"][labels == 0]] = True
        follows_epsilon = np.bincount(labels[passed[fst.source]], minlength=self._first_letter) > 0
        return product(fst, _add_blanks, (self._blank, follows_epsilon), max_arcs)

    def _any_word(self) -> Fst:
        roles = self._units.roles
        letters = np.flatnonzero(roles == LETTER) + 1
        first = np.flatnonzero((roles == INITIAL) | (roles == SEPARATOR)) + 1 if INITIAL in roles else letters
        cost = math.log(max(len(self._pieces), 1))
        return transducer(0, [np.inf, 0], (0, first, 0, cost, 1), (1, letters, 0, cost, 1))


def _share_out(fst: Fst) -> Fst:
    """Move the arcs of each very busy state to new ones, an epsilon arc away, that each take a stretch of labels."""
    degree = np.bincount(fst.source, minlength=len(fst.final))
    if degree.max() <= _MOST_COPIED:
        return fst
    moved = np.flatnonzero((degree[fst.source] > _MOST_COPIED) & (fst.arcs["input"] > 0))
    labels = fst.arcs["input"][moved]
    stretch = math.isqrt(2 * labels.max(initial=0)) + 1
    keys, place = np.unique(fst.source[moved].astype(np.int64) << 32 | labels // stretch, return_inverse=True)
    source, *rest = arcs_of(fst)
    source = source.copy()
    source[moved], parts = len(fst.final) + place, len(fst.final) + np.arange(len(keys))
    final = with_states(fst.final, len(fst.final) + len(keys))
    return transducer(fst.start, final, (source, *rest), (keys >> 32, 0, 0, 0, parts))


@inner
def _may_read(arcs: FstArcs, label: int) -> bool:
    for arc in arcs:  # noqa: SIM110 (numba has no generators)
        if arc.input == label or arc.input == 0:
            return True
    return False


@kernel
def _add_blanks(
    start: int,
    final: Floats,
    first: Longs,
    arcs: FstArcs,
    blank: int,
    follows_epsilon: Flags,
    seen: Longs,
    pairings: Pairings,
    sources: Ints,
    made: FstArcs,
) -> tuple[int, int]:
    """The walk of `product` that composes a graph with the CTC topology.

    A state remembers the last frame's label, which can't come next. Past an epsilon arc, it can't go on either.
    """
    _, states = reach(seen, pairings, 0, start, 2 * blank + 1)
    source = count = 0
    while source < states:
        state, last, lasts = pairings[source].state, pairings[source].memory >> 1, pairings[source].memory & 1
        pairings[source].final, needed = final[state], first[state + 1] - first[state] + 2
        if states + needed > len(pairings) or count + needed > len(made):
            return 0, count
        if lasts:
            count = emit(sources, made, count, source, last, 0, 0.0, source)
            if last != blank:
                target, states = reach(seen, pairings, states, state, 2 * blank + 1)
                count = emit(sources, made, count, source, blank, 0, 0.0, target)
        for arc in arcs[first[state] : first[state + 1]]:
            memory = 2 * arc.input + 1
            if arc.input == 0:
                matters = follows_epsilon[last] and _may_read(arcs[first[arc.target] : first[arc.target + 1]], last)
                memory = 2 * (last if matters else blank)
            if arc.input != last:
                target, states = reach(seen, pairings, states, arc.target, memory)
                count = emit(sources, made, count, source, arc.input, arc.output, arc.weight, target)
        source += 1
    return states, count


def join_pieces(fst: Fst, pieces: Mapping[str, int], first_letter: int, max_arcs: int) -> Fst:
    """Give each run of letters that spells a piece an arc with the piece's label. No piece goes past a word's label.

    A letter's label is `first_letter` plus its code point. Arcs with lower labels stay as they are.
    """
    keys, child, label_at = _piece_tree(tuple(pieces.items()))
    first, arcs = by_source(fst)
    parts: list[Arcs] = [arcs_of(fst, fst.arcs["input"] < first_letter)]
    origin = state = np.arange(len(fst.final))
    node, weight, size = np.zeros(len(state), np.int64), np.zeros(len(state), np.float32), 0
    while len(state):
        degree = first[state + 1] - first[state]
        run, step = np.repeat(np.arange(len(state)), degree), arcs[ranges(first[state], degree)]
        wanted = (node[run] << 32) + (step["input"] - first_letter)
        place = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        found = keys[place] == wanted
        run, step, node = run[found], step[found], child[place[found]]
        origin, weight, whole = origin[run], weight[run] + step["weight"], label_at[node] > 0
        check_size(size := size + whole.sum(), max_arcs)
        parts.append(
            (origin[whole], label_at[node[whole]], step["output"][whole], weight[whole], step["target"][whole])
        )
        onward = step["output"] == 0
        origin, state, node, weight = origin[onward], step["target"][onward], node[onward], weight[onward]
    return transducer(fst.start, fst.final, *parts)


@lru_cache(maxsize=8)
def _piece_tree(pieces: tuple[tuple[str, int], ...]) -> tuple[Longs, Longs, Longs]:
    """Its edges as sorted keys of parent and letter, each one's child, and the label of the piece at each node."""
    names, labels = zip(*pieces, strict=True)
    tree = build_trie(*code_points(names))
    keys, label_at = tree.parent[1:].astype(np.int64) << 32 | tree.symbol[1:], np.zeros(len(tree.parent), np.int64)
    label_at[tree.ends] = labels
    order = np.argsort(keys)
    return keys[order], order + 1, label_at
