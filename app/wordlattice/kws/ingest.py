"""Changes to an index. They run inside one transaction, which first takes the index's lock."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, delete, func, insert, select, update

from wordlattice.align.result import Alignment
from wordlattice.core.errors import NotFound, TooLarge
from wordlattice.core.text import quoted
from wordlattice.db.database import clock, delete_rows, insert_rows, rows_among, take_lock
from wordlattice.db.job_tables import jobs
from wordlattice.db.tables import aliases, deletions, fields, indexes, passages, recordings, vocabulary
from wordlattice.kws import metadata as given
from wordlattice.kws import segments
from wordlattice.kws.passages import MOST_PASSAGES, MOST_SIDES, Passage, cut_passages, passage_id, transcript_passages
from wordlattice.kws.phrases import pooled
from wordlattice.kws.postings import all_postings
from wordlattice.kws.terms import folded, hashed
from wordlattice.kws.vocabulary import add_words, remove_words
from wordlattice.lattice.confidence import Calibration
from wordlattice.recognizer.channels import MultichannelResult
from wordlattice.recognizer.result import Result

Heard = Result | MultichannelResult | Alignment
MOST_SEQUENCE = (1 << 31) - 1
BATCH_RECORDINGS, BATCH_MILLISECONDS = 5000, 36_000_000
"""How much bulk work puts in one transaction."""
_WHOLE_INDEX = 0
_DELETIONS_SECONDS = 3600
"""A deletion is remembered for so long, and for as long as a job from before it waits."""
_NAMED = select(indexes).where(indexes.c.name == bindparam("name"))
_CHANGE = update(indexes).where(indexes.c.id == bindparam("index"))
_BY_NAME = "SELECT * FROM recordings WHERE index_id = $index AND name $among"
_IDS = select(recordings.c.sequence, recordings.c.id).where(
    recordings.c.index_id == bindparam("index"), recordings.c.sequence > bindparam("sequence")
)
_OF_SIDE = passages.c.id.between(bindparam("low"), bindparam("high"))
_PASSAGES = select(passages).where(_OF_SIDE).order_by(passages.c.id)


@dataclass(frozen=True, slots=True, eq=False)
class Prepared:
    """A recording that is ready to be written. Preparing it needs no lock."""

    name: str
    model: str | None
    milliseconds: int
    metadata: bytes
    passages: list[Passage]  # in order of side and time
    channels: Sequence[int] = ()
    languages: Sequence[str] = ()  # in which its numbers were spoken, where that is known
    source: str | None = None
    sequence: int = 0  # the least that it is to get; for one that is imported
    indexed_at: float | None = None  # the same

    @staticmethod
    def of(
        name: str,
        heard: Heard,
        metadata: Mapping[str, Any] | None = None,
        *,
        channel: int | None = None,
        language: str | None = None,
    ) -> "Prepared":
        """Cut what was decoded or aligned into passages, and encode its metadata. `channel` is the one that it was."""
        model = None if isinstance(heard, Alignment) else heard.model
        sides = dict(enumerate(heard.channels, 1)) if isinstance(heard, MultichannelResult) else {}
        sides = sides or {0 if channel is None else channel + 1: heard}  # type: ignore[dict-item]
        if max(sides) >= MOST_SIDES:
            raise TooLarge(f"a recording in an index may have {MOST_SIDES - 1} channels")
        cut = [passage for side, own in sides.items() for passage in _passages_of(own, side)]
        languages = [language] if language else model.languages if model and len(model.languages) == 1 else ()
        about = (model.name if model else None, round(1000 * heard.duration), given.encoded(metadata or {}))
        return Prepared(name, *about, cut, [side - 1 for side in sides if side], languages)


def _passages_of(heard: Result | Alignment, side: int) -> list[Passage]:
    if isinstance(heard, Alignment):
        return transcript_passages(heard.transcript().words, heard.duration, side)
    return cut_passages(heard, side)


class Written(NamedTuple):
    """What became of a batch."""

    replaced: set[str]
    at: float
    sequences: dict[str, int]  # of those that were stored


def channels_of(row: Row[Any]) -> list[int]:
    """The channels that a row of the table of recordings keeps apart."""
    return list(map(int, row.channels.split()))


def rows_named(connection: Connection, index: int, names: Iterable[str]) -> list[Row[Any]]:
    """The rows of those of these recordings that an index has."""
    return rows_among(connection, _BY_NAME, index, list(names))


def stored_passages(connection: Connection, row: Row[Any]) -> list[Passage]:
    """Read a recording's passages, in order of side and time."""
    return [Passage.of_row(*found) for bounds in _sides(row) for found in connection.execute(_PASSAGES, bounds)]


def _sides(row: Row[Any]) -> list[dict[str, int]]:
    sides = [channel + 1 for channel in channels_of(row)] or [0]
    return [{"low": passage_id(row.id, side, 0), "high": passage_id(row.id, side, MOST_PASSAGES - 1)} for side in sides]


def next_batch(connection: Connection, index: int, after: int, *conditions: Any) -> list[Row[Any]]:
    """The rows of as many recordings after a sequence as one transaction takes, in order."""
    following = select(recordings).where(recordings.c.index_id == index, recordings.c.sequence > after, *conditions)
    batch, milliseconds = [], 0
    for row in connection.execute(following.order_by(recordings.c.sequence).limit(BATCH_RECORDINGS)).all():
        batch.append(row)
        if (milliseconds := milliseconds + row.milliseconds) >= BATCH_MILLISECONDS:
            break
    return batch


def lock_name(connection: Connection, index: str) -> None:
    """Keep other transactions from changing an index, whether or not it exists, until this one ends."""
    take_lock(connection, hashed(index))


def note_deletion(connection: Connection, index: str, name: str | None, sequence: int = 0) -> None:
    """Note that a recording or a whole index is deleted as of now, and forget what no waiting put can need."""
    now, key = clock(connection), (hashed(index), _WHOLE_INDEX if name is None else hashed(name))
    oldest = connection.scalar(select(func.min(jobs.c.created_at)).where(jobs.c.status.in_(("queued", "running"))))
    old = deletions.c.deleted_at < min(oldest or now, now - _DELETIONS_SECONDS)
    connection.execute(delete(deletions).where(old, deletions.c.recording_name != _WHOLE_INDEX))
    delete_rows(connection, deletions, [key])
    insert_rows(connection, deletions, [(*key, now, sequence)])


def deleted_since(connection: Connection, index: str, name: str, moment: float) -> bool:
    """Whether a recording, or its index, has been deleted since a time."""
    named = (deletions.c.index_name == hashed(index)) & deletions.c.recording_name.in_([_WHOLE_INDEX, hashed(name)])
    return connection.execute(select(deletions).where(named, deletions.c.deleted_at >= moment)).first() is not None


class IndexWriter:
    """An index, locked for writing: no other transaction can change it until this one ends.

    So sequences, which are handed out under the lock, grow in the order of commits.
    """

    def __init__(self, connection: Connection, name: str, *, create: bool = False) -> None:
        lock_name(connection, name)
        while (row := connection.execute(_NAMED, {"name": name}).first()) is None:
            if not create:
                raise NotFound(f"there is no index {quoted(name)}")
            earlier = (deletions.c.index_name == hashed(name)) & (deletions.c.recording_name == _WHOLE_INDEX)
            sequence = connection.scalar(select(deletions.c.sequence).where(earlier))  # so that pollers carry on
            connection.execute(insert(indexes).values(name=name, recordings=0, milliseconds=0, sequence=sequence or 0))
        self._connection, self.id, self._name = connection, row.id, name
        self._state = row._asdict() | {"changes": row.changes + 1}

    def _save(self, **values: Any) -> None:
        self._state |= values
        self._connection.execute(_CHANGE, values | {"index": self.id, "changes": self._state["changes"]})

    def _count(self, sign: int, changed: Sequence[Any], **values: Any) -> None:
        milliseconds = self._state["milliseconds"] + sign * sum(recording.milliseconds for recording in changed)
        self._save(recordings=self._state["recordings"] + sign * len(changed), milliseconds=milliseconds, **values)

    def add(self, batch: Sequence[Prepared], asked_at: float | None = None) -> Written:
        """Write recordings, in the place of any with their names. Of two with one name, the later stays."""
        batch, now = list({recording.name: recording for recording in batch}.values()), clock(self._connection)
        replaced, rows = self.remove([recording.name for recording in batch]), []
        before = sequence = self._state["sequence"]
        for r in batch:
            if (sequence := max(sequence + 1, r.sequence)) > MOST_SEQUENCE:
                raise TooLarge(f"an index may take {MOST_SEQUENCE} puts")
            row = {name: getattr(r, name) for name in ("name", "model", "milliseconds", "metadata", "source")}
            row |= {"index_id": self.id, "indexed_at": r.indexed_at or now, "asked_at": asked_at or now}
            row |= {"sequence": sequence, "changed": self._state["changes"], "channels": " ".join(map(str, r.channels))}
            rows.append(row)
        self._connection.execute(insert(recordings), rows)
        ids = dict(self._connection.execute(_IDS, {"index": self.id, "sequence": before}).all())
        added = {row["sequence"]: recording for row, recording in zip(rows, batch, strict=True)}
        insert_rows(self._connection, passages, [p.row(ids[at]) for at, r in added.items() for p in r.passages])
        self._derive({at: (r.metadata, r.passages) for at, r in added.items()}, sequence)
        languages = {*self._state["languages"].split(), *(name for r in batch for name in r.languages)}
        self._count(1, batch, sequence=sequence, languages=" ".join(sorted(languages)))
        return Written(replaced, now, {recording.name: at for at, recording in added.items()})

    def corrected(self, correction: Prepared, *, keep_metadata: bool) -> Prepared:
        """A corrected transcript, with what stays of the stored recording: other channels, and perhaps metadata."""
        for row in rows_named(self._connection, self.id, [correction.name]):
            if keep_metadata:
                correction = replace(correction, metadata=row.metadata)
            if correction.channels and (others := set(channels_of(row)).difference(correction.channels)):
                kept = [passage for passage in stored_passages(self._connection, row) if passage.side - 1 in others]
                cut = sorted([*kept, *correction.passages], key=lambda passage: passage.side)
                whole = {"milliseconds": max(row.milliseconds, correction.milliseconds), "model": row.model}
                correction = replace(
                    correction, passages=cut, channels=sorted({*others, *correction.channels}), **whole
                )
        return correction

    def _derive(self, added: Mapping[int, tuple[bytes, list[Passage]]], newest: int) -> None:
        """Write all that follows from the metadata and the passages of some recordings, by their sequences."""
        add_words(self._connection, self.id, newest, [_words(cut) for _, cut in added.values()])
        insert_rows(
            self._connection, fields, [row for at, (data, _) in added.items() for row in self._fields(at, data)]
        )
        self._post({at: cut for at, (_, cut) in added.items()})

    def _post(self, recorded: Mapping[int, list[Passage]]) -> None:
        every = [(at, passage) for at, cut in recorded.items() for passage in cut]
        pool = pooled([(passage_id(at, p.side, p.number), p.spans.tobytes(), p.arcs.tobytes()) for at, p in every])
        segments.add_segment(self._connection, self.id, list(recorded), all_postings(pool, _words(p for _, p in every)))

    def _fields(self, sequence: int, data: bytes) -> list[tuple[Any, ...]]:
        return [(self.id, field, value, sequence) for field, value in given.field_values(data)]

    def remove(self, names: Sequence[str]) -> set[str]:
        """Delete recordings by name, and return the names of those that were there."""
        if rows := rows_named(self._connection, self.id, names):
            remove_words(self._connection, self.id, [_words(stored_passages(self._connection, row)) for row in rows])
            delete_rows(
                self._connection, fields, [key for row in rows for key in self._fields(row.sequence, row.metadata)]
            )
            self._drop_passages(rows)
            delete_rows(self._connection, recordings, [(row.id,) for row in rows])
            segments.strike(self._connection, self.id, [row.sequence for row in rows])
            segments.merge(self._connection, self.id, 0)
            self._count(-1, rows)
        return {row.name for row in rows}

    def _drop_passages(self, rows: Sequence[Any]) -> None:
        if rows:
            self._connection.execute(delete(passages).where(_OF_SIDE), [side for row in rows for side in _sides(row)])

    def remove_index(self) -> None:
        """Delete the index with all its rows."""
        owned = select(recordings.c.id, recordings.c.channels).where(recordings.c.index_id == self.id)
        self._drop_passages(self._connection.execute(owned).all())
        segments.drop_segments(self._connection, segments.read_segments(self._connection, self.id))
        for table in (vocabulary, aliases, fields, recordings):
            self._connection.execute(delete(table).where(table.c.index_id == self.id))
        self._connection.execute(delete(indexes).where(indexes.c.id == self.id))
        note_deletion(self._connection, self._name, None, self._state["sequence"])

    def describe(self, row: Row[Any], metadata: bytes) -> None:
        """Give a recording other metadata."""
        delete_rows(self._connection, fields, self._fields(row.sequence, row.metadata))
        insert_rows(self._connection, fields, self._fields(row.sequence, metadata))
        changed = update(recordings).where(recordings.c.id == row.id)
        self._connection.execute(changed.values(metadata=metadata, changed=self._state["changes"]))
        self._save()

    def recalibrate(self, rows: Sequence[Row[Any]], calibrations: Mapping[str, Calibration | None]) -> None:
        """Write recordings' passages and postings again, with the confidences of their models' calibrations."""
        anew = {
            row: [p.calibrated(calibrations[row.model]) for p in stored_passages(self._connection, row)] for row in rows
        }
        self._drop_passages(rows)
        insert_rows(self._connection, passages, [passage.row(row.id) for row in rows for passage in anew[row]])
        segments.strike(self._connection, self.id, [row.sequence for row in rows])
        self._post({row.sequence: anew[row] for row in rows})
        self._save()

    def catch_up(self) -> bool:
        """Derive the rest for the next recordings that a migration left with passages only. False if there are none."""
        if (done := self._state["posted_to"]) is None:
            return False
        rows = next_batch(self._connection, self.id, done)
        read = {row.sequence: (row.metadata, stored_passages(self._connection, row)) for row in rows}
        self._derive(read, self._state["sequence"])
        said = {(folded(word), p) for _, cut in read.values() for p in cut for word, _, _ in p.context if "%" in word}
        lost = {(self.id, word, word[:-1]) for word, p in said if word[-1] == "%" and word[:-1] in p.words}
        insert_rows(self._connection, aliases, list(lost))  # these passages have percentages without their sign
        self._save(posted_to=rows[-1].sequence if rows else None)
        return True


def _words(cut: Iterable[Passage]) -> set[str]:
    return set[str]().union(*(passage.words for passage in cut))
