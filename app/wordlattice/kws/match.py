"""Finds a query's hits in passages that have been read, and describes them for users."""

import base64
import binascii
import math
import struct
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import orjson
from sqlalchemy import Connection, bindparam, select

from wordlattice.core.arrays import Ints, Longs
from wordlattice.core.errors import InvalidInput
from wordlattice.db.tables import passages, recordings
from wordlattice.kws.passages import CONTEXT_WORDS, MOST_PASSAGES, PASSAGE_MS, Spoken, passage_id
from wordlattice.kws.phrases import POSTERIOR_STEPS, RANKS, Pool, as_postings, occurrences
from wordlattice.kws.query import Phrase, Query
from wordlattice.kws.records import Hit
from wordlattice.kws.terms import folded, terms_of
from wordlattice.lattice.word_index import group_spans

_PRESENT = 0.5
"""NOT rules a recording out from this confidence on. Below it, it only lessens the confidence of the hits."""
_CURSOR = struct.Struct("<iqiq")
_SURROUNDINGS = (
    select(passages.c.id, passages.c.context, recordings.c.name, recordings.c.metadata)
    .join_from(passages, recordings, recordings.c.id == passages.c.id // MOST_PASSAGES)
    .where(passages.c.id.in_(bindparam("ids", expanding=True)))
)


class Match(NamedTuple):
    """A hit. The fields up to `term` are its place in the order of hits."""

    rank: int
    recording: int
    start: int
    term: int
    length: int
    posterior: int
    text: str


Key = tuple[int, int, int, int]


def matches(query: Query, pool: Pool) -> list[Match]:
    """Find a query's hits in a pool. One that isn't local needs whole recordings there."""
    hits, _ = _judge(query, pool, set(np.unique(pool.recording).tolist()))
    return hits


def weighted(rank: int, weight: float) -> int:
    """The rank of a hit whose confidence is multiplied by a weight."""
    return RANKS - round(weight * (RANKS - rank))


def _judge(query: Query, pool: Pool, recordings: set[int]) -> tuple[list[Match], Mapping[int, float]]:
    """The hits, and the confidence that each recording matches."""
    if isinstance(query, Phrase):
        hits, best = _phrase_matches(query, pool), defaultdict[int, float](float)
        for hit in hits:
            best[hit.recording] = max(best[hit.recording], 1 - hit.rank / RANKS)
        return hits, best
    parts, probs = zip(*(_judge(part, pool, recordings) for part in query.parts), strict=True)
    if query.operator == "NOT":
        return [], {r: (1 - probs[0][r]) * (probs[0][r] < _PRESENT) for r in recordings}
    if query.operator == "OR":
        return [hit for part in parts for hit in part], {r: max(prob[r] for prob in probs) for r in recordings}
    hits = [
        hit._replace(rank=weighted(hit.rank, others))
        for own, part in enumerate(parts)
        for hit in part
        if (others := math.prod(prob[hit.recording] for at, prob in enumerate(probs) if at != own))
    ]
    return hits, {r: math.prod(prob[r] for prob in probs) for r in recordings}


def _phrase_matches(phrase: Phrase, pool: Pool) -> list[Match]:
    """Where several of a word's choices were heard in one place, the best one stands for them."""
    if not all(phrase.choices):
        return []
    positions = []  # for each: its choices in order of their terms, and each span's choice
    for choices in phrase.choices:
        terms = terms_of(choices)
        order = np.argsort(terms)
        choice = order[np.searchsorted(terms[order], pool.spans["term"]).clip(max=len(terms) - 1)]
        positions.append(np.where(terms[choice] == pool.spans["term"], choice, -1))
    *_, found = occurrences(pool, [choice >= 0 for choice in positions])
    chosen = [choice[spans] for choice, spans in zip(positions, found.spans.T, strict=True)]
    term, rank, recording, start, length, posterior = as_postings(pool, found).T
    weights = [np.array(list(choices.values()))[at] for choices, at in zip(phrase.choices, chosen, strict=True)]
    rank = RANKS - np.rint(np.prod(weights, axis=0) * (RANKS - rank)).astype(np.int64)
    kept = np.arange(len(rank), dtype=np.int32)
    if len(kept) and any(len(choices) > 1 for choices in phrase.choices):
        kept = _best_in_each_place(recording, start, length, rank)
    words = [np.array(list(choices), object)[at[kept]] for choices, at in zip(phrase.choices, chosen, strict=True)]
    columns = (column[kept].tolist() for column in (rank, recording, start, term, length, posterior))
    return list(map(Match, *columns, map(" ".join, zip(*words, strict=True))))


def _best_in_each_place(recording: Longs, start: Longs, length: Longs, rank: Longs) -> Ints:
    """Places are the middle halves of the hits, since the edges of neighbours may overlap a little."""
    number, start = np.divmod(start, PASSAGE_MS)
    passage = np.unique(recording * MOST_PASSAGES + number, return_inverse=True)[1].astype(np.int32)
    low, high = (((start + part * length.clip(max=PASSAGE_MS) // 4) // 10).astype(np.int32) for part in (1, 3))
    return group_spans(passage + 1, low, high, (RANKS - rank).astype(np.float64), merged=True)[0]


def write_cursor(match: Match) -> str:
    """Encode a hit's place in the order of hits."""
    return base64.urlsafe_b64encode(_CURSOR.pack(*match[:4])).decode()


def read_cursor(cursor: str) -> Key:
    """Decode what `write_cursor` wrote."""
    try:
        key = _CURSOR.unpack(base64.b64decode(cursor, b"-_", validate=True))
    except (binascii.Error, ValueError, struct.error):
        key = None
    if key is None or min(key[:3]) < 0:
        raise InvalidInput("the cursor is not the `next` of an earlier page")
    return key


def described(connection: Connection, found: Sequence[Match]) -> list[Hit]:
    """Give matches their recordings' names and metadata, and the words around them."""
    ids = [passage_id(match.recording, match.start // PASSAGE_MS) for match in found]
    rows = connection.execute(_SURROUNDINGS, {"ids": list(set(ids))}) if ids else ()
    places = {id: (orjson.loads(context), name, orjson.loads(metadata)) for id, context, name, metadata in rows}
    hits = []
    for match, id in zip(found, ids, strict=True):
        spoken, name, metadata = places[id]
        times = match.start / 1000, (match.start + match.length) / 1000
        probs = match.posterior / POSTERIOR_STEPS, (RANKS - match.rank) / RANKS
        hits.append(Hit(name, *times, *probs, *_in_context(match, spoken), metadata))
    return hits


def _in_context(match: Match, spoken: Spoken) -> tuple[str, str]:
    """The match takes the place of the best words whose middles it covers."""
    edges = (2 * match.start, 2 * (match.start + match.length) + 1)
    low, high = (bisect_left(spoken, edge, key=lambda word: word[1] + word[2]) for edge in edges)
    before, under, after = (
        [word[0] for word in part]
        for part in (spoken[max(low - CONTEXT_WORDS, 0) : low], spoken[low:high], spoken[high : high + CONTEXT_WORDS])
    )
    text = " ".join(under) if " ".join(map(folded, under)) == match.text else match.text
    return text, " ".join([*before, text, *after])
