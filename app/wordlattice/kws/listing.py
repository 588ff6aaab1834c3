"""Pages of an index's recordings, and the cursors that lead from one page to the next."""

import base64
import binascii
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, select

from wordlattice.core.arrays import Flags
from wordlattice.core.errors import InvalidInput
from wordlattice.db.tables import recordings
from wordlattice.kws.metadata import check_names

HIT_CURSOR, _FEED_CURSOR = struct.Struct("<Iiiiiq"), struct.Struct("<II")
"""Each begins with the newest sequence of the first page, to which the later ones keep."""
_LISTED_AT_ONCE = 2000


def listed_recordings(
    connection: Connection, index: Row[Any], flags: Flags | None, after: int | None, cursor: str | None, limit: int
) -> tuple[Sequence[Row[Any]], str | None, int]:
    """A page of the recordings that `flags` lets pass, its `next`, and the newest sequence that it covers."""
    wanted, newest = recordings.c.index_id == index.id, index.sequence
    if after is None:
        check_names("cursor", cursor or None)
        order, start = recordings.c.name, cursor or ""
    else:
        newest, start = read_cursor(cursor, _FEED_CURSOR) if cursor else (newest, min(after, newest))
        order, wanted = recordings.c.sequence, wanted & (recordings.c.sequence <= newest)
    if flags is not None:
        passed = np.flatnonzero(flags)
        if len(passed) > _LISTED_AT_ONCE:
            passed = np.array(
                _scanned(connection, select(order, recordings.c.sequence).where(wanted), start, flags, limit)
            )
        wanted &= recordings.c.sequence.in_(passed.tolist())
    rows = connection.execute(select(recordings).where(wanted, order > start).order_by(order).limit(limit + 1)).all()
    if len(rows) <= limit:
        return rows, None, newest
    last = rows[limit - 1]
    return rows[:limit], last.name if after is None else write_cursor(_FEED_CURSOR, newest, last.sequence), newest


def _scanned(connection: Connection, places: Any, start: Any, flags: Flags, limit: int) -> list[int]:
    """Go through the recordings in order, until one more than a page of them have passed."""
    order, passed = places.selected_columns[0], list[int]()
    while len(passed) <= limit:
        if not (rows := connection.execute(places.where(order > start).order_by(order).limit(_LISTED_AT_ONCE)).all()):
            break
        passed, start = passed + [row[1] for row in rows if flags[row[1]]], rows[-1][0]
    return passed[: limit + 1]


def write_cursor(form: struct.Struct, *values: int) -> str:
    """Encode a place in a listing."""
    return base64.urlsafe_b64encode(form.pack(*values)).decode()


def read_cursor(cursor: str, form: struct.Struct) -> tuple[Any, ...]:
    """Decode what `write_cursor` wrote."""
    try:
        values = form.unpack(base64.b64decode(cursor, b"-_", validate=True))
    except (binascii.Error, ValueError, struct.error):
        values = None
    if values is None or min(values[:5]) < 0:
        raise InvalidInput("the cursor is not the `next` of an earlier page")
    return values
