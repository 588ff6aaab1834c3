"""Hits as arrays: from postings or from passages, joined by a query's operators, and described for users."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import orjson
from sqlalchemy import Connection

from wordlattice.core.arrays import Doubles, Longs
from wordlattice.db.database import rows_by_id
from wordlattice.db.tables import passages
from wordlattice.kws import metadata
from wordlattice.kws.passages import CONTEXT_WORDS, MOST_SIDES, PASSAGE_MS, Spoken, passage_id
from wordlattice.kws.phrases import POSTERIOR_STEPS, RANKS, Pool, occurrences
from wordlattice.kws.postings import Postings, ranks_of
from wordlattice.kws.query import Form, Phrase, Query
from wordlattice.kws.records import Hit
from wordlattice.kws.terms import folded, phrase_term, terms_of
from wordlattice.lattice.word_index import group_spans
from wordlattice.text.scripts import join_words

_PRESENT = 0.5
"""NOT rules a recording out from this confidence on. Below it, it only lessens the confidence of the hits."""


class Match(NamedTuple):
    """A hit. The fields up to `term` are its place in the order of hits."""

    rank: int
    recording: int  # its sequence
    start: int
    side: int
    term: int
    length: int
    posterior: int


Matches: TypeAlias = Longs
"""[hit, field of `Match`]"""
RANK, RECORDING, START, SIDE, TERM, LENGTH, POSTERIOR = range(len(Match._fields))
Texts = dict[int, Sequence[str]]
"""The words of each term."""


def stacked(parts: Iterable[Matches]) -> Matches:
    """Several arrays of hits as one."""
    return np.concatenate([np.empty((0, len(Match._fields)), np.int64), *parts])


def weighted(ranks: Longs, weights: Doubles) -> Longs:
    """The ranks of hits whose confidences are multiplied by weights."""
    return RANKS - np.rint(weights * (RANKS - ranks)).astype(np.int64)


def posted_matches(postings: Postings, terms: Longs, weights: Doubles) -> Matches:
    """The hits that postings stand for, given each one's term and weight."""
    place = (postings["recording"], postings["start"], postings["grade"] % MOST_SIDES)
    return np.column_stack(
        (weighted(ranks_of(postings), weights), *place, terms, postings["length"], postings["posterior"])
    )


def pooled_matches(form: Form, pool: Pool, texts: Texts) -> Matches:
    """Find a form of two or more words in passages, and add the words that matched to `texts`."""
    positions = []  # for each: every span's choice, or -1
    for choices in form:
        terms = terms_of(choices)
        order = np.argsort(terms)
        choice = order[np.searchsorted(terms[order], pool.spans["term"]).clip(max=len(terms) - 1)]
        positions.append(np.where(terms[choice] == pool.spans["term"], choice, -1))
    found = occurrences(pool, [choice >= 0 for choice in positions])
    chosen = np.column_stack([choice[spans] for choice, spans in zip(positions, found.spans.T, strict=True)]).tolist()
    listed, known = [list(choices.items()) for choices in form], dict[tuple[int, ...], tuple[int, float]]()
    for way in set(map(tuple, chosen)):
        words, weights = zip(*(choices[at] for choices, at in zip(listed, way, strict=True)), strict=True)
        known[way] = phrase_term(words), math.prod(weights)
        texts[known[way][0]] = words
    term, weight = (
        np.array([known[tuple(way)][at] for way in chosen], kind) for at, kind in enumerate((np.int64, float))
    )
    first, start = found.spans[:, 0], pool.spans["start"][found.spans[:, 0]]
    rank = weighted(RANKS - np.rint(found.confidence * RANKS).astype(np.int64), weight)
    length = np.maximum(pool.spans["end"][found.spans[:, -1]] - start, 0)
    posterior = np.rint(found.posterior * POSTERIOR_STEPS).astype(np.int64)
    return np.column_stack((rank, pool.recording[first], start, pool.side[first], term, length, posterior))


def one_in_each_place(hits: Matches, *, repeats: bool) -> Matches:
    """Where several forms of a phrase were heard in one place, the best one stands for them.

    Places are the middle halves of the hits, since the edges of neighbours may overlap a little. With `repeats`, hits
    of the very same words all count, as the two of "no no" do in "no no no".
    """
    if not len(hits) or (repeats and (hits[:, TERM] == hits[0, TERM]).all()):
        return hits
    track = np.unique(hits[:, RECORDING] * MOST_SIDES + hits[:, SIDE], return_inverse=True)[1].astype(np.int32)
    low, high = ((hits[:, START] + part * hits[:, LENGTH].clip(max=PASSAGE_MS) // 4) // 10 for part in (1, 3))
    low, high = np.unique([low, np.maximum(high, low + 1)], return_inverse=True)[1].astype(np.int32).reshape(2, -1)
    leader, place = group_spans(track + 1, low, high, (RANKS - hits[:, RANK]).astype(np.float64), merged=True)
    return hits[hits[:, TERM] == hits[leader[place], TERM]] if repeats else hits[leader]


def chances(query: Query, of: Callable[[Phrase, bool], Doubles], upper: bool = True) -> Doubles:
    """The confidence that each recording matches a query, from the best confidence of each phrase in it.

    Where those are only bounded, `of` gives the upper or the lower bounds, as it is asked, and so does this.
    """
    if isinstance(query, Phrase):
        return of(query, upper)
    if query.operator == "NOT":
        unwanted = chances(query.parts[0], of, not upper)
        return (1 - unwanted) * (unwanted < _PRESENT)
    return reduce(np.maximum if query.operator == "OR" else np.multiply, (chances(p, of, upper) for p in query.parts))


def judged(query: Query, found: Mapping[Phrase, Matches], best: Mapping[Phrase, Doubles], recordings: Longs) -> Matches:
    """A query's hits in some recordings, from each phrase's hits there and its best confidence in each."""
    if isinstance(query, Phrase):
        return found[query]
    parts = [] if query.operator == "NOT" else [judged(part, found, best, recordings) for part in query.parts]
    if query.operator == "AND":
        each = [chances(part, lambda phrase, _: best[phrase]) for part in query.parts]
        for own, hits in enumerate(parts):
            others = reduce(np.multiply, each[:own] + each[own + 1 :])[recordings.searchsorted(hits[:, RECORDING])]
            parts[own] = hits = hits[others > 0]
            hits[:, RANK] = weighted(hits[:, RANK], others[others > 0])
    return stacked(parts)


def described(connection: Connection, found: Sequence[Match], texts: Texts, recordings: Mapping[int, Any]) -> list[Hit]:
    """Give matches their recordings' names and metadata, and the words around them."""
    ids = [passage_id(recordings[match.recording].id, match.side, match.start // PASSAGE_MS) for match in found]
    contexts = {id: orjson.loads(text) for id, text in rows_by_id(connection, passages, "context", list(set(ids)))}
    hits = []
    for match, id in zip(found, ids, strict=True):
        row, times = recordings[match.recording], (match.start / 1000, (match.start + match.length) / 1000)
        probs = match.posterior / POSTERIOR_STEPS, (RANKS - match.rank) / RANKS
        words, channel = _in_context(match, texts[match.term], contexts[id]), match.side - 1 if match.side else None
        hits.append(Hit(row.name, *times, *probs, *words, metadata.decoded(row.metadata), channel, match.recording))
    return hits


def _in_context(match: Match, words: Sequence[str], spoken: Spoken) -> tuple[str, str]:
    """The match takes the place of the best words whose middles it covers."""
    edges = (2 * match.start, 2 * (match.start + match.length) + 1)
    low, high = (bisect_left(spoken, edge, key=lambda word: word[1] + word[2]) for edge in edges)
    before, under, after = (
        [word[0] for word in part]
        for part in (spoken[max(low - CONTEXT_WORDS, 0) : low], spoken[low:high], spoken[high : high + CONTEXT_WORDS])
    )
    shown = under if list(map(folded, under)) == list(words) else words
    return join_words(shown), join_words([*before, *shown, *after])
