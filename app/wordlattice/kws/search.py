"""One page of hits, from as few recordings as can prove that they are the best.

Short lists of postings and the summaries of long ones give each phrase's best confidence in each recording, and so the
best that any hit there can have. Recordings are examined in that order, until the next can't beat the page's last hit.
A form of up to three words has postings, which are its hits. A longer one is bounded by those of its parts, and then
matched in the stored passages.
"""

import math
import time
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection

from wordlattice.core.arrays import Doubles, Longs
from wordlattice.core.errors import Unavailable
from wordlattice.db.database import rows_among, rows_by_id
from wordlattice.db.tables import passages
from wordlattice.jit.compile import kernel
from wordlattice.kws.bounds import chained_ranks
from wordlattice.kws.lists import FAINTEST, Cache, ListReader, Lists, View
from wordlattice.kws.match import (
    LENGTH,
    RANK,
    RECORDING,
    SIDE,
    START,
    TERM,
    Match,
    Matches,
    Texts,
    chances,
    described,
    judged,
    one_in_each_place,
    pooled_matches,
    posted_matches,
    stacked,
    weighted,
)
from wordlattice.kws.passages import MOST_SIDES, OVERLAP_MS, PASSAGE_MS, passage_id, place_of
from wordlattice.kws.phrases import RANKS, pooled
from wordlattice.kws.postings import ranks_of
from wordlattice.kws.query import Form, Phrase, Query, phrases_of
from wordlattice.kws.records import Hit
from wordlattice.kws.terms import LONGEST_TERM, key_of, phrase_term

Place = tuple[int, ...]
"""In the order of hits: the fields of a `Match` up to its term."""
BEGINNING: Place = (-1, 0, 0, 0, 0)
_MOST_TERMS, _LARGEST_BATCH, _PASSAGES_AT_ONCE = 20_000, 1 << 16, 500
_RECORDINGS = "SELECT sequence, id, name, metadata FROM recordings WHERE index_id = $index AND sequence $among"


class _Terms:
    """The word sequences that some forms of up to three words can be, in order of their keys."""

    def __init__(self, forms: Iterable[Form]) -> None:
        known: dict[int, tuple[float, float, tuple[str, ...]]] = {}
        for form in forms:
            for words, weights in zip(product(*form), product(*(choices.values() for choices in form)), strict=True):
                entry, key = (math.prod(weights), weights[-1], words), key_of(words)
                known[key] = max(entry, known.get(key, entry))
        self.keys = sorted(known)
        self.weights = [known[key][0] for key in self.keys]
        self.last_weights = [known[key][1] for key in self.keys]
        self.words = [known[key][2] for key in self.keys]

    def among(self, lists: Lists) -> tuple[Any, Longs]:
        """Their postings, and for each the place of its term."""
        return lists.of(np.array(self.keys, np.int64))


class _Candidates(NamedTuple):
    """Where a form with no postings may have been said."""

    form: Form
    recording: Longs
    passage: Longs  # its id, with the recording's sequence
    rank: Longs  # the best that it can have


class HitSearch:
    """The search for one page of a query's hits, within some views of an index."""

    def __init__(
        self,
        connection: Connection,
        cache: Cache,
        index: int,
        views: Sequence[View],
        side: int,
        query: Query,
        seconds: float = math.inf,
    ) -> None:
        self._connection, self._index, self._query = connection, index, query
        self._deadline = time.monotonic() + seconds
        self._first = min((view.first for view in views), default=0)
        self._size = max((view.end for view in views), default=0) - self._first
        self._recordings: dict[int, Any] = {}
        self._texts: Texts = {}
        self._windows: dict[tuple[int, ...], _Terms] = {}
        self._terms = {phrase: _Terms(filter(_has_postings, phrase.forms)) for phrase in phrases_of(query)}
        long = [(p, form, self._windows_of(form)) for p in self._terms for form in p.forms if not _has_postings(form)]
        keys = {key for terms in (*self._terms.values(), *self._windows.values()) for key in terms.keys}
        self._reader = ListReader(connection, cache, views, side, keys)
        self._candidates: dict[Phrase, list[_Candidates]] = {phrase: [] for phrase in self._terms}
        for phrase, form, windows in long:
            if not any(self._reader.sizes.keys().isdisjoint(window.keys) for window in windows):
                self._candidates[phrase].append(self._bounded(form, windows))

    def run(self, worst: int, after: Place, count: int) -> list[Match]:
        """Find the best `count` hits that come after a place and have at worst a given rank."""
        bounds, hits = chances(self._query, self._bound), stacked([])
        size = count + (int(np.count_nonzero(bounds > 1 - (after[0] - 0.5) / RANKS)) if after != BEGINNING else 0)
        while True:
            self._check_clock()
            size = min(size, _LARGEST_BATCH)
            ranks, places = np.divmod(_best_recordings(bounds, worst, size + 1), 1 << 32)
            order = np.argsort(places[:size])
            found = self._examine(self._first + places[order], ranks[order])
            hits = _first_hits(stacked([hits, _first_hits(found, worst, after, count)]), worst, after, count)
            if len(places) <= size or (len(hits) == count and (*hits[-1, :2],) < (ranks[-1], self._first + places[-1])):
                return list(map(Match._make, hits.tolist()))
            bounds[places[:size]], size = 0, 4 * size

    def described(self, found: Sequence[Match]) -> list[Hit]:
        """Hits as users see them."""
        self._read_recordings(hit.recording for hit in found)
        return described(self._connection, found, self._texts, self._recordings)

    def _windows_of(self, form: Form) -> list[_Terms]:
        """The longest stretches of a form that have postings. Forms that share choices share their windows."""
        self._check_clock()
        names = list(map(id, form))
        for length in range(min(len(form), LONGEST_TERM), 0, -1):
            windows = []
            for at in range(len(form) - length + 1):
                name = tuple(names[at : at + length])
                if name not in self._windows and _has_postings(form[at : at + length]):
                    self._windows[name] = _Terms([form[at : at + length]])
                if name in self._windows:
                    windows.append(self._windows[name])
            if windows:
                break
        return windows

    def _bounded(self, form: Form, windows: list[_Terms]) -> _Candidates:
        """Chain the form's windows of three words. If some have too many spellings, its rarest window must do."""
        self._check_clock()
        chained = len(windows[0].words[0]) == LONGEST_TERM and len(windows) == len(form) - LONGEST_TERM + 1
        windows = windows if chained else [min(windows, key=lambda w: sum(self._reader.sizes[key] for key in w.keys))]
        lists = self._reader.read({key for window in windows for key in window.keys})
        each, which = zip(*(window.among(lists) for window in windows), strict=True)
        weights = [np.array(w.last_weights if at else w.weights)[which[at]] for at, w in enumerate(windows)]
        ranks = chained_ranks(each, weights) if chained else weighted(ranks_of(each[0]), weights[0])
        recording, side, start = (
            each[0][name][ranks >= 0].astype(np.int64) for name in ("recording", "grade", "start")
        )
        earlier = np.array([[0] if chained else [0, OVERLAP_MS]]).T  # how long before the window the phrase may start
        ids = passage_id(recording, side % MOST_SIDES, np.maximum(start - earlier, 0) // PASSAGE_MS).ravel()
        return _Candidates(form, np.tile(recording, len(earlier)), ids, np.tile(ranks[ranks >= 0], len(earlier)))

    def _bound(self, phrase: Phrase, upper: bool) -> Doubles:
        """[recording] The most or the least that a phrase's best confidence there can be."""
        terms, best = self._terms[phrase], np.zeros(self._size)
        self._reader.raise_to_summaries(best, self._first, zip(terms.keys, terms.weights, strict=True))
        postings, which = terms.among(self._reader.short)
        _raise(
            best,
            postings["recording"] - self._first,
            weighted(ranks_of(postings), np.array(terms.weights)[which]),
        )
        for candidates in self._candidates[phrase] if upper else ():
            _raise(best, candidates.recording - self._first, candidates.rank)
        return best

    def _examine(self, recordings: Longs, bounds: Longs) -> Matches:
        """All the query's hits in some recordings, which are in order. None is better than its recording's bound."""
        if not len(recordings):
            return stacked([])
        chosen = np.zeros(self._size, np.bool_)
        chosen[recordings - self._first] = True
        keys = {key for terms in self._terms.values() for key in terms.keys}
        lists = self._reader.read(keys, _narrowing(recordings, chosen, self._first))
        found, best = {}, {}
        for phrase, terms in self._terms.items():
            parts = [
                self._verified(c.form, c.passage[chosen[c.recording - self._first]]) for c in self._candidates[phrase]
            ]
            hits, best[phrase] = stacked([self._posted(terms, lists), *parts]), np.zeros(len(recordings))
            np.maximum.at(best[phrase], recordings.searchsorted(hits[:, RECORDING]), 1 - hits[:, RANK] / RANKS)
            wild = any(word.match != "exact" for word in phrase.words)
            wild &= any(len(choices) > 1 for form in phrase.forms for choices in form)
            found[phrase] = one_in_each_place(hits, repeats=not wild)
        hits = judged(self._query, found, best, recordings)
        hits[:, RANK] = np.maximum(hits[:, RANK], bounds[recordings.searchsorted(hits[:, RECORDING])])  # for rounding
        return hits

    def _posted(self, terms: _Terms, lists: Lists) -> Matches:
        postings, which = terms.among(lists)
        own = np.zeros(len(terms.keys), np.int64)
        for at in np.flatnonzero(np.bincount(which)).tolist():
            own[at] = term = phrase_term(terms.words[at])
            self._texts[term] = terms.words[at]
        return posted_matches(postings, own[which], np.array(terms.weights)[which])

    def _verified(self, form: Form, wanted: Longs) -> Matches:
        """Match a form in some passages, whose ids have their recordings' sequences."""
        ids, parts = np.unique(wanted).tolist(), []
        for at in range(0, len(ids), _PASSAGES_AT_ONCE):
            self._check_clock()
            places = {id: place_of(id) for id in ids[at : at + _PASSAGES_AT_ONCE]}
            self._read_recordings(place[0] for place in places.values())
            stored = {passage_id(self._recordings[place[0]].id, *place[1:]): id for id, place in places.items()}
            rows = rows_by_id(self._connection, passages, "spans, arcs", list(stored))
            parts.append(pooled_matches(form, pooled([(stored[id], *rest) for id, *rest in rows]), self._texts))
        return stacked(parts)

    def _read_recordings(self, sequences: Iterable[int]) -> None:
        unread = list(set(sequences) - self._recordings.keys())
        self._recordings |= {row[0]: row for row in rows_among(self._connection, _RECORDINGS, self._index, unread)}

    def _check_clock(self) -> None:
        if time.monotonic() > self._deadline:
            raise Unavailable("the search ran past its deadline; use rarer words, or a higher min_confidence")


def _has_postings(form: Form) -> bool:
    return len(form) == 1 or (len(form) <= LONGEST_TERM and math.prod(map(len, form)) <= _MOST_TERMS)


def _narrowing(recordings: Longs, chosen: Any, first: int) -> Callable[[View], View]:
    """Narrows a view to some recordings, which `chosen` marks from `first` on."""

    def narrowed(view: View) -> View:
        low, high = recordings.searchsorted((view.first, view.end)).tolist()
        if low == high:
            return view.between(0, 0)
        return view.between(int(recordings[low]), int(recordings[high - 1]) + 1).among(chosen, first)

    return narrowed


def _raise(chances: Doubles, places: np.ndarray, ranks: Longs) -> None:
    np.maximum.at(chances, places, np.maximum((RANKS - ranks) / RANKS, FAINTEST))


def _first_hits(hits: Matches, worst: int, after: Place, count: int) -> Matches:
    """The first `count` that are wanted, in order. A place that two parts of a query match counts once, at its best."""
    hits = hits[hits[:, RANK] <= worst]
    if (
        len(later := hits[hits[:, RANK] > after[0], RANK]) > 8 * count
    ):  # most are far from the page, and needn't be sorted
        near = hits[hits[:, RANK] <= np.partition(later, 4 * count)[4 * count]]
        if len(near) < len(hits) and len(page := _first_hits(near, worst, after, count)) == count:
            return page
    hits = hits[np.lexsort(hits[:, [LENGTH, RANK, TERM, SIDE, START, RECORDING]].T)]
    hits = hits[np.diff(hits[:, RECORDING : TERM + 1], axis=0, prepend=-1).any(1)]
    hits = hits[hits[:, RANK] >= after[0]]
    hits = hits[np.argsort(hits[:, RANK], kind="stable")]
    begin = bisect_right(hits, after, key=lambda hit: tuple(hit[: TERM + 1].tolist()))
    return hits[begin : begin + count]


@kernel
def _best_recordings(chances: Doubles, worst: int, count: int) -> Longs:
    """The `count` best recordings that have some chance and at worst a given rank, as 2^32 x rank + place, in order.

    They gather in a buffer. Each time that it fills it is cut to the best, and the last of those raises the bar.
    """
    best, held, bar = np.empty(2 * count + 64, np.int64), 0, max((RANKS - worst - 0.6) / RANKS, 0.0)
    for place in range(len(chances)):
        if chances[place] > bar:
            rank = RANKS - np.int64(np.rint(chances[place] * RANKS))
            if rank <= worst:
                best[held], held = (rank << 32) + place, held + 1
            if held == len(best):
                best.sort()
                held, worst = count, (best[count - 1] >> 32) - 1
                bar = (RANKS - worst - 0.6) / RANKS
    return np.sort(best[:held])[:count]
