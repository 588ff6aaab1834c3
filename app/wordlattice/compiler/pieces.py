"""From a graph over letters to one over word pieces."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from wordlattice.compiler.transducers import Arcs, arcs_of, by_source, check_size, transducer
from wordlattice.core.arrays import Longs, code_points, ranges
from wordlattice.graph.fst import Fst
from wordlattice.lm.trie import build_trie


def join_pieces(fst: Fst, pieces: Mapping[str, int], first_letter: int, most: int) -> Fst:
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
        check_size(size := size + whole.sum(), most)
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
