"""A deterministic weighted automaton with back-off arcs: the form of an n-gram model, and of a set of hints."""

from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Floats, Ints, Longs, Records, readonly
from wordlattice.jit.compile import f32, inner, kernel
from wordlattice.jit.hashmap import pair_key, slot_of

ENTRY = np.dtype([("key", "i8"), ("cost", "f4"), ("target", "i4")], align=True)
BACKOFF = np.dtype([("cost", "f4"), ("target", "i4")], align=True)
UNSEEN = 0
"""A symbol that no state has an arc for. It backs off all the way to the root, state 0."""


class BackoffFsa(NamedTuple):
    """An automaton with failure arcs, like Kaldi's `ConstArpaLm` as a `DeterministicOnDemandFst`."""

    start: int
    end_symbol: int  # read once, when the input ends
    entries: Records  # an open-addressed table of arcs keyed by state and symbol; key 0 marks a free slot
    backoffs: Records  # [state]


@inner
def home_entry(automaton: BackoffFsa, state: int, symbol: int) -> int:
    """Where the table first looks for an arc."""
    return slot_of(pair_key(state, symbol), len(automaton.entries))


@inner
def find_arc(automaton: BackoffFsa, state: int, symbol: int) -> int:
    """The entry of the state's own arc for a symbol that isn't UNSEEN, or -1."""
    entries, key, slot = automaton.entries, pair_key(state, symbol), home_entry(automaton, state, symbol)
    while entries[slot].key != 0:
        if entries[slot].key == key:
            return slot
        slot = slot + 1 if slot + 1 < len(entries) else 0
    return -1


@inner
def follow(automaton: BackoffFsa, state: int, symbol: int) -> tuple[float, int]:
    """The cost of reading a symbol, backing off as far as needed, and the state reached."""
    cost = f32(0)
    while True:
        slot = -1 if symbol == UNSEEN else find_arc(automaton, state, symbol)
        if slot >= 0:
            return cost + automaton.entries[slot].cost, automaton.entries[slot].target
        if state == 0:
            return cost, 0
        cost += automaton.backoffs[state].cost
        state = automaton.backoffs[state].target


def pack(
    start: int,
    end_symbol: int,
    arcs: tuple[Ints, Ints, Doubles | Floats, Ints],
    backoffs: tuple[Doubles | Floats, Ints],
) -> BackoffFsa:
    """Make an automaton from arcs as (source, symbol, cost, target) and each state's back-off as (cost, target)."""
    entries = np.zeros(2 * len(arcs[0]) + 1, ENTRY)
    source, symbol, cost, target = arcs
    _insert(entries, readonly(source, "i4"), readonly(symbol, "i4"), readonly(cost, "f4"), readonly(target, "i4"))
    table = np.empty(len(backoffs[0]), BACKOFF)
    table["cost"], table["target"] = backoffs
    return BackoffFsa(int(start), int(end_symbol), readonly(entries), readonly(table))


def from_acceptor(
    start: int, final: Floats, arcs: tuple[Ints, Ints, Floats, Ints], end_symbol: int
) -> tuple[BackoffFsa, Floats] | None:
    """Read an acceptor's epsilon arcs as back-offs. Returns the automaton, and each symbol's cost at its root.

    Arcs are (source, symbol, cost, target), and every symbol is below `end_symbol`. None unless it is an n-gram model:
    each state but the root has one epsilon arc towards it, no two arcs are alike, and the root can read every symbol.
    """
    count, is_backoff = len(final), arcs[1] == 0
    parent, backoff = np.arange(count, dtype=np.int32), np.zeros(count, np.float32)
    leaving = arcs[0][is_backoff]
    parent[leaving], backoff[leaving] = arcs[3][is_backoff], arcs[2][is_backoff]
    root = parent
    for _ in range(count.bit_length()):
        if np.array_equal(further := root[root], root):
            break
        root = further
    if len(leaving) != count - 1 or (root != root[0]).any() or root[0] in leaving:
        return None
    state, ends = np.arange(count, dtype=np.int32), np.flatnonzero(final < np.inf).astype(np.int32)
    state[[0, root[0]]] = root[0], 0
    source, symbol, cost, target = (
        np.append(column[~is_backoff], more)
        for column, more in zip(arcs, (ends, np.full_like(ends, end_symbol), final[ends], root[ends]), strict=True)
    )
    root_costs, at_root = np.full(end_symbol + 1, np.inf, np.float32), source == root[0]
    root_costs[symbol[at_root]] = cost[at_root]
    keys = np.sort(source.astype(np.int64) << 32 | symbol)
    if (keys[1:] == keys[:-1]).any() or root_costs[symbol].max(initial=0) == np.inf:
        return None
    backoffs = backoff[state], state[parent[state]]
    return pack(state[start], end_symbol, (state[source], symbol, cost, state[target]), backoffs), root_costs


NEUTRAL = BackoffFsa(0, UNSEEN, readonly(np.zeros(1, ENTRY)), readonly(np.zeros(1, BACKOFF)))
"""Accepts everything at no cost."""


@kernel
def _insert(entries: Records, source: Ints, symbol: Ints, cost: Doubles, target: Ints) -> None:
    """Put each arc into the open-addressed table `entries`."""
    for arc in range(len(source)):
        key = pair_key(source[arc], symbol[arc])
        slot = slot_of(key, len(entries))
        while entries[slot].key != 0:
            slot = slot + 1 if slot + 1 < len(entries) else 0
        entries[slot].key, entries[slot].cost, entries[slot].target = key, cost[arc], target[arc]


@kernel
def follow_each(automaton: BackoffFsa, states: Ints, symbols: Ints) -> tuple[Doubles, Ints]:
    """Read one symbol from each of the states. Returns the costs, and the states reached."""
    costs, targets = np.empty(len(states)), np.empty(len(states), np.int32)
    for at in range(len(states)):
        costs[at], targets[at] = follow(automaton, states[at], symbols[at])
    return costs, targets


@kernel
def text_costs(automaton: BackoffFsa, symbols: Ints, bounds: Longs) -> Doubles:
    """For each sentence between two bounds: the cost of each symbol from the start state on, and then of the end."""
    costs = np.empty(len(symbols) + len(bounds) - 1)
    for sentence in range(len(bounds) - 1):
        state = automaton.start
        for at in range(bounds[sentence], bounds[sentence + 1]):
            costs[at + sentence], state = follow(automaton, state, symbols[at])
        costs[bounds[sentence + 1] + sentence], _ = follow(automaton, state, automaton.end_symbol)
    return costs
