"""Reads the postings of a query's keys from an index's segments: summaries first, and blocks only where needed."""

import threading
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sqlalchemy import Connection

from wordlattice.core.arrays import Doubles, Flags, Ints, Longs, ranges, readonly
from wordlattice.db.database import rows_by_id
from wordlattice.db.tables import blocks
from wordlattice.jit.compile import kernel
from wordlattice.kws.passages import MOST_SIDES
from wordlattice.kws.phrases import RANKS
from wordlattice.kws.postings import POSTING, Postings, in_order, joined, taken
from wordlattice.kws.segments import (
    SUMMARIES,
    Directory,
    Segment,
    block_id,
    blocks_holding,
    read_directory,
    read_segments,
)

T = TypeVar("T")
CACHE_BYTES = 256 << 20
FAINTEST = 1e-12
"""The chance that stands for a hit of confidence 0, which is still a hit."""
ANY_SIDE = -1
_ENTRY_BYTES = 400  # what Python needs for an entry, beside its data


class Cache:
    """What was last read of things that never change, up to `CACHE_BYTES`. Threads may share it."""

    def __init__(self) -> None:
        self._held: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._bytes, self._lock = 0, threading.Lock()

    def get(self, key: Hashable) -> Any:
        """The value, or None."""
        with self._lock:
            if key not in self._held:
                return None
            self._held.move_to_end(key)
            return self._held[key][0]

    def keep(self, key: Hashable, value: T, size: int) -> T:
        """Remember a value that takes `size` bytes, and return it."""
        with self._lock:
            self._bytes += size + _ENTRY_BYTES - self._held.pop(key, (None, 0))[1]
            self._held[key] = value, size + _ENTRY_BYTES
            while self._bytes > CACHE_BYTES:
                self._bytes -= self._held.popitem(last=False)[1][1]
        return value


class View(NamedTuple):
    """A segment, with a flag for each recording from `first` on that says whether it is to be searched."""

    segment: Segment
    directory: Directory
    first: int
    wanted: Flags

    @property
    def end(self) -> int:
        """The sequence after the last that has a flag."""
        return self.first + len(self.wanted)

    def between(self, first: int, end: int) -> "View":
        """The view of the recordings from `first` up to `end`."""
        first = max(first, self.first)
        return self._replace(first=first, wanted=self.wanted[first - self.first : max(end - self.first, 0)])

    def among(self, flags: Flags, first: int) -> "View":
        """The view of the recordings that `flags` marks, which begin at the sequence `first`."""
        view = self.between(first, first + len(flags))
        return view._replace(wanted=view.wanted & flags[view.first - first :][: len(view.wanted)])


def index_views(connection: Connection, cache: Cache, index: int, changes: int) -> list[View]:
    """An index's segments as they are after so many changes, with all their live recordings."""
    known, views = cache.get(("views", index)) or (None, [])
    if known == changes:
        return views
    read = {(view.segment.id, view.segment.high): view.directory for view in views}
    views = [
        View(
            segment,
            read.get((segment.id, segment.high)) or read_directory(connection, segment.id),
            segment.first,
            segment.live,
        )
        for segment in read_segments(connection, index)
    ]
    size = sum(view.wanted.nbytes + view.directory.heads.nbytes for view in views)
    return cache.keep(("views", index), (changes, views), size)[1]


def narrowed(views: Iterable[View], after: int, newest: int, flags: Flags | None) -> list[View]:
    """The views of the recordings after one sequence and up to another, which `flags` marks by their sequences."""
    views = (view.between(after + 1, newest + 1) for view in views)
    return [view for view in (view if flags is None else view.among(flags, 0) for view in views) if view.wanted.any()]


class Lists:
    """Postings of several keys, in order."""

    def __init__(self, parts: Collection[Postings]) -> None:
        self.postings = in_order(joined(parts))
        self.keys = np.ascontiguousarray(self.postings["key"])

    def of(self, keys: Longs) -> tuple[Postings, Longs]:
        """The postings of some keys, and for each the place of its key among them."""
        low, high = self.keys.searchsorted(keys), self.keys.searchsorted(keys, "right")
        if len(keys) == 1:
            return self.postings[low[0] : high[0]], np.zeros(high[0] - low[0], np.int64)
        return taken(self.postings, ranges(low, high - low)), np.repeat(np.arange(len(keys)), high - low)


class ListReader:
    """The lists of some keys, within some views. The short lists, and the summaries of the long, are read at once."""

    def __init__(self, connection: Connection, cache: Cache, views: Sequence[View], side: int, keys: Iterable[int]):
        self._connection, self._side, self._views = connection, side, views
        self._blocks: dict[int, bytes] = {}
        wanted, requests, summaries = np.array(sorted(keys), np.int64), [], dict[int, tuple[int, int]]()
        for at, view in enumerate(views):
            limits = (view.segment.low, view.segment.high, view.first, view.end - 1)
            short, long = _short_and_long(wanted, readonly(view.directory.summarised), *limits)
            requests.append((view, short))
            summaries |= {block_id(view.segment.id, SUMMARIES + number): (at, key) for key, number in long.tolist()}
        held = {id: cache.get(id) for id in summaries}
        unread = [id for id, entries in held.items() if entries is None]
        for id, content in rows_by_id(connection, blocks, "content", unread):
            held[id] = cache.keep(id, np.frombuffer(content, np.int32).reshape(-1, 2), len(content))
        self._short_parts = self._read(requests)
        self.short = Lists(self._short_parts)
        self._summaries: dict[int, list[tuple[int, Ints]]] = defaultdict(list)
        self.sizes = Counter(
            dict(zip(*(a.tolist() for a in np.unique(self.short.keys, return_counts=True)), strict=True))
        )
        """For each key that has postings, roughly how many."""
        for id, (at, key) in summaries.items():
            self._summaries[key].append((at, held[id]))
            self.sizes[key] += len(held[id])

    def raise_to_summaries(self, chances: Doubles, first: int, weights: Iterable[tuple[int, float]]) -> None:
        """Raise the chance of each recording from `first` on to its best in the long lists of some weighted keys."""
        for key, weight in weights:
            for at, entries in self._summaries.get(key, ()):
                view = self._views[at]
                _raise(chances[view.first - first :], entries, view.wanted, view.first, self._side, weight)

    def read(self, keys: Collection[int], part: Callable[[View], View] | None = None) -> Lists:
        """The whole lists of some keys, or what they hold in a part of each view."""
        views = list(map(part, self._views)) if part else self._views
        searched, wanted = [view.wanted.any() for view in views], defaultdict[int, list[Longs]](list)
        for key in sorted(self._summaries.keys() & keys):
            for at, entries in self._summaries[key]:
                if searched[at]:
                    wanted[at].append(_runs(key, entries, views[at].wanted, views[at].first))
        parts = self._read([(views[at], np.concatenate(wanted[at])) for at in sorted(wanted)])
        sought = np.array(sorted(keys), np.int64)
        for view, short, is_searched in zip(views, self._short_parts, searched, strict=True):
            if is_searched and len(short):
                parts.append(_picked(readonly(short), sought, view.wanted, view.first, self._side))
        return Lists(parts)

    def _read(self, requests: Sequence[tuple[View, Longs]]) -> list[Postings]:
        """For each view, the postings that rows of a key and its first and last recording ask for."""
        ids = [[block_id(view.segment.id, n) for n in blocks_holding(view.directory, rows)] for view, rows in requests]
        unread = [id for own in ids for id in own if id not in self._blocks]
        self._blocks.update(rows_by_id(self._connection, blocks, "content", unread))
        read = (np.frombuffer(b"".join(map(self._blocks.__getitem__, own)), POSTING) for own in ids)
        return [
            _picked(postings, rows[:, 0].copy(), view.wanted, view.first, self._side)
            for postings, (view, rows) in zip(read, requests, strict=True)
        ]


@kernel
def _short_and_long(keys: Longs, summarised: Longs, low: int, high: int, first: int, last: int) -> tuple[Longs, Longs]:
    """Divide the keys from `low` to `high`: rows of (key, first, last) with no summary, and of (key, its summary)."""
    short, long, shorts, longs = np.empty((len(keys), 3), np.int64), np.empty((len(keys), 2), np.int64), 0, 0
    for key in keys:
        if low <= key <= high:
            at = np.searchsorted(summarised, key)
            if at < len(summarised) and summarised[at] == key:
                long[longs, 0], long[longs, 1], longs = key, at, longs + 1
            else:
                short[shorts, 0], short[shorts, 1], short[shorts, 2], shorts = key, first, last, shorts + 1
    return short[:shorts], long[:longs]


@kernel
def _picked(postings: Postings, keys: Longs, wanted: Flags, first: int, side: int) -> Postings:
    """The postings that have one of the `keys`, a wanted recording and the side, by a merge join."""
    kept, count, at = np.empty(len(postings), POSTING), 0, 0
    for row in range(len(postings)):
        posting = postings[row]
        while at < len(keys) and keys[at] < posting.key:
            at += 1
        if at < len(keys) and keys[at] == posting.key and side in (ANY_SIDE, posting.grade % MOST_SIDES):
            place = posting.recording - first
            if 0 <= place < len(wanted) and wanted[place]:
                kept[count], count = posting, count + 1
    return kept[:count]


@kernel
def _raise(chances: Doubles, entries: Ints, wanted: Flags, first: int, side: int, weight: float) -> None:
    """Raise `chances`, which begin at `first` as `wanted` does, to the weighted confidences in a summary."""
    for at in range(np.searchsorted(entries[:, 0], first), np.searchsorted(entries[:, 0], first + len(wanted))):
        place, grade = np.uint32(entries[at, 0] - first), np.uint32(entries[at, 1])
        if wanted[place] and side in (ANY_SIDE, grade % MOST_SIDES):
            chance = np.rint(weight * (RANKS - grade // MOST_SIDES)) / RANKS
            chances[place] = max(chances[place], chance, FAINTEST)


@kernel
def _runs(key: int, entries: Ints, wanted: Flags, first: int) -> Longs:
    """Rows of the key, and the first and last of each run of wanted recordings in its summary."""
    low, high = np.searchsorted(entries[:, 0], first), np.searchsorted(entries[:, 0], first + len(wanted))
    runs, count, within = np.empty(((high - low + 1) // 2, 3), np.int64), 0, False
    for at in range(low, high):
        before, within = within, wanted[np.uint32(entries[at, 0] - first)]
        if within:
            if not before:
                runs[count, 0], runs[count, 1], count = key, entries[at, 0], count + 1
            runs[count - 1, 2] = entries[at, 0]
    return runs[:count]
