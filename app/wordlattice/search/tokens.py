"""The newest frame's table of tokens."""

import numpy as np

from wordlattice.core.hashing import pair, slot_of
from wordlattice.core.jit import inner, u64
from wordlattice.search.rules import Rules
from wordlattice.search.vectors import either
from wordlattice.search.workspace import Workspace


@inner
def home_slot(work: Workspace, state: int, lm: int, hint: int) -> int:
    return slot_of(pair(lm + 40503 * hint, state), len(work.slots))


@inner
def token_for(work: Workspace, slot: int, state: int, lm: int, hint: int, most: int) -> int:
    """The newest frame's token for these states, made if the frame has fewer than `most`; else -1.

    Whether it is new can't be predicted. So it is written in any case, and counted only if it is.
    """
    progress, slots, at = work.progress[0], work.slots, u64(slot)
    fresh, frontier = progress.tokens, progress.frontier
    token = work.tokens[u64(fresh)]
    token.state, token.lm, token.hint, token.cost, token.frame = state, lm, hint, np.inf, progress.frames
    work.settled[u64(fresh - frontier)] = False
    while True:
        number = either(slots[at] >= frontier, slots[at], fresh)
        token = work.tokens[u64(number)]
        if (token.state == state) & (token.lm == lm) & (token.hint == hint):
            break
        at = at + u64(1) if at + u64(1) < u64(len(slots)) else u64(0)
    if number - frontier >= most:
        return -1
    slots[at], progress.tokens = number, fresh + (number == fresh)
    return number


@inner
def add_link(
    work: Workspace, rules: Rules, source: int, target: int, arc: int, arrival: float, acoustic: float
) -> None:
    progress, token = work.progress[0], work.tokens[u64(target)]
    link = work.links[u64(progress.links)]
    link.source, link.target, link.arc, link.arrival, link.acoustic = source, target, arc, arrival, acoustic
    progress.links += arrival - token.cost <= rules.lattice_beam
    token.cost = min(token.cost, arrival)
