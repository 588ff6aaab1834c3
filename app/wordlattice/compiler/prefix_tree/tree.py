"""Prefix trees that spell one word at a time in CTC units."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Flags, Ints, Records, code_points, ranges, records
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


def marks_tree(marks: Flags) -> PrefixTree:
    """Spell each of these units by itself, at no cost and as no word."""
    return PrefixTree(2, records(EDGE, 0, 1, np.flatnonzero(marks), SPELL, 0), records(ENDING, np.ones(1), 0, 0))


def lexicon_tree(
    spellings: Sequence[str], labels: Ints, unigram_costs: Doubles, units: Units, pieces: Sequence[tuple[int, str]]
) -> PrefixTree:
    """Build the prefix tree of a vocabulary, with unigram look-ahead.

    A tree of characters, in which a word piece jumps several levels: any way to cut a word into pieces is allowed. On
    the way down, a path is charged the unigram cost of the likeliest word below it, so that the beam can judge a word
    before it ends. The ending refunds that, and the language model then charges the true cost.
    `pieces` are the units, each with a text that it may stand for in `spellings`.
    """
    tree = build_trie(*code_points(spellings))
    ahead = np.full(len(tree.parent), np.inf)
    np.minimum.at(ahead, tree.ends, unigram_costs)
    for nodes in reversed(tree.depths()):
        np.minimum.at(ahead, tree.parent[nodes], ahead[nodes])
    ahead[0] = 0
    source, target, unit = _piece_edges(tree, units, pieces)
    edges = records(EDGE, source, target, unit, SPELL, ahead[target] - ahead[source])
    return PrefixTree(len(ahead), edges, records(ENDING, tree.ends, labels, -ahead[tree.ends]))


def _piece_edges(tree: Trie, units: Units, pieces: Sequence[tuple[int, str]]) -> tuple[Ints, Ints, Ints]:
    """Climb from every node at once, reading upwards in a trie of the pieces spelled backwards."""
    backwards = build_trie(*code_points([text[::-1] for _, text in pieces]))
    keys = backwards.parent[1:].astype(np.int64) << 32 | backwards.symbol[1:]
    by_key = np.argsort(keys)
    by_end = np.array([unit for unit, _ in pieces])[np.argsort(backwards.ends, kind="stable")]
    ending_at = np.bincount(backwards.ends, minlength=len(backwards.parent))  # several units may spell one text
    first = np.cumsum(ending_at) - ending_at

    target = source = np.arange(1, len(tree.parent))
    piece, found = np.zeros(len(target), np.int64), []
    while len(target):
        wanted = piece << 32 | tree.symbol[source]
        place = by_key[np.minimum(np.searchsorted(keys, wanted, sorter=by_key), len(keys) - 1)]
        matches = keys[place] == wanted
        target, source, piece = target[matches], tree.parent[source[matches]], place[matches] + 1
        count = ending_at[piece]
        edges = np.stack((source.repeat(count), target.repeat(count), by_end[ranges(first[piece], count)]))
        found.append(edges[:, (edges[0] == 0) | (units.roles[edges[2]] != INITIAL)])
        target, source, piece = target[source > 0], source[source > 0], piece[source > 0]
    return tuple(np.concatenate(found, axis=1))
