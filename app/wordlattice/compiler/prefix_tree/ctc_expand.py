"""Expands a prefix tree to a graph that reads CTC scores. Each sequence of frames has one path for each reading."""

from collections.abc import Sequence

import numpy as np

from wordlattice.compiler.prefix_tree.tree import PrefixTree
from wordlattice.core.arrays import Flags, Longs, Records, offsets_of, ranges, records
from wordlattice.fst.decoding_graph import ARC, EPSILON, FINAL, SORTED, Graph, GraphArcs, GraphFinals, graph_of, lay_out
from wordlattice.units.units import INITIAL, SEPARATOR, Units

_GAP = 0  # the state between words; state n is speller node n after a blank
_MOST_COPIED_ARCS = 10_000


class _Builder:
    def __init__(self, states: int) -> None:
        self.states = states
        self._sources: list[Longs] = []
        self._arcs: list[Records] = []
        self._rings: list[tuple[Longs, Longs, Records]] = []

    def new_states(self, count: int) -> Longs:
        self.states += count
        return np.arange(self.states - count, self.states)

    def add(self, source: Longs | int, arcs: GraphArcs) -> None:
        self._sources.append(np.broadcast_to(source, len(arcs)))
        self._arcs.append(arcs)

    def connect(
        self, source: Longs, columns: Sequence[int], target: Longs | int, *output_and_weight: np.ndarray
    ) -> None:
        for column in columns:
            self.add(source, records(ARC, np.full(len(source), column), *(output_and_weight or (0, 0)), target))

    def all_but(self, arcs: GraphArcs, barred: Longs) -> Longs:
        """A state for each barred column, with all the arcs that read another one.

        The arcs are stored twice in a row, sorted by column, so that each state's are one stretch of them.
        """
        states = self.new_states(len(barred))
        self._rings.append((states, barred, arcs[np.argsort(arcs["column"], kind="stable")]))
        return states

    def finish(self, finals: GraphFinals) -> Graph:
        states, arcs = lay_out(self.states, np.concatenate(self._sources), np.concatenate(self._arcs))
        for ring, barred, shared in self._rings:
            states["first"][ring] = states["emitting"][ring] = len(arcs) + shared["column"].searchsorted(
                barred, "right"
            )
            states["end"][ring] = len(arcs) + len(shared) + shared["column"].searchsorted(barred, "left")
            states["exempt"][ring], states["lightest"][ring] = SORTED, shared["weight"].min(initial=0)
            arcs = np.concatenate((arcs, shared, shared))
        return graph_of(_GAP, states, arcs, finals)


def ctc_graph(tree: PrefixTree, units: Units, blanks: Sequence[int], marks: Flags | None = None) -> Graph:
    """Add CTC's blanks and repeats to a prefix tree, and loop from the end of each word back to its root.

    `blanks` are the columns that spell nothing and part two equal units. Words may end before and begin after the
    units that are `marks`, with no separator.
    """
    loose, abut = (units.loose, units.words_abut) if marks is None else (units.loose | marks, True)
    tree = _closed(tree, units) if units.closes.any() else tree
    edges = tree.edges[np.argsort(tree.edges["source"], kind="stable")]
    width, build = len(units.names), _Builder(tree.nodes)
    arrivals, arrival_of = np.unique(edges["target"].astype(np.int64) * width + edges["unit"], return_inverse=True)
    node, unit = np.divmod(arrivals, width)
    holding = build.new_states(len(arrivals))  # in a node, while the unit that led there lasts
    moves = records(ARC, edges["unit"], edges["output"], edges["weight"], holding[arrival_of])
    degree = np.bincount(edges["source"], minlength=tree.nodes)
    first = offsets_of(degree)

    waits = np.unique(node[degree[node] > 0] if abut else node)  # where a blank can come inside a word
    build.connect(np.append(waits, _GAP), blanks, np.append(waits, _GAP))
    may_wait = np.isin(node, waits)
    build.connect(holding[may_wait], blanks, node[may_wait])
    build.add(holding, records(ARC, unit, 0, 0, holding))
    build.add(edges["source"], moves)

    busy = np.bincount(node, minlength=tree.nodes) * degree > _MOST_COPIED_ARCS
    copies = np.where(busy[node], 0, degree[node])
    onward, owner = moves[ranges(first[node], copies)], np.repeat(np.arange(len(node)), copies)
    differs = onward["column"] != unit[owner]
    build.add(holding[owner[differs]], onward[differs])
    for hub in np.flatnonzero(busy):
        others = build.all_but(moves[first[hub] : first[hub] + degree[hub]], unit[node == hub])
        build.connect(holding[node == hub], [EPSILON], others)

    gaps = np.flatnonzero(units.roles == SEPARATOR).tolist()
    build.connect(np.array([_GAP]), gaps, _GAP)
    low, high = (node.searchsorted(tree.endings["node"], side) for side in ("left", "right"))
    last, endings = ranges(low, high - low), np.repeat(tree.endings, high - low)
    if not abut:  # a separator ends the word, or the end of the input does
        ends, endings = np.concatenate((holding[last], tree.endings["node"])), np.append(endings, tree.endings)
        build.connect(ends, gaps, _GAP, endings["label"], endings["weight"])
        finals = records(FINAL, ends, endings["label"], endings["weight"])
        return build.finish(np.append(finals, records(FINAL, _GAP, 0, 0)))

    # A word may end after any of its last pieces. Blanks may follow, and then a separator or a word's first piece:
    # any piece, if the last one was such as ends a word.
    entries, after, rests = moves[: degree[0]], np.zeros(width, np.int64), [_GAP]
    opens, frees = (units.roles == INITIAL) | loose, units.closes | loose
    for lasts, firsts in ((~frees, opens), (frees, np.ones(width, np.bool_))):
        if lasts.any():
            rest = build.new_states(1)
            pauses = records(ARC, [*blanks, *gaps], 0, 0, [rest[0]] * len(blanks) + [_GAP] * len(gaps))
            after_word = np.concatenate((pauses, entries[firsts[entries["column"]]]))
            build.add(rest, after_word)
            after[lasts] = rest[0]
            rests.append(rest[0])
            after[lasts & firsts] = build.all_but(after_word, np.flatnonzero(lasts & firsts))
    build.connect(holding[last], [EPSILON], after[unit[last]], endings["label"], endings["weight"])
    return build.finish(records(FINAL, np.unique([*rests, *after]), 0, 0))


def _closed(tree: PrefixTree, units: Units) -> PrefixTree:
    """Lead each unit that ends a word to a twin of its target, which has that one's endings and no edges."""
    edges = tree.edges[~units.closes[tree.edges["unit"]] | np.isin(tree.edges["target"], tree.endings["node"])]
    edges["target"][units.closes[edges["unit"]]] += tree.nodes
    twins = tree.endings.copy()
    twins["node"] += tree.nodes
    return PrefixTree(2 * tree.nodes, edges, np.concatenate((tree.endings, twins)))
