"""One page of hits, from as few rows as can prove that they are the best.

A word or a short phrase has postings in order of confidence, so its hits are simply read; and so are a longer
phrase's, if its likely ones fill the page. Any other query has drivers: terms such that no hit is more confident
than some posting of theirs in the same place. Passages are read and matched in the order of those postings, until
the next one can't beat the last hit of the page.
"""

import heapq
import itertools
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from sqlalchemy import Connection, Select, bindparam, exists, func, select, tuple_

from wordlattice.core.errors import Unavailable
from wordlattice.db.database import numbers
from wordlattice.db.tables import passages, postings, recordings, tags
from wordlattice.kws.fuzzy import MAX_PREFIX_WORDS
from wordlattice.kws.match import Key, Match, matches, weighted
from wordlattice.kws.passages import MOST_PASSAGES, OVERLAP_MS, PASSAGE_MS, passage_id
from wordlattice.kws.phrases import RANKS, pooled
from wordlattice.kws.query import Phrase, Query, is_local, is_positive, phrases_of
from wordlattice.kws.terms import LIKELY, LONGEST_LIKELY_TERM, LONGEST_TERM, followed_by, terms_of

BEGINNING: Key = (-1, 0, 0, 0)
_FEW_RECORDINGS, _FEW_MILLISECONDS = 200, 1_200_000
"""A filter that leaves no more is quicker to read whole than to look for among a common word's postings."""
_MOST_COUNTED, _LARGEST_BATCH, _BATCH_BYTES = 5000, 1024, 32 << 20
Drivers = dict[int, float]
"""Terms, with their weights."""
_p = postings.c
_ORDER = (_p.rank, _p.recording, _p.start)
_POSTINGS = (
    select(*_ORDER, _p.term, _p.length, _p.posterior)
    .where(_p.index_id == bindparam("index"), _p.term == bindparam("term"), _p.rank <= bindparam("worst"))
    .where(tuple_(*_ORDER) > tuple_(*(bindparam(column.name, type_=column.type) for column in _ORDER)))
    .order_by(*_ORDER)
    .limit(bindparam("count"))
)


@dataclass(frozen=True, slots=True, eq=False)
class HitSearch:
    """The search for one page of hits."""

    connection: Connection
    index: int
    filters: Sequence[list[int]]  # a recording needs one tag of each
    worst: int  # the last rank that is wanted
    after: Key
    count: int
    deadline: float

    def run(self, query: Query) -> list[Match]:
        """Find the best `count` hits that come after the cursor."""
        if (few := self._few_recordings()) is not None:
            return self._best([], self._matches(query, self._passages_of(few)))
        phrases = list(phrases_of(query))
        if is_local(query) and all(map(_has_postings, phrases)):
            hits = self._listed(phrases)
            reached = hits[-1].rank if len(hits) == self.count else self.worst
            if reached <= round((1 - LIKELY) * RANKS) or all(len(p.choices) <= LONGEST_TERM for p in phrases):
                return hits
        return self._driven(query)

    def _listed(self, phrases: list[Phrase]) -> list[Match]:
        texts = {next(iter(_terms(p.choices))): " ".join(map("".join, p.choices)) for p in phrases}
        lists = (self._postings(term, (*self.after[:2], self.after[2] - 1), self.count + 1) for term in texts)
        rows = (row for row in heapq.merge(*lists) if row[:4] > self.after)
        return [Match._make((*row, texts[row[3]])) for row in itertools.islice(rows, self.count)]

    def _driven(self, query: Query) -> list[Match]:
        candidates, local = self._candidates(self._drivers(query)), is_local(query)
        reach = OVERLAP_MS if any(len(phrase.choices) > 1 for phrase in phrases_of(query)) else 0
        hits: list[Match] = []
        seen, size, waiting = set[int](), self.count, next(candidates, None)
        while waiting and not (len(hits) == self.count and hits[-1][:2] < waiting[:2]):
            wanted = set[int]()
            for _, _, recording, start in (waiting, *itertools.islice(candidates, size)):
                places = (passage_id(recording, max(start - early, 0) // PASSAGE_MS) for early in (0, reach))
                wanted.update(places if local else [recording])
            fresh = sorted(wanted - seen)
            hits = self._best(hits, self._matches(query, self._passages(fresh) if local else self._passages_of(fresh)))
            seen.update(fresh)
            size, waiting = min(4 * size, _LARGEST_BATCH), next(candidates, None)
        return hits

    def _best(self, hits: list[Match], more: Iterator[Match]) -> list[Match]:
        """A place that two parts of the query both match counts once, with the better confidence."""
        places: dict[tuple[int, ...], Match] = {}
        for hit in sorted(more):
            places.setdefault(hit[1:4], hit)
        wanted = (hit for hit in places.values() if hit.rank <= self.worst and hit[:4] > self.after)
        return sorted([*hits, *itertools.islice(wanted, self.count)])[: self.count]

    def _matches(self, query: Query, statement: Select[Any]) -> Iterator[Match]:
        """Recordings go into the pool whole, as many at a time as memory allows."""
        batch, size = list[Any](), 0
        rows: Iterable[Any] = self.connection.execute(statement)
        for _, recording in itertools.groupby(rows, lambda row: row[0] // MOST_PASSAGES):
            for row in recording:
                batch.append(row)
                size += len(row[1]) + len(row[2])
            if size > _BATCH_BYTES:
                yield from matches(query, pooled(batch))
                batch, size = [], 0
                self._check_clock()
        yield from matches(query, pooled(batch))

    def _passages(self, ids: list[int]) -> Select[Any]:
        wanted = numbers(self.connection, ids)
        return _PASSAGES.where(passages.c.id.in_(select(wanted.c.value)))

    def _passages_of(self, ids: list[int]) -> Select[Any]:
        first = (wanted := numbers(self.connection, [passage_id(id, 0) for id in ids])).c.value
        joined = wanted.join(passages, passages.c.id.between(first, first + (MOST_PASSAGES - 1)))
        return _PASSAGES.select_from(joined).execution_options(yield_per=500)  # or psycopg would fetch all at once

    def _drivers(self, query: Query) -> Drivers:
        if isinstance(query, Phrase):
            windows = [_terms(window) for window in _windows(query.choices)]
            if len(windows) == 1:
                return windows[0]
            heads = self._heads([term for window in windows for term in window])
            return max(
                windows, key=lambda window: min((heads.get(term, math.inf) for term in window), default=math.inf)
            )
        parts = [self._drivers(part) for part in query.parts if is_positive(part)]
        if query.operator == "AND":
            return min(parts, key=self._size)
        return dict(sorted((item for part in parts for item in part.items()), key=lambda item: item[1]))

    def _heads(self, terms: list[int]) -> dict[int, int]:
        """The best rank of each term that has one."""
        wanted = numbers(self.connection, terms)
        head = select(_p.rank).where(_p.index_id == self.index, _p.term == wanted.c.value).order_by(_p.rank).limit(1)
        rows = self.connection.execute(select(wanted.c.value, head.scalar_subquery()))
        return {term: rank for term, rank in rows if rank is not None}

    def _size(self, drivers: Drivers) -> int:
        among = _p.term.in_(select(numbers(self.connection, list(drivers)).c.value))
        rows = select(_p.rank).where(_p.index_id == self.index, among, _p.rank <= self.worst).limit(_MOST_COUNTED)
        return self.connection.scalar(select(func.count()).select_from(rows.subquery())) or 0

    def _candidates(self, drivers: Drivers) -> Iterator[tuple[int, int, int, int]]:
        """The drivers' postings, best first: a bound on the rank and recording of the rest, then the posting's place.

        A list is opened when its turn comes. Weighting makes some ranks equal, and their recordings are in no order.
        """
        heads = self._heads(list(drivers)) if len(drivers) > 1 else dict.fromkeys(drivers, 0)
        queue = sorted((weighted(rank, drivers[term]), 0, 0, 0, term) for term, rank in heads.items())
        opened: dict[int, Iterator[tuple[int, ...]]] = {}
        while queue and queue[0][0] <= self.worst:
            *_, term = candidate = heapq.heappop(queue)
            if term in opened:
                yield candidate[:4]
            else:
                opened[term] = self._postings(term, BEGINNING[:3], self.count + 2)
            if row := next(opened[term], None):
                weight = drivers[term]
                heapq.heappush(queue, (weighted(row[0], weight), row[1] if weight == 1 else 0, row[1], row[2], term))

    def _postings(self, term: int, after: tuple[int, ...], size: int) -> Iterator[tuple[int, ...]]:
        statement = reduce(
            Select.where, (_tagged(self.index, wanted, _p.recording) for wanted in self.filters), _POSTINGS
        )
        while True:
            self._check_clock()
            values = {"index": self.index, "term": term, "worst": self.worst, "count": size}
            rows = self.connection.execute(
                statement, values | dict(zip(("rank", "recording", "start"), after, strict=True))
            ).all()
            yield from map(tuple, rows)
            if len(rows) < size:
                return
            after, size = rows[-1][:3], min(4 * size, _LARGEST_BATCH)

    def _few_recordings(self) -> list[int] | None:
        for leading in self.filters:
            some = select(tags.c.recording).where(tags.c.index_id == self.index, tags.c.tag.in_(leading))
            ids = self.connection.scalars(some.limit(_FEW_RECORDINGS + 1)).all()
            if len(ids) <= _FEW_RECORDINGS:
                fitting = (_tagged(self.index, wanted, recordings.c.id) for wanted in self.filters)
                sized = select(recordings.c.id, recordings.c.milliseconds).where(recordings.c.id.in_(ids), *fitting)
                rows = self.connection.execute(sized).all()
                if sum(row[1] for row in rows) <= _FEW_MILLISECONDS:
                    return [row[0] for row in rows]
        return None

    def _check_clock(self) -> None:
        if time.monotonic() > self.deadline:
            raise Unavailable("the search ran past its deadline; use rarer words, or a higher min_confidence")


_PASSAGES = select(passages.c.id, passages.c.spans, passages.c.arcs).order_by(passages.c.id)


def _tagged(index: int, wanted: list[int], recording: Any) -> Any:
    return exists().where(tags.c.index_id == index, tags.c.tag.in_(wanted), tags.c.recording == recording)


def _has_postings(phrase: Phrase) -> bool:
    return len(phrase.choices) <= LONGEST_LIKELY_TERM and all(
        list(choices.values()) == [1] for choices in phrase.choices
    )


def _windows(choices: list[dict[str, float]]) -> list[list[dict[str, float]]]:
    """The longest stretches of a phrase that have postings, and not too many spellings."""
    for length in range(min(len(choices), LONGEST_TERM), 0, -1):
        windows = [choices[at : at + length] for at in range(len(choices) - length + 1)]
        if fitting := [window for window in windows if math.prod(map(len, window)) <= MAX_PREFIX_WORDS]:
            break
    return fitting


def _terms(window: list[dict[str, float]]) -> Drivers:
    terms, weights = terms_of(window[0]), np.array(list(window[0].values()))
    for choices in window[1:]:
        terms = followed_by(terms[:, None], terms_of(choices)).ravel()
        weights = np.outer(weights, list(choices.values())).ravel()
    return dict(zip(terms.tolist(), weights.tolist(), strict=True))
