"""A deterministic weighted automaton with back-off arcs: the form of an n-gram model, and of a set of hints."""

from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Doubles, Ints, Records, sealed
from wordlattice.core.hashing import pair, slot_of
from wordlattice.core.jit import f32, inner, kernel

ENTRY = np.dtype([("key", "i8"), ("cost", "f4"), ("target", "i4")], align=True)
BACKOFF = np.dtype([("cost", "f4"), ("target", "i4")], align=True)

UNSEEN = 0
"""A symbol that no state has an arc for. It backs off all the way to the root, state 0."""


class Automaton(NamedTuple):
    start: int
    end_symbol: int  # read once, when the input ends
    entries: Records  # an open-addressed table of arcs keyed by state and symbol; key 0 marks a free slot
    backoffs: Records  # [state]


@inner
def follow(automaton: Automaton, state: int, symbol: int) -> tuple[float, int]:
    """The cost of reading a symbol, backing off as far as needed, and the state reached."""
    entries, cost = automaton.entries, f32(0)
    while True:
        if symbol != UNSEEN:
            key = pair(state, symbol)
            slot = slot_of(key, len(entries))
            while entries[slot].key != 0:
                if entries[slot].key == key:
                    return cost + entries[slot].cost, entries[slot].target
                slot = slot + 1 if slot + 1 < len(entries) else 0
        if state == 0:
            return cost, 0
        cost += automaton.backoffs[state].cost
        state = automaton.backoffs[state].target


def pack(
    start: int, end_symbol: int, arcs: tuple[Ints, Ints, Doubles, Ints], backoffs: tuple[Doubles, Ints]
) -> Automaton:
    """From arcs as (source, symbol, cost, target) and each state's back-off as (cost, target)."""
    entries = np.zeros(2 * len(arcs[0]) + 1, ENTRY)
    source, symbol, cost, target = arcs
    _insert(entries, sealed(source, "i4"), sealed(symbol, "i4"), sealed(cost, "f4"), sealed(target, "i4"))
    table = np.empty(len(backoffs[0]), BACKOFF)
    table["cost"], table["target"] = backoffs
    return Automaton(int(start), int(end_symbol), sealed(entries), sealed(table))


NEUTRAL = Automaton(0, UNSEEN, sealed(np.zeros(1, ENTRY)), sealed(np.zeros(1, BACKOFF)))
"""Accepts everything at no cost."""


@kernel
def _insert(entries: Records, source: Ints, symbol: Ints, cost: Doubles, target: Ints) -> None:
    for arc in range(len(source)):
        key = pair(source[arc], symbol[arc])
        slot = slot_of(key, len(entries))
        while entries[slot].key != 0:
            slot = slot + 1 if slot + 1 < len(entries) else 0
        entries[slot].key, entries[slot].cost, entries[slot].target = key, cost[arc], target[arc]


@kernel
def sentence_costs(automaton: Automaton, symbols: Ints) -> Doubles:
    """The cost of each symbol in turn from the start state, and then of the end."""
    costs, state = np.empty(len(symbols) + 1), automaton.start
    for at in range(len(symbols)):
        costs[at], state = follow(automaton, state, symbols[at])
    costs[-1], _ = follow(automaton, state, automaton.end_symbol)
    return costs
