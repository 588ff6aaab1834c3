"""Replaces one language model's costs with another's on the paths of an acyclic word graph.

A node is split by the history that either model needs. The old model may have had several ways to say the same words:
a graph can back off where it needn't, and a search can spell a word that it knows. What is taken off a path is the
cost of the cheapest way, which the best path with those words took. So that path's new cost is exact.
"""

from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Ints, Longs, Records, with_capacity
from wordlattice.jit.compile import i64, inner, kernel
from wordlattice.jit.hashmap import extend_hash, intern, new_map, pair_key
from wordlattice.lm.backoff_fsa import UNSEEN, BackoffFsa, find_arc, follow

_WAY = np.dtype([("state", "i8"), ("cost", "f8")], align=True)
_SPLIT = np.dtype([("state", "i4"), ("sibling", "i4"), ("number", "i4"), ("first", "i4"), ("ways", "i4")], align=True)
_MOST_WAYS = 128  # there is at most one for each length of history
_TOLERANCE = 1e-4


class LmScorer(NamedTuple):
    """What a model charges for a graph's words."""

    automaton: BackoffFsa
    symbol: Ints  # [word] UNSEEN if the model lacks it
    spelled: Doubles  # [word] the cost of spelling it, after backing off to the root; infinite if it can't be spelled
    backs_off_freely: bool  # whether it may back off past an n-gram that it lists, as epsilon arcs allow


class RescoredArcs(NamedTuple):
    """Arcs sorted by source. Nodes keep their order, and there is still one last node."""

    node: Ints  # [node] the one that it was split from
    arc: Ints  # [arc] the one that it copies
    source: Ints
    target: Ints
    old_cost: Doubles
    new_cost: Doubles


def replace_lm(
    first: Longs, target: Ints, word: Ints, old: LmScorer, new: LmScorer, finished: bool, max_arcs: int
) -> RescoredArcs | None:
    """Swap one language model for another on a lattice, as Kaldi's `lattice-lmrescore` does in two runs.

    Word 0 is silence. `finished` says that the sentences end. None if it takes more than `max_arcs` arcs.
    """

    def attempt(capacity: int) -> RescoredArcs | None:
        splits, ways = np.empty(capacity + 2, _SPLIT), np.empty(4 * capacity + 2 * _MOST_WAYS, _WAY)
        ints, costs, seen = np.empty((4, capacity + 2), np.int32), np.empty((2, capacity)), new_map(capacity)
        nodes, arcs = _replace_lm(first, target, word, old, new, finished, splits, ways, seen, ints, costs)
        return RescoredArcs(ints[0, :nodes], *ints[1:, :arcs], *costs[:, :arcs]) if arcs >= 0 else None

    return with_capacity(attempt, 4 * len(target), max_arcs)


@inner
def _offer(ways: Records, low: int, high: int, state: int, cost: float) -> int:
    """Add a way to those from `low` to `high`, unless one as cheap is there. Returns the new `high`."""
    for at in range(low, high):
        if ways[at].state == state:
            ways[at].cost = min(ways[at].cost, cost)
            return high
    ways[high].state, ways[high].cost = state, cost
    return high + (high + 1 - low < _MOST_WAYS)


@inner
def _step(
    old: LmScorer, ways: Records, first: int, count: int, symbol: int, spelled: float, low: int
) -> tuple[int, float]:
    """Take some ways on by a word, to new ones from `low` on. Returns how many, and the cost that they share."""
    automaton, high = old.automaton, low
    for at in range(first, first + count):
        state, so_far = ways[at].state, ways[at].cost
        if spelled < np.inf:
            high = _offer(ways, low, high, 0, so_far + follow(automaton, state, UNSEEN)[0] + spelled)
        while symbol != UNSEEN:
            slot = find_arc(automaton, state, symbol)
            if slot >= 0:
                high = _offer(ways, low, high, automaton.entries[slot].target, so_far + automaton.entries[slot].cost)
            if state == 0 or (slot >= 0 and not old.backs_off_freely):
                break
            so_far += automaton.backoffs[state].cost
            state = i64(automaton.backoffs[state].target)
    if high == low:  # the old model can't have charged for this word
        high = _offer(ways, low, high, 0, 0.0)
    least = np.inf
    for at in range(low, high):
        least = min(least, ways[at].cost)
    for at in range(low, high):
        ways[at].cost -= least
    return high - low, least


@kernel
def _replace_lm(
    first: Longs,
    target: Ints,
    word: Ints,
    old: LmScorer,
    new: LmScorer,
    finished: bool,
    splits: Records,
    ways: Records,
    seen: Longs,
    ints: Ints,
    costs: Doubles,
) -> tuple[int, int]:
    """Compose the lattice with both models, node by node.

    `splits` are the new nodes, and `ways` the old model's states.

    Fills `ints` and `costs` with the columns of `RescoredArcs`. Returns how many nodes and arcs, or -1 arcs.
    """
    last = len(first) - 2
    newest = np.full(last + 1, -1, np.int32)  # each node's splits are a linked list; split 1 is the last node
    splits[0].state, splits[0].sibling, splits[0].first, splits[0].ways, newest[0] = new.automaton.start, -1, 0, 1, 0
    ways[0].state, ways[0].cost = old.automaton.start, 0.0
    made, used, nodes, arcs = 2, 1, 0, 0
    for node in range(last):
        at = newest[node]
        while at >= 0:
            split = splits[at]
            split.number, ints[0, nodes] = nodes, node
            for arc in range(first[node], first[node + 1]):
                if arcs == costs.shape[1] or used + 2 * _MOST_WAYS > len(ways):
                    return 0, -1
                spoken, state, low, count = word[arc], i64(split.state), i64(split.first), i64(split.ways)
                old_cost = new_cost = 0.0
                if spoken:
                    count, old_cost = _step(old, ways, low, count, old.symbol[spoken], old.spelled[spoken], used)
                    cost, state = follow(new.automaton, state, new.symbol[spoken])
                    new_cost, low = cost + (new.spelled[spoken] if new.symbol[spoken] == UNSEEN else 0.0), used
                onward = 1
                if target[arc] < last:
                    key = extend_hash(0, pair_key(target[arc], state))
                    for way in ways[low : low + count]:
                        key += extend_hash(extend_hash(1, way.state), i64(way.cost / _TOLERANCE + 0.5))
                    onward = intern(seen, key, made)
                    if onward == made:
                        fresh = splits[made]
                        fresh.state, fresh.sibling, fresh.first, fresh.ways = state, newest[target[arc]], low, count
                        newest[target[arc]], made, used = made, made + 1, max(used, low + count)
                elif finished:
                    old_cost += _step(old, ways, low, count, old.automaton.end_symbol, np.inf, used + _MOST_WAYS)[1]
                    new_cost += follow(new.automaton, state, new.automaton.end_symbol)[0]
                ints[1, arcs], ints[2, arcs], ints[3, arcs] = arc, nodes, onward
                costs[0, arcs], costs[1, arcs], arcs = old_cost, new_cost, arcs + 1
            at, nodes = split.sibling, nodes + 1
    splits[1].number, ints[0, nodes] = nodes, last
    for arc in range(arcs):
        ints[3, arc] = splits[ints[3, arc]].number
    return nodes + 1, arcs
