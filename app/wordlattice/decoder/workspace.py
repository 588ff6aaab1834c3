"""The arrays that one search writes to, and the newest frame's hash table of tokens.

They are large but touched only as far as needed, and are reused.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Flags, Floats, Ints, Longs, Records
from wordlattice.decoder.arc_costs import SearchParams
from wordlattice.jit.compile import inner, u64
from wordlattice.jit.hashmap import pair_key, slot_of
from wordlattice.jit.intrinsics import either

MAX_ACTIVE = 100_000
"""The most tokens that a frame expands, whatever `max_active` says."""
FRAME_TOKENS = 1 << 18
FRAME_CANDIDATES = 1 << 21
FRAME_LINKS = FRAME_CANDIDATES + (1 << 20)
FIRST_PRUNING = 1 << 19
"""Tokens and links are first pruned when there are so many links."""
TOKEN = np.dtype([("state", "u4"), ("lm", "i4"), ("hint", "i4"), ("cost", "f4"), ("frame", "i4")], align=True)
"""A graph state, with the states of the language model and the hints. Its cost is relative to its frame's best."""
LINK = np.dtype([("source", "i4"), ("target", "i4"), ("arc", "i8"), ("arrival", "f4"), ("acoustic", "f4")], align=True)
"""An arc between two tokens, or if `arc` is negative a way to end. Every link into a token comes before any out."""
BUNDLES = 48
"""So many are listed and then priced, which gives their arcs the time to arrive in the cache."""
BUNDLE = np.dtype([("source", "u4"), ("first", "u4"), ("present", "u8"), ("wanted", "u8")], align=True)
"""Up to 64 arcs out of a token. Those from `first` on are the bits of `present`, of which some are `wanted`."""
BANDS = 64
CANDIDATE = np.dtype([("source", "u4"), ("arc", "u4")], align=True)
PICK = np.dtype([("candidate", "u4"), ("state", "u4"), ("slot", "u4"), ("acoustic", "f4")], align=True)
"""A candidate under the cutoff, with what is needed to make its token."""
PROGRESS = np.dtype(
    [
        ("tokens", "i8"),
        ("links", "i8"),
        ("frontier", "i8"),  # the first token of the newest frame
        ("frames", "i8"),
        ("active", "i8"),  # `max_active`, or less while the work budget is spent
        ("credit", "i8"),  # arcs that may still be examined before `active` falls
        ("width", "f4"),  # the beam as it was applied to the newest frame
        ("cheapest", "f4"),  # of the acoustic costs of the frame that is being read
        ("bands", "i4"),  # how many the shortlist has so far
        ("narrowed", "?"),
        ("dead", "?"),  # no arc could read the next frame
    ],
    align=True,
)


class Workspace(NamedTuple):
    """The tokens, links and scratch arrays of one search."""

    progress: Records  # one record
    tokens: Records
    links: Records
    slots: Ints  # an open-addressed table of the newest frame's tokens; older entries count as free
    settled: Flags  # [token - frontier]
    heap: Longs
    bundles: Records
    candidates: Records
    costs: Floats  # [candidate]
    contexts: Ints  # [candidate] the states of the language model and the hints, if there are any
    picks: Records
    ready: Ints  # tokens whose epsilon arcs can be followed at once
    scaled: Floats  # [column] the frame's acoustic costs, padded to whole vectors
    shortlist: Ints  # the frame's cheapest columns, and as much room again to sort them
    band_ends: Ints  # [band of cost] where it ends in the shortlist

    def with_capacity(self, links: int) -> "Workspace":
        """A workspace that can take one more frame when it holds so many links. No token is without a link."""
        if links + FRAME_LINKS <= len(self.links):
            return self
        capacity = 4 * links + FRAME_LINKS  # what isn't touched costs nothing, and each move costs fresh pages
        grown = self._replace(tokens=np.empty(capacity, TOKEN), links=np.empty(capacity, LINK))
        for name in ("tokens", "links"):
            used = getattr(self, name)[: self.progress[name][0]].view(np.uint8)
            getattr(grown, name).view(np.uint8)[: len(used)] = used
        return grown


_idle: list[Workspace] = []


@contextmanager
def borrow_workspace() -> Iterator[Workspace]:
    """Lend a workspace for one search.

    A fresh page costs about as much as a frame of search, so workspaces outlive their searches.
    """
    try:
        workspace = _idle.pop()
    except IndexError:
        workspace = Workspace(
            progress=np.zeros(1, PROGRESS),
            tokens=np.empty(FIRST_PRUNING + FRAME_LINKS, TOKEN),
            links=np.empty(FIRST_PRUNING + FRAME_LINKS, LINK),
            slots=np.empty(2 * FRAME_TOKENS, np.int32),
            settled=np.empty(FRAME_TOKENS + 1, np.bool_),
            heap=np.empty((FRAME_TOKENS + FRAME_LINKS, 2), np.int64),
            bundles=np.empty(BUNDLES, BUNDLE),
            candidates=np.empty(FRAME_CANDIDATES, CANDIDATE),
            costs=np.empty(FRAME_CANDIDATES, np.float32),
            contexts=np.empty((FRAME_CANDIDATES, 2), np.int32),
            picks=np.empty(FRAME_CANDIDATES, PICK),
            ready=np.empty(FRAME_TOKENS, np.int32),
            scaled=np.empty(0, np.float32),
            shortlist=np.empty(0, np.int32),
            band_ends=np.empty(BANDS, np.int32),
        )
    try:
        yield workspace
    finally:
        _idle.append(workspace)


@inner
def home_slot(work: Workspace, state: int, lm: int, hint: int) -> int:
    """Where the table of tokens first looks for these states."""
    return slot_of(pair_key(lm + 40503 * hint, state), len(work.slots))


@inner
def token_for(work: Workspace, slot: int, state: int, lm: int, hint: int, max_tokens: int) -> int:
    """Find or make a token: Kaldi's `FindOrAddToken`.

    The newest frame's token for these states, made if the frame has fewer than `max_tokens`; else -1. Whether it is new
    can't be predicted. So it is written in any case, and counted only if it is.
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
    if number - frontier >= max_tokens:
        return -1
    slots[at], progress.tokens = number, fresh + (number == fresh)
    return number


@inner
def add_link(
    work: Workspace, params: SearchParams, source: int, target: int, arc: int, arrival: float, acoustic: float
) -> None:
    """Lower a token's cost to `arrival` if that is better, and keep the link if it is within the lattice beam."""
    progress, token = work.progress[0], work.tokens[u64(target)]
    link = work.links[u64(progress.links)]
    link.source, link.target, link.arc, link.arrival, link.acoustic = source, target, arc, arrival, acoustic
    progress.links += arrival - token.cost <= params.lattice_beam
    token.cost = min(token.cost, arrival)
