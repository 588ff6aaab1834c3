"""`KeywordStore`: indexes of recordings, and searches in them."""

import time
from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import Connection, Row, bindparam, exists, select

from wordlattice.core.errors import InvalidInput, NotFound, Notice, TooLarge
from wordlattice.core.text import errors_name_file, quoted
from wordlattice.db.database import Database
from wordlattice.db.tables import indexes, passages, recordings
from wordlattice.kws import ingest
from wordlattice.kws.fuzzy import FuzzyMatcher, present
from wordlattice.kws.ingest import Prepared
from wordlattice.kws.match import described, read_cursor, write_cursor
from wordlattice.kws.metadata import as_text, check_names
from wordlattice.kws.passages import MOST_PASSAGES, PASSAGE_MS
from wordlattice.kws.phrases import RANKS
from wordlattice.kws.query import Query, parse_query, phrases_of
from wordlattice.kws.records import (
    IndexInfo,
    IndexList,
    Page,
    Recording,
    RecordingInfo,
    RecordingList,
    SpokenWord,
    Stored,
)
from wordlattice.kws.search import BEGINNING, HitSearch
from wordlattice.kws.terms import tag_of
from wordlattice.lattice.confidence import Calibration
from wordlattice.recognizer.recognizer import Recognizer
from wordlattice.recognizer.result import Result

MAX_PAGE, MAX_FILTER_VALUES = 1000, 100
MIN_CONFIDENCE, PAGE_SIZE = 0.01, 20
"""The defaults of a search."""
SEARCH_SECONDS = 20.0
_RECALIBRATED_AT_ONCE = 50
_INDEX = select(indexes).where(indexes.c.name == bindparam("name"))


class KeywordStore:
    """Keyword indexes in one database. Threads may share it, and processes may share the database."""

    def __init__(self, location: str | PathLike[str]) -> None:
        """`location` is a folder for the SQLite file, or a `postgresql://` URL."""
        if not (isinstance(location, str) and "://" in location):
            with errors_name_file(location := Path(location)):
                location.mkdir(parents=True, exist_ok=True)
        self._database, self._spellings = Database(location), FuzzyMatcher()

    @property
    def database(self) -> Database:
        """The database, which jobs share."""
        return self._database

    def close(self) -> None:
        """Close the database's connections."""
        self._database.close()

    def put(
        self,
        index: str,
        id: str,
        result: Result,
        metadata: Mapping[str, Any] | None = None,
        *,
        asked_at: float | None = None,
    ) -> Stored:
        """Add a recording, or replace the one with this id. The index is made on first use.

        `asked_at` is for a put that has waited in a queue: it leaves alone a recording that was put after that time.
        """
        prepared = Prepared.of(id, result, metadata)
        replaced, now = self.put_prepared(index, [prepared], asked_at)
        about = (prepared.model, prepared.milliseconds / 1000, now, dict(metadata or {}))
        return Stored(id, *about, result.best.text, bool(replaced), list(result.warnings))

    def put_prepared(
        self, index: str, batch: Sequence[Prepared], asked_at: float | None = None
    ) -> tuple[set[str], float]:
        """Many recordings in one transaction, which is quicker. Returns the ids that were replaced, and the time."""
        check_names(index)
        if not batch:
            return set(), round(time.time(), 3)
        for recording in batch:
            check_names(index, recording.name)
        with self._database.writing() as connection:
            return ingest.add_recordings(connection, ingest.lock_index(connection, index, create=True), batch, asked_at)

    def get(self, index: str, id: str) -> Recording:
        """Read a recording with its best path."""
        check_names(index, id)
        with self._database.reading() as connection:
            named = (recordings.c.index_id == _index(connection, index).id) & (recordings.c.name == id)
            if (row := connection.execute(select(recordings).where(named)).first()) is None:
                raise _no_recording(index, id)
            words = [
                SpokenWord(word, start / 1000, end / 1000)
                for number, context in ingest.passage_rows(connection, row.id, passages.c.id, passages.c.context)
                for word, start, end in orjson.loads(context)
                if start // PASSAGE_MS == number % MOST_PASSAGES
            ]
        return Recording(**vars(_recording_info(row)), text=" ".join(word.word for word in words), words=words)

    def delete(self, index: str, id: str) -> None:
        """Remove a recording from an index."""
        check_names(index, id)
        with self._database.writing() as connection:
            if not ingest.remove_recordings(connection, ingest.lock_index(connection, index), [id]):
                raise _no_recording(index, id)

    def recordings(self, index: str, *, limit: int = 100, cursor: str | None = None) -> RecordingList:
        """List a page of an index's recordings, in order of their ids."""
        with self._database.reading() as connection:
            listed = select(recordings).where(recordings.c.index_id == _index(connection, index).id)
            rows, following = _page(connection, listed, limit, cursor)
        return RecordingList(list(map(_recording_info, rows)), following)

    def indexes(self, *, limit: int = 100, cursor: str | None = None) -> IndexList:
        """List a page of the indexes, in order of their names."""
        with self._database.reading() as connection:
            rows, following = _page(connection, select(indexes), limit, cursor)
        return IndexList(list(map(_index_info, rows)), following)

    def index(self, name: str) -> IndexInfo:
        """Describe one index."""
        with self._database.reading() as connection:
            return _index_info(_index(connection, name))

    def delete_index(self, name: str) -> None:
        """Remove an index with all its recordings."""
        check_names(name)
        with self._database.writing() as connection:
            ingest.remove_index(connection, ingest.lock_index(connection, name))

    def recalibrate(self, index: str, calibrations: Mapping[str, Calibration | None]) -> int:
        """Give new confidences to the recordings that these models decoded, and return how many those are."""
        with self._database.reading() as connection:
            made = (recordings.c.index_id == _index(connection, index).id) & recordings.c.model.in_(list(calibrations))
            rows = connection.execute(select(recordings.c.id, recordings.c.model).where(made)).all()
        for at in range(0, len(rows), _RECALIBRATED_AT_ONCE):
            with self._database.writing() as connection:
                number = ingest.lock_index(connection, index)
                for id, model in rows[at : at + _RECALIBRATED_AT_ONCE]:
                    ingest.recalibrate(connection, number, id, calibrations[model])
        return len(rows)

    def search(
        self,
        index: str,
        query: str,
        *,
        min_confidence: float = MIN_CONFIDENCE,
        limit: int = PAGE_SIZE,
        cursor: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        near: bool = False,
        recognizers: Collection[Recognizer] = (),
    ) -> Page:
        """Find where a query was said, most confident first.

        `metadata` gives a value, or a list of values of which any will do, for each field to filter by. A word that no
        recording has is reported as unknown, unless one of `recognizers` made some and could write it.
        """
        _check_limit(limit)
        parsed, filters = parse_query(query, near=near), _filters(metadata or {})
        after, worst = read_cursor(cursor) if cursor else BEGINNING, RANKS - round(min_confidence * RANKS)
        with self._database.reading() as connection:
            number = _index(connection, index).id
            resolved = self._spellings.resolve(connection, number, parsed)
            search = HitSearch(connection, number, filters, worst, after, limit + 1, time.monotonic() + SEARCH_SECONDS)
            found = search.run(resolved)
            page = Page(described(connection, found[:limit]), write_cursor(found[-2]) if len(found) > limit else None)
            if not found or len(list(phrases_of(parsed))) > 1:
                page.warnings = _unknown_words(connection, number, parsed, recognizers)
        return page


def _index(connection: Connection, name: str) -> Row[Any]:
    check_names(name)
    if (row := connection.execute(_INDEX, {"name": name}).first()) is None:
        raise NotFound(f"there is no index {quoted(name)}")
    return row


def _no_recording(index: str, id: str) -> NotFound:
    return NotFound(f"the index {quoted(index)} has no recording {quoted(id)}")


def _index_info(row: Row[Any]) -> IndexInfo:
    return IndexInfo(row.name, row.recordings, row.milliseconds / 1000)


def _recording_info(row: Row[Any]) -> RecordingInfo:
    return RecordingInfo(row.name, row.model, row.milliseconds / 1000, row.indexed_at, orjson.loads(row.metadata))


def _check_limit(limit: int) -> None:
    if not 1 <= limit <= MAX_PAGE:
        raise InvalidInput(f"limit must be from 1 to {MAX_PAGE}")


def _page(connection: Connection, listed: Any, limit: int, cursor: str | None) -> tuple[Sequence[Row[Any]], str | None]:
    """A listing's cursor is the last name that it gave."""
    _check_limit(limit)
    check_names("cursor", cursor or None)
    name = listed.selected_columns.name
    rows = connection.execute(listed.where(name > (cursor or "")).order_by(name).limit(limit + 1)).all()
    return rows[:limit], rows[limit - 1].name if len(rows) > limit else None


def _filters(metadata: Mapping[str, Any]) -> list[list[int]]:
    lists = {name: values if isinstance(values, list) else [values] for name, values in metadata.items()}
    if sum(map(len, lists.values())) > MAX_FILTER_VALUES:
        raise TooLarge(f"a search may filter by {MAX_FILTER_VALUES} values")
    return [[tag_of(name, as_text(value)) for value in values] for name, values in lists.items()]


def _unknown_words(
    connection: Connection, index: int, query: Query, recognizers: Collection[Recognizer]
) -> list[Notice]:
    words = list({word.text: 0 for phrase in phrases_of(query) for word in phrase.words if word.match == "exact"})
    known = present(connection, index, words)
    unknown = [word for word in words if word not in known]
    for recognizer in recognizers:
        used = exists().where(recordings.c.index_id == index, recordings.c.model == recognizer.model.name)
        if unknown and connection.scalar(select(used)):
            unknown = [word for word in unknown if not recognizer.can_write(word)]
    message = f"no recording has these words, and no model of the index is known to write them: {', '.join(unknown)}"
    return [Notice("unknown_words", message)] if unknown else []
