"""Matches as users see them: with their recordings, the words around them, and a cursor."""

import base64
import binascii
import struct
from bisect import bisect_left
from collections.abc import Sequence

import orjson
from sqlalchemy import Connection, bindparam, select

from wordlattice.core.errors import InvalidInput
from wordlattice.store.matching import Key, Match
from wordlattice.store.passages import CONTEXT_WORDS, MOST_PASSAGES, PASSAGE_MS, Spoken, passage_id
from wordlattice.store.phrases import POSTERIOR_STEPS, RANKS
from wordlattice.store.records import Hit
from wordlattice.store.tables import passages, recordings
from wordlattice.store.terms import folded

_CURSOR = struct.Struct("<iqiq")
_SURROUNDINGS = (
    select(passages.c.id, passages.c.context, recordings.c.name, recordings.c.metadata)
    .join_from(passages, recordings, recordings.c.id == passages.c.id // MOST_PASSAGES)
    .where(passages.c.id.in_(bindparam("ids", expanding=True)))
)


def write_cursor(match: Match) -> str:
    return base64.urlsafe_b64encode(_CURSOR.pack(*match[:4])).decode()


def read_cursor(cursor: str) -> Key:
    try:
        key = _CURSOR.unpack(base64.b64decode(cursor, b"-_", validate=True))
    except (binascii.Error, ValueError, struct.error):
        key = None
    if key is None or min(key[:3]) < 0:
        raise InvalidInput("the cursor is not the `next` of an earlier page")
    return key


def described(connection: Connection, found: Sequence[Match]) -> list[Hit]:
    ids = [passage_id(match.recording, match.start // PASSAGE_MS) for match in found]
    rows = connection.execute(_SURROUNDINGS, {"ids": list(set(ids))}) if ids else ()
    places = {id: (orjson.loads(context), name, orjson.loads(metadata)) for id, context, name, metadata in rows}
    hits = []
    for match, id in zip(found, ids, strict=True):
        spoken, name, metadata = places[id]
        times = match.start / 1000, (match.start + match.length) / 1000
        chances = match.posterior / POSTERIOR_STEPS, (RANKS - match.rank) / RANKS
        hits.append(Hit(name, *times, *chances, *_in_context(match, spoken), metadata))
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
