"""`KeywordStore`: indexes of recordings, and searches in them."""

import logging
import math
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Row, bindparam, exists, select

from wordlattice.align.result import Alignment
from wordlattice.core.errors import InvalidInput, NotFound, Notice, PreconditionFailed
from wordlattice.core.text import errors_name_file, listed, quoted
from wordlattice.db.database import FILE_NAME, Database
from wordlattice.db.tables import indexes, recordings
from wordlattice.kws import ingest
from wordlattice.kws import metadata as given
from wordlattice.kws.filters import passing
from wordlattice.kws.forms import set_forms, unknown_words
from wordlattice.kws.ingest import Heard, IndexWriter, Prepared, Written
from wordlattice.kws.listing import HIT_CURSOR, listed_recordings, read_cursor, write_cursor
from wordlattice.kws.lists import ANY_SIDE, Cache, index_views, narrowed
from wordlattice.kws.metadata import check_names
from wordlattice.kws.passages import Passage, best_words
from wordlattice.kws.phrases import RANKS
from wordlattice.kws.query import parse_query, phrases_of, syntax_notices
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
from wordlattice.kws.vocabulary import Vocabulary
from wordlattice.lattice.confidence import Calibration
from wordlattice.recognizer.recognizer import Recognizer
from wordlattice.recognizer.records import Word
from wordlattice.recognizer.transcript_formats import Transcript, as_text
from wordlattice.recognizer.turns import by_turns
from wordlattice.text.forms import normalizer

log = logging.getLogger(__name__)
MAX_PAGE = 1000
MIN_CONFIDENCE, PAGE_SIZE = 0.01, 20
"""The defaults of a search."""
_INDEX = select(indexes).where(indexes.c.name == bindparam("name"))
_USED = select(exists().where(recordings.c.index_id == bindparam("index"), recordings.c.model == bindparam("model")))


class KeywordStore:
    """Keyword indexes in one database. Threads may share it, and processes may share the database."""

    def __init__(self, location: str | PathLike[str], *, create: bool = True) -> None:
        """`location` is a folder for the SQLite file, or a `postgresql://` URL. Only `create` makes the file."""
        if not (isinstance(location, str) and "://" in location):
            with errors_name_file(location := Path(location)):
                if not create and not (location / FILE_NAME).is_file():
                    raise InvalidInput(f"it holds no keyword indexes (there is no {FILE_NAME} in it)")
                location.mkdir(parents=True, exist_ok=True)
        self._database, self._cache = Database(location), Cache()
        self._catch_up()

    def _catch_up(self) -> None:
        """Finish a migration, in transactions of which any process may do the next."""
        with self._database.reading() as connection:
            names = connection.scalars(select(indexes.c.name).where(indexes.c.posted_to.is_not(None))).all()
        for name in names:
            log.warning("making the postings of the index %s anew, once; a large one takes minutes", name)
            while True:
                with suppress(NotFound), self._database.writing() as connection:
                    if IndexWriter(connection, name).catch_up():
                        continue
                break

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
        result: Heard,
        metadata: Mapping[str, Any] | None = None,
        *,
        channel: int | None = None,
        language: str | None = None,
        replace: bool = True,
        asked_at: float | None = None,
    ) -> Stored:
        """Add a decoded recording or an aligned transcript. The index is made on first use.

        A transcript corrects a stored recording, which keeps its other channels, and its metadata if none is given.
        `channel` is the one that was decoded, and `language` that of its numbers. Without `replace`, an id that is
        taken raises `PreconditionFailed`. `asked_at` is for a put that has waited in a queue: it stores nothing if the
        recording was put or deleted after that time.
        """
        check_names(index, id)
        prepared = Prepared.of(id, result, metadata, channel=channel, language=language)
        written, warnings = Written(set(), round(time.time(), 3), {}), list(result.warnings)
        with self._database.writing() as connection:
            if overtaken := _overtaken(connection, index, id, asked_at, replace):
                warnings.append(Notice("not_stored", f"nothing was stored, as {overtaken} while this put waited"))
            else:
                writer = IndexWriter(connection, index, create=True)
                if isinstance(result, Alignment):
                    prepared = writer.corrected(prepared, keep_metadata=metadata is None)
                written = writer.add([prepared], asked_at)
        if isinstance(result, Alignment) and (missing := [word.word for word in result.transcript().missing]):
            warnings.append(Notice("not_stored", f"words that aren't in the audio were left out: {listed(missing)}"))
        about = (prepared.model, prepared.milliseconds / 1000, written.at, given.decoded(prepared.metadata))
        place = (written.sequences.get(id, 0), list(prepared.channels))
        text = as_text(_transcript(id, prepared.milliseconds, prepared.passages)).rstrip("\n")
        return Stored(id, *about, *place, text, not overtaken, bool(written.replaced), warnings)

    def put_prepared(self, index: str, batch: Sequence[Prepared], *, replace: bool = True) -> Written:
        """Many recordings in one transaction, which is quicker. Without `replace`, ids that are taken are left out."""
        check_names(index)
        for recording in batch:
            check_names(index, recording.name)
        if batch:
            with self._database.writing() as connection:
                writer = IndexWriter(connection, index, create=True)
                taken = () if replace else ingest.rows_named(connection, writer.id, [r.name for r in batch])
                names = {row.name for row in taken}
                if new := [recording for recording in batch if recording.name not in names]:
                    return writer.add(new)
        return Written(set(), round(time.time(), 3), {})

    def rows(self, index: str, ids: Collection[str]) -> dict[str, Row[Any]]:
        """The stored rows of those of these recordings that are there, by their ids. The index need not exist."""
        with suppress(NotFound), self._database.reading() as connection:
            return {row.name: row for row in ingest.rows_named(connection, index_row(connection, index).id, ids)}
        return {}

    def get(self, index: str, id: str) -> Recording:
        """Read a recording with its best path."""
        row, transcript = self._read(index, id)
        channel = transcript.channel if row.channels else None
        words = [
            SpokenWord(w.word, w.start, w.end, w.confidence, getattr(w, "channel", channel)) for w in transcript.words
        ]
        return Recording(**vars(_recording_info(row)), text=as_text(transcript).rstrip("\n"), words=words)

    def transcript(self, index: str, id: str) -> Transcript:
        """Read a recording's best path for the writers of text, subtitles, CTM and TextGrids."""
        return self._read(index, id)[1]

    def _read(self, index: str, id: str) -> tuple[Row[Any], Transcript]:
        check_names(index, id)
        with self._database.reading() as connection:
            row = _recording_row(connection, index, index_row(connection, index).id, id)
            return row, _transcript(id, row.milliseconds, ingest.stored_passages(connection, row))

    def set_metadata(self, index: str, id: str, metadata: Mapping[str, Any]) -> RecordingInfo:
        """Give a recording other metadata, in place of all that it had. It keeps its sequence."""
        check_names(index, id)
        data = given.encoded(metadata)
        with self._database.writing() as connection:
            writer = IndexWriter(connection, index)
            writer.describe(_recording_row(connection, index, writer.id, id), data)
            return _recording_info(_recording_row(connection, index, writer.id, id))

    def delete(self, index: str, id: str, *, awaited: bool = False) -> None:
        """Remove a recording from an index. It need not be there yet if it is `awaited`: its put is in a queue."""
        check_names(index, id)
        with self._database.writing() as connection:
            ingest.lock_name(connection, index)
            ingest.note_deletion(connection, index, id)
            with suppress(*[NotFound] * awaited):
                if not IndexWriter(connection, index).remove([id]):
                    raise _no_recording(index, id)

    def delete_index(self, name: str, *, awaited: bool = False) -> None:
        """Remove an index with all its recordings. It need not be there yet if it is `awaited`."""
        check_names(name)
        with self._database.writing() as connection:
            IndexWriter(connection, name, create=awaited).remove_index()

    def recordings(
        self,
        index: str,
        *,
        limit: int = 100,
        cursor: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        after: int | None = None,
    ) -> RecordingList:
        """List a page of an index's recordings by their ids, or of those `after` a sequence by their sequences."""
        _check_limit(limit)
        with self._database.reading() as connection:
            row = index_row(connection, index)
            flags, warnings = passing(connection, self._cache, row, metadata or {})
            rows, following, newest = listed_recordings(connection, row, flags, after, cursor, limit)
        return RecordingList(list(map(_recording_info, rows)), following, newest, warnings)

    def indexes(self, *, limit: int = 100, cursor: str | None = None) -> IndexList:
        """List a page of the indexes, in order of their names."""
        _check_limit(limit)
        check_names("cursor", cursor or None)
        following = select(indexes).where(indexes.c.name > (cursor or "")).order_by(indexes.c.name)
        with self._database.reading() as connection:
            rows = connection.execute(following.limit(limit + 1)).all()
        return IndexList(list(map(_index_info, rows[:limit])), rows[limit - 1].name if len(rows) > limit else None)

    def index(self, name: str) -> IndexInfo:
        """Describe one index."""
        with self._database.reading() as connection:
            return _index_info(index_row(connection, name))

    def recalibrate(self, index: str, calibrations: Mapping[str, Calibration | None]) -> int:
        """Give new confidences to the recordings that these models decoded, and return how many those are."""
        newest, done, count = self.index(index).sequence, 0, 0
        made = recordings.c.model.in_(list(calibrations)) & (recordings.c.sequence <= newest)
        while True:
            with self._database.writing() as connection:
                writer = IndexWriter(connection, index)
                if not (rows := ingest.next_batch(connection, writer.id, done, made)):
                    return count
                writer.recalibrate(rows, calibrations)
            done, count = rows[-1].sequence, count + len(rows)

    def search(
        self,
        index: str,
        query: str,
        *,
        min_confidence: float = MIN_CONFIDENCE,
        limit: int = PAGE_SIZE,
        cursor: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        recording: str | Sequence[str] = (),
        channel: int | None = None,
        after: int | None = None,
        near: bool = False,
        language: str | None = None,
        recognizers: Collection[Recognizer] = (),
        seconds: float = math.inf,
    ) -> Page:
        """Find where a query was said, most confident first.

        `metadata` gives a value, or a list of values of which any will do, for each field to filter by, and bounds
        under names such as `date[gte]`. `recording`, `channel` and `after` (a sequence) say where to search. A word
        that no recording has is reported as unknown, unless one of `recognizers` made some and could write it.
        A search that takes more than `seconds` raises `Unavailable`.
        """
        _check_limit(limit)
        parsed, worst = parse_query(query, near=near), RANKS - round(min_confidence * RANKS)
        ids, side = (
            [recording] if isinstance(recording, str) else recording,
            ANY_SIDE if channel is None else channel + 1,
        )
        with self._database.reading() as connection:
            row = index_row(connection, index)
            newest, *place = read_cursor(cursor, HIT_CURSOR) if cursor else (row.sequence, *BEGINNING)
            flags, warnings = passing(connection, self._cache, row, metadata or {}, ids)
            views = narrowed(index_views(connection, self._cache, row.id, row.changes), after or 0, newest, flags)
            vocabulary = Vocabulary(connection, self._cache, row.id, row.sequence)
            languages = [language] if language else list(_languages(connection, row, recognizers))
            set_forms(parsed, vocabulary, languages)
            search = HitSearch(connection, self._cache, row.id, views, side, parsed, seconds)
            found = search.run(worst, tuple(place), limit + 1)
            following = write_cursor(HIT_CURSOR, newest, *found[-2][:5]) if len(found) > limit else None
            warnings += syntax_notices(query)
            if not all(phrase.forms for phrase in phrases_of(parsed)):
                warnings += unknown_words(parsed, vocabulary, languages, list(_used(connection, row, recognizers)))
            return Page(search.described(found[:limit]), following, newest, warnings)


def index_row(connection: Connection, name: str) -> Row[Any]:
    """Read an index's row, or raise `NotFound`."""
    check_names(name)
    if (row := connection.execute(_INDEX, {"name": name}).first()) is None:
        raise NotFound(f"there is no index {quoted(name)}")
    return row


def id_taken(index: str, id: str) -> PreconditionFailed:
    """The refusal of a put that was to replace nothing."""
    return PreconditionFailed(f"the index {quoted(index)} has a recording {quoted(id)}, or a job is about to put one")


def _overtaken(connection: Connection, index: str, id: str, asked_at: float | None, replace: bool) -> str | None:
    """What a put that has waited must give way to, if anything."""
    if asked_at is None and replace:
        return None
    ingest.lock_name(connection, index)
    if asked_at is not None and ingest.deleted_since(connection, index, id, asked_at):
        return "the recording or its index was deleted"
    for row in ingest.rows_named(connection, IndexWriter(connection, index, create=True).id, [id]):
        if asked_at is not None and row.asked_at > asked_at:
            return "a later put stored this recording"
        if not replace:
            raise id_taken(index, id)
    return None


def _recording_row(connection: Connection, index: str, number: int, id: str) -> Row[Any]:
    for row in ingest.rows_named(connection, number, [id]):
        return row
    raise _no_recording(index, id)


def _no_recording(index: str, id: str) -> NotFound:
    return NotFound(f"the index {quoted(index)} has no recording {quoted(id)}")


def _index_info(row: Row[Any]) -> IndexInfo:
    return IndexInfo(row.name, row.recordings, row.milliseconds / 1000, row.sequence)


def _recording_info(row: Row[Any]) -> RecordingInfo:
    about = (row.model, row.milliseconds / 1000, row.indexed_at, given.decoded(row.metadata))
    return RecordingInfo(row.name, *about, row.sequence, ingest.channels_of(row))


def _transcript(id: str, milliseconds: int, cut: Sequence[Passage]) -> Transcript:
    sides: list[list[Word]] = [[] for _ in range(max((passage.side for passage in cut), default=0) + 1)]
    for passage in cut:
        sides[passage.side] += best_words(passage)
    return Transcript(sides[0] or by_turns(sides[1:]), id, milliseconds / 1000)


def _used(connection: Connection, index: Row[Any], recognizers: Collection[Recognizer]) -> Iterator[Recognizer]:
    return (r for r in recognizers if connection.scalar(_USED, {"index": index.id, "model": r.model.name}))


def _languages(connection: Connection, index: Row[Any], recognizers: Collection[Recognizer]) -> Iterator[str]:
    """English, the languages that puts named, and those of the index's models that have only one."""
    names = dict.fromkeys(["en", *index.languages.split()])
    others = [r for r in recognizers if len(r.model.languages) == 1 and r.model.languages[0] not in names]
    for name in names | dict.fromkeys(r.model.languages[0] for r in _used(connection, index, others)):
        with suppress(InvalidInput):  # a language with no rules for numbers
            normalizer(name)
            yield name


def _check_limit(limit: int) -> None:
    if not 1 <= limit <= MAX_PAGE:
        raise InvalidInput(f"limit must be from 1 to {MAX_PAGE}")
