"""Changes to an index. Each function runs inside one transaction, which first takes the index's lock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, bindparam, delete, exists, insert, select, text, update

from wordlattice.core.errors import NotFound
from wordlattice.core.text import quoted
from wordlattice.db.database import clock, delete_rows, insert_rows, numbers
from wordlattice.db.tables import indexes, passages, postings, recordings, tags, vocabulary
from wordlattice.kws import metadata as given
from wordlattice.kws.passages import MOST_PASSAGES, Passage, cut_passages, passage_id
from wordlattice.kws.phrases import all_postings, pooled
from wordlattice.kws.terms import term_of
from wordlattice.lattice.confidence import Calibration
from wordlattice.recognizer.result import Result

_ROWS_AT_ONCE = 100_000
_CREATE = text(
    f"INSERT INTO {indexes.name} (name, recordings, milliseconds) VALUES (:name, 0, 0) ON CONFLICT DO NOTHING"
)
_LOCK = select(indexes.c.id).where(indexes.c.name == bindparam("name")).with_for_update()
_COUNT = (
    update(indexes)
    .where(indexes.c.id == bindparam("index"))
    .values(
        recordings=indexes.c.recordings + bindparam("more"), milliseconds=indexes.c.milliseconds + bindparam("longer")
    )
)
_ADD = insert(recordings).returning(recordings.c.id, sort_by_parameter_order=True)
_BY_NAME = select(recordings).where(
    recordings.c.index_id == bindparam("index"), recordings.c.name.in_(bindparam("names", expanding=True))
)
_OF_RECORDING = passages.c.id.between(bindparam("low"), bindparam("high"))


@dataclass(frozen=True, slots=True, eq=False)
class Prepared:
    """A recording that is ready to be written. Preparing it needs no lock."""

    name: str
    model: str | None
    milliseconds: int
    metadata: bytes
    passages: list[Passage]

    @staticmethod
    def of(name: str, result: Result, metadata: Mapping[str, Any] | None = None) -> "Prepared":
        """Cut a result into passages, and encode its metadata."""
        model, stored = result.model.name if result.model else None, given.encoded(metadata or {})
        return Prepared(name, model, round(1000 * result.duration), stored, cut_passages(result))


def lock_index(connection: Connection, name: str, *, create: bool = False) -> int:
    """Lock an index for writing, and perhaps create it.

    The index's id. No other transaction can change the index until this one ends.
    """
    while (index := connection.scalar(_LOCK, {"name": name})) is None:
        if not create:
            raise NotFound(f"there is no index {quoted(name)}")
        connection.execute(_CREATE, {"name": name})
    return index


def add_recordings(
    connection: Connection, index: int, batch: Sequence[Prepared], asked_at: float | None = None
) -> tuple[set[str], float]:
    """Write recordings, in the place of any with their names.

    Returns the names of those that were replaced, and the time. Of two with one name, the later stays. A put that has
    waited counts as made when it was `asked_at`, so it gives way to any that was made since.
    """
    named, now = {recording.name: recording for recording in batch}, asked_at or clock(connection)
    for row in _rows_named(connection, index, list(named)) if asked_at else ():
        if row.indexed_at > now:
            del named[row.name]
    if not (batch := list(named.values())):
        return set(), now
    replaced = remove_recordings(connection, index, [recording.name for recording in batch])
    columns = ("name", "model", "milliseconds", "metadata")
    rows = [{name: getattr(r, name) for name in columns} | {"index_id": index, "indexed_at": now} for r in batch]
    added = list(zip(connection.scalars(_ADD, rows).all(), batch, strict=True))
    _write_passages(connection, index, [passage.row(id) for id, r in added for passage in r.passages])
    first_heard = {word: id for id, r in reversed(added) for passage in r.passages for word in passage.words}
    insert_rows(connection, vocabulary, [(index, word, term_of(word), id) for word, id in first_heard.items()])
    insert_rows(connection, tags, [(index, tag, id) for id, r in added for tag in given.tags_of(r.metadata)])
    connection.execute(_COUNT, {"index": index, "more": len(batch), "longer": sum(r.milliseconds for r in batch)})
    return replaced, now


def _rows_named(connection: Connection, index: int, names: Sequence[str]) -> list[Any]:
    return [
        row
        for at in range(0, len(names), 1000)
        for row in connection.execute(_BY_NAME, {"index": index, "names": names[at : at + 1000]})
    ]


def remove_recordings(connection: Connection, index: int, names: Sequence[str]) -> set[str]:
    """Delete recordings by name, and return the names of those that were there."""
    rows = _rows_named(connection, index, names)
    for row in rows:
        old = _take_passages(connection, index, row.id)
        held = numbers(connection, sorted({term_of(word) for passage in old for word in passage.words}))
        in_use = exists().where(postings.c.index_id == index, postings.c.term == held.c.value)
        gone = set(connection.scalars(select(held.c.value).where(~in_use)))
        words = {word for passage in old for word in passage.words if term_of(word) in gone}
        delete_rows(connection, vocabulary, [(index, word) for word in words])
        delete_rows(connection, tags, [(index, tag, row.id) for tag in given.tags_of(row.metadata)])
        delete_rows(connection, recordings, [(row.id,)])
        connection.execute(_COUNT, {"index": index, "more": -1, "longer": -row.milliseconds})
    return {row.name for row in rows}


def remove_index(connection: Connection, index: int) -> None:
    """Delete an index with all its rows."""
    owned = connection.scalars(select(recordings.c.id).where(recordings.c.index_id == index)).all()
    if owned:
        connection.execute(delete(passages).where(_OF_RECORDING), list(map(_bounds, owned)))
    for table in (postings, vocabulary, tags, recordings):
        connection.execute(delete(table).where(table.c.index_id == index))
    connection.execute(delete(indexes).where(indexes.c.id == index))


def recalibrate(connection: Connection, index: int, recording: int, calibration: Calibration | None) -> None:
    """Write a recording's passages and postings again, with another calibration's confidences."""
    old = _take_passages(connection, index, recording)
    _write_passages(connection, index, [passage.calibrated(calibration).row(recording) for passage in old])


def passage_rows(connection: Connection, recording: int, *columns: Any) -> Sequence[Any]:
    """Read some columns of a recording's passages, in order of time."""
    return connection.execute(select(*columns).where(_OF_RECORDING).order_by(passages.c.id), _bounds(recording)).all()


def _bounds(recording: int) -> dict[str, int]:
    return {"low": passage_id(recording, 0), "high": passage_id(recording, MOST_PASSAGES - 1)}


def _posting_rows(index: int, rows: Sequence[Sequence[Any]]) -> np.ndarray:
    found = all_postings(pooled([(row[0], row[2], row[3]) for row in rows]))
    return np.column_stack((np.full(len(found), index), found))


def _write_passages(connection: Connection, index: int, rows: Sequence[Sequence[Any]]) -> None:
    insert_rows(connection, passages, rows)
    found = _posting_rows(index, rows)
    for at in range(0, len(found), _ROWS_AT_ONCE):
        insert_rows(connection, postings, list(zip(*found[at : at + _ROWS_AT_ONCE].T.tolist(), strict=True)))


def _take_passages(connection: Connection, index: int, recording: int) -> list[Passage]:
    """Delete a recording's passages and postings, and return the passages."""
    rows = passage_rows(connection, recording, passages)
    keys = _posting_rows(index, rows)[:, : len(postings.primary_key)]
    delete_rows(connection, postings, list(zip(*keys.T.tolist(), strict=True)))
    connection.execute(delete(passages).where(_OF_RECORDING), _bounds(recording))
    return [Passage.of_row(*row) for row in rows]
