"""Filters on metadata: which recordings have a value, or one in a range.

A value that few recordings have is read from the table of fields. Otherwise the process keeps the field's whole column
in memory, in order of value, and reads only what has changed since.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, Row, bindparam, select

from wordlattice.core.arrays import Flags, Longs
from wordlattice.core.errors import InvalidInput, Notice, TooLarge
from wordlattice.core.text import listed, quoted
from wordlattice.db.tables import fields, recordings
from wordlattice.kws.ingest import rows_named
from wordlattice.kws.lists import Cache
from wordlattice.kws.metadata import (
    NUMBER,
    NUMERAL,
    NUMERAL_VALUE,
    TEXT,
    as_text,
    check_names,
    field_values,
    is_numeral,
    sortable_number,
    sortable_text,
)
from wordlattice.kws.terms import hashed

MAX_FILTER_VALUES = 100
FEW_RECORDINGS, _MOST_CHANGED = 500, 5000
_ENTRY_BYTES = 64
_LAST = b"\xff" * 2  # after any value
_BOUND = re.compile(r"(.*)\[(gte?|lte?)\]", re.DOTALL)
_PERIOD = re.compile(r"[0-9]{4}(-[0-9]{2}){0,2}")
_OF_FIELD = (fields.c.index_id == bindparam("index")) & (fields.c.field == bindparam("field"))
_COLUMN = select(fields.c.value, fields.c.sequence).where(_OF_FIELD).order_by(fields.c.value)
_FEW = select(fields.c.sequence).where(_OF_FIELD, fields.c.value.in_(bindparam("values", expanding=True)))
_CHANGED = (
    select(recordings.c.sequence, recordings.c.metadata)
    .where(recordings.c.index_id == bindparam("index"), recordings.c.changed > bindparam("changes"))
    .limit(_MOST_CHANGED + 1)
)


class Filter(NamedTuple):
    """A recording passes if the field has one of the `values`, or one within a range, which leaves out its end."""

    name: str
    values: list[bytes]
    ranges: list[tuple[bytes, bytes]]


class _Column(NamedTuple):
    """A field's values after so many changes of its index. It may still hold deleted recordings."""

    changes: int
    values: Any  # [entry] bytes, in order
    sequences: Longs  # [entry]


def _parsed(given: Mapping[str, Any]) -> list[Filter]:
    """Read a value or a list of them for each field, and bounds under names such as `date[gte]`."""
    lists = {
        name: list(map(as_text, values if isinstance(values, list) else [values])) for name, values in given.items()
    }
    if sum(map(len, lists.values())) > MAX_FILTER_VALUES:
        raise TooLarge(f"a search may filter by {MAX_FILTER_VALUES} values")
    filters, bounds = [], defaultdict[str, dict[str, str]](dict)
    for name, texts in lists.items():
        if not (bound := _BOUND.fullmatch(name)):
            filters.append(Filter(name, [value for text in texts for value in _equal_to(text)], []))
        elif len(set(texts)) != 1 or not texts[0]:
            raise InvalidInput(f"the bound {quoted(name)} takes one value")
        else:
            bounds[bound[1]][bound[2]] = texts[0]
    return filters + [Filter(name, [], _ranges(limits)) for name, limits in bounds.items()]


def _equal_to(text: str) -> list[bytes]:
    if is_numeral(text):
        return [NUMBER + sortable_number(Decimal(text)), NUMERAL + sortable_text(text)]
    return [TEXT + sortable_text(text)]


def _ranges(limits: Mapping[str, str]) -> list[tuple[bytes, bytes]]:
    """Numbers bound numbers, and text bounds text. A year, month or day stands for all the ISO times within it."""
    ranges = []
    if numeric := all(map(is_numeral, limits.values())):
        ends = {relation: (value := sortable_number(Decimal(text)), value + b"\0") for relation, text in limits.items()}
        ranges += [_range(kind, ends, b"", _LAST) for kind in (NUMBER, NUMERAL_VALUE)]
    if not numeric or all(map(_PERIOD.fullmatch, limits.values())):
        ends = {
            relation: (value := sortable_text(text), value + (_LAST if _PERIOD.fullmatch(text) else b"\0"))
            for relation, text in limits.items()
        }
        dates = any(map(_PERIOD.match, limits.values()))  # "unknown" is no later than a date
        ranges.append(_range(TEXT, ends, *((b"0", b":") if dates else (b"", _LAST))))
    return ranges


def _range(kind: bytes, ends: Mapping[str, tuple[bytes, bytes]], low: bytes, high: bytes) -> tuple[bytes, bytes]:
    """`ends` has, for each relation, the first value that equals its bound and the first after those."""
    for relation, (first, past) in ends.items():
        edge = first if relation in ("gte", "lt") else past
        low, high = (max(low, edge), high) if relation.startswith("g") else (low, min(high, edge))
    return kind + low, kind + high


def passing(
    connection: Connection, cache: Cache, index: Row[Any], metadata: Mapping[str, Any], ids: Sequence[str] = ()
) -> tuple[Flags | None, list[Notice]]:
    """[sequence] Whether a recording passes the filters and has one of the ids, or None if there are neither.

    With it come warnings of the fields and ids that no recording has.
    """
    if not metadata and not ids:
        return None, []
    flags, notices = np.full(index.sequence + 1, not ids), []
    if len(ids) > MAX_FILTER_VALUES:
        raise TooLarge(f"a search may name {MAX_FILTER_VALUES} recordings")
    for id in ids:
        check_names(index.name, id)
    named = {row.name: row.sequence for row in rows_named(connection, index.id, ids)}
    flags[list(named.values())] = True
    if missing := [id for id in ids if id not in named]:
        notices.append(Notice("unknown_field", f"the index has no recording with these ids: {listed(missing)}"))
    for name, values, ranges in _parsed(metadata):
        field, own = {"index": index.id, "field": hashed(name)}, np.zeros(len(flags), np.bool_)
        few = None
        if not ranges and not cache.get(("field", *field.values())):
            few = connection.scalars(_FEW.limit(FEW_RECORDINGS + 1), field | {"values": values}).all()
        if few is not None and len(few) <= FEW_RECORDINGS:
            own[list(few)] = True
        else:
            column = _column(connection, cache, index.changes, field)
            for low, high in (*ranges, *((value, value + b"\0") for value in values)):
                found = column.sequences[bisect_left(column.values, low) : bisect_left(column.values, high)]
                own[found if column.changes <= index.changes else found[found < len(own)]] = True
        flags &= own
        if not own.any() and connection.execute(_COLUMN.limit(1), field).first() is None:
            hint = "; a range is [gte], [gt], [lte] or [lt]" if name.endswith("]") else ""
            notices.append(Notice("unknown_field", f"no recording of the index has the field {quoted(name)}{hint}"))
    return flags, notices


def _column(connection: Connection, cache: Cache, changes: int, field: dict[str, int]) -> _Column:
    column: _Column | None = cache.get(name := ("field", *field.values()))
    if column and column.changes >= changes:  # another thread may have seen a later change
        return column
    changed = connection.execute(_CHANGED, {"index": field["index"], "changes": column.changes}).all() if column else []
    if column is None or len(changed) > _MOST_CHANGED:
        rows, shared = connection.execute(_COLUMN, field).all(), dict[bytes, bytes]()
        values = np.array([shared.setdefault(value, value) for value, _ in rows], object)
        column = _Column(changes, values, np.array([sequence for _, sequence in rows], np.int64))
    else:
        kept = ~np.isin(column.sequences, [sequence for sequence, _ in changed])
        values, sequences = (
            (column.values, column.sequences) if kept.all() else (column.values[kept], column.sequences[kept])
        )
        new = sorted((v, sequence) for sequence, data in changed for f, v in field_values(data) if f == field["field"])
        if new:
            places = [bisect_right(values, value) for value, _ in new]
            values = np.insert(values, places, np.array([value for value, _ in new], object))
            sequences = np.insert(sequences, places, [sequence for _, sequence in new])
        column = _Column(changes, values, sequences)
    return cache.keep(name, column, _ENTRY_BYTES * len(column.values))
