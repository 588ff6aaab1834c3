"""Prefix trees that spell one word at a time in CTC units."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Ints, Records, code_points, records
from wordlattice.fst.decoding_graph import SPELL
from wordlattice.jit.trie import Trie, build_trie
from wordlattice.units.units import INITIAL, Units

EDGE = np.dtype([("source", "i4"), ("target", "i4"), ("unit", "i4"), ("output", "i4"), ("weight", "f4")])
ENDING = np.dtype([("node", "i4"), ("label", "i4"), ("weight", "f4")])


class PrefixTree(NamedTuple):
    """An automaton over units that spells words.

    Every word starts from node 0, which no edge enters, and stops at an ending.
    """

    nodes: int
    edges: Records
    endings: Records


def union(one: PrefixTree, other: PrefixTree) -> PrefixTree:
    """Join two trees at their roots, to spell the words of both."""
    edges, endings = other.edges.copy(), other.endings.copy()
    for nodes in (edges["source"], edges["target"], endings["node"]):
        nodes[nodes > 0] += one.nodes - 1
    return PrefixTree(
        one.nodes + other.nodes - 1, np.concatenate((one.edges, edges)), np.concatenate((one.endings, endings))
    )


def lexicon_tree(spellings: Sequence[str], labels: Ints, unigram_costs: Doubles, units: Units) -> PrefixTree:
    """Build the prefix tree of a vocabulary, with unigram look-ahead.

    A tree of characters, in which a word piece jumps several levels: any way to cut a word into pieces is allowed. On
    the way down, a path is charged the unigram cost of the likeliest word below it, so that the beam can judge a word
    before it ends. The ending refunds that, and the language model then charges the true cost.
    """
    tree = build_trie(*code_points(spellings))
    ahead = np.full(len(tree.parent), np.inf)
    np.minimum.at(ahead, tree.ends, unigram_costs)
    for nodes in reversed(tree.depths()):
        np.minimum.at(ahead, tree.parent[nodes], ahead[nodes])
    ahead[0] = 0
    source, target, unit = _piece_edges(tree, units)
    edges = records(EDGE, source, target, unit, SPELL, ahead[target] - ahead[source])
    return PrefixTree(len(ahead), edges, records(ENDING, tree.ends, labels, -ahead[tree.ends]))


def _piece_edges(tree: Trie, units: Units) -> tuple[Ints, Ints, Ints]:
    """Climb from every node at once, reading upwards in a trie of the pieces spelled backwards."""
    spelling = np.flatnonzero([bool(text) for text in units.spellings])
    pieces = build_trie(*code_points([units.spellings[unit][::-1] for unit in spelling]))
    keys = pieces.parent[1:].astype(np.int64) << 32 | pieces.symbol[1:]
    by_key = np.argsort(keys)
    unit_at = np.full((3, len(pieces.parent)), -1)  # pieces that come anywhere, that begin a word, and that end one
    unit_at[np.where(units.roles == INITIAL, 1, 2 * units.closes)[spelling], pieces.ends] = spelling

    target = source = np.arange(1, len(tree.parent))
    piece, found = np.zeros(len(target), np.int64), []
    while len(target):
        wanted = piece << 32 | tree.symbol[source]
        place = by_key[np.minimum(np.searchsorted(keys, wanted, sorter=by_key), len(keys) - 1)]
        matches = keys[place] == wanted
        target, source, piece = target[matches], tree.parent[source[matches]], place[matches] + 1
        for unit in (unit_at[0, piece], np.where(source == 0, unit_at[1, piece], -1), unit_at[2, piece]):
            found.append(np.stack((source, target, unit))[:, unit >= 0])
        target, source, piece = target[source > 0], source[source > 0], piece[source > 0]
    return tuple(np.concatenate(found, axis=1))
