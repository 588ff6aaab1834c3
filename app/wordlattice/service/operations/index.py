"""Requests to keyword indexes."""

import math
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal, TypeVar

import orjson
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from sqlalchemy import select

from wordlattice.align.aligner import Aligner
from wordlattice.core.errors import InvalidInput, Notice, TooLarge
from wordlattice.core.text import decode_text
from wordlattice.core.validation import check
from wordlattice.db.job_tables import jobs
from wordlattice.jobs.store import UNFINISHED
from wordlattice.kws.ingest import Heard
from wordlattice.kws.metadata import MAX_METADATA_BYTES, as_json, check_names, decoded, encoded
from wordlattice.kws.passages import MOST_SIDES
from wordlattice.kws.records import Page, Recalibrated, RecordingList, Stored
from wordlattice.kws.store import MAX_PAGE, MIN_CONFIDENCE, PAGE_SIZE, id_taken
from wordlattice.recognizer.transcript_formats import TRANSCRIPTS, TranscriptFormat
from wordlattice.service.operations.base import INPUT_KINDS, TEXT_FILE, Input, Operation, Plan, Rendered, Task
from wordlattice.service.operations.decode import recognition_by_channel
from wordlattice.service.operations.inputs import observe
from wordlattice.service.operations.options import NOT_LATTICE, InputOptions, RecognitionOptions
from wordlattice.service.service import Service

Given = TypeVar("Given", bound=BaseModel)
FILTER_PREFIX = "meta."
MAX_METADATA_TEXT = 8 * MAX_METADATA_BYTES
"""Indentation and escapes make JSON longer than it is stored."""
_SEARCH_LIMITS = {"beam", "max_active", "lattice_beam"}


def parse_metadata(value: Any) -> Any:
    """Read metadata that is the text of JSON, with its numbers as they are written."""
    if not isinstance(value, str):
        return value
    if len(value) > MAX_METADATA_TEXT:
        raise TooLarge(f"metadata is limited to {MAX_METADATA_BYTES} bytes of JSON")
    return decoded(value.encode(errors="replace"))


Metadata = Annotated[dict[str, Any], BeforeValidator(parse_metadata), TEXT_FILE]


class PutOptions(RecognitionOptions):
    """The options of putting a recording in an index."""

    metadata: Metadata = Field(
        {}, description="A JSON object to keep with the recording. Searches can filter by its fields."
    )
    transcript: Annotated[str | None, NOT_LATTICE, TEXT_FILE] = Field(
        None, description="What was said, as people write it. It is aligned and indexed in place of a decoding."
    )

    @property
    def one_channel(self) -> int | None:
        """The channel that was picked, if one was."""
        return None if self.channel == "all" else self.channel

    def worth_telling(self, notices: Iterable[Notice], given: Input) -> list[Notice]:
        """An index's search is as deep as the budgets allow, so meeting one is news only if the request set a beam."""
        expected = given.kind != "lattice" and not self.model_fields_set & _SEARCH_LIMITS
        return [notice for notice in notices if not (expected and notice.code in ("beam_narrowed", "lattice_pruned"))]


class MetadataPatch(BaseModel):
    """A change to a stored recording."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    metadata: Metadata = Field(description="A JSON object, which takes the place of all the recording's metadata.")


class ReadOptions(BaseModel):
    """The options of reading a stored recording."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal["json", TranscriptFormat] = Field("json", description="The reply's format.")


class ListOptions(BaseModel):
    """The options of a listing."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    limit: int = Field(100, ge=1, le=MAX_PAGE, description="The most items on a page.")
    cursor: str | None = Field(None, description="The `next` of the page before.")


class FeedOptions(ListOptions):
    """The options of a listing of recordings."""

    after: int | None = Field(
        None, ge=0, description="Keep to recordings with a greater `sequence`, such as that of an earlier page."
    )


class QueryOptions(FeedOptions):
    """The options of a search."""

    q: str = Field(description='Words, "phrases", prefix* and near~, joined by AND, OR, and NOT or -.')
    limit: int = Field(PAGE_SIZE, ge=1, le=MAX_PAGE, description="The most hits on a page.")
    min_confidence: float = Field(MIN_CONFIDENCE, ge=0, le=1, description="Leave out hits below this confidence.")
    near: bool = Field(False, description="Also find words that are spelled nearly the same.")
    recording: list[str] = Field([], description="Search only the recording with this id. Repeat it for several.")
    channel: int | None = Field(None, ge=0, lt=MOST_SIDES - 1, description="Search only this channel, from 0.")
    language: str | None = Field(
        None, max_length=35, description="The language in which numbers are read. By default, those of the index."
    )


def read_query(model: type[Given], fields: Iterable[tuple[str, Any]]) -> tuple[Given, dict[str, list[Any]]]:
    """Check a query string as options. Where they are those of a feed, each `meta.NAME` is a filter, returned apart."""
    plain: dict[str, Any] = {}
    filters: dict[str, list[Any]] = {}
    for name, value in fields:
        if name.startswith(FILTER_PREFIX) and issubclass(model, FeedOptions):
            filters.setdefault(name.removeprefix(FILTER_PREFIX), []).append(value)
        elif value != "" and name == "recording":
            plain.setdefault(name, []).append(value)
        elif (value != "" or name not in model.model_fields) and plain.setdefault(name, value) != value:
            hint = "; join queries with AND or OR" if name == "q" else ""
            raise InvalidInput(f"only `recording` and `meta.` options may be given more than once{hint}")
    return check(model, plain, "option"), filters


def search(service: Service, index: str, fields: Iterable[tuple[str, Any]], seconds: float = math.inf) -> Page:
    """Search an index, by a request's fields. If a filter is repeated, any of its values will do."""
    options, filters = read_query(QueryOptions, fields)
    named = {name: value for name, value in options if name != "q"}
    recognizers = service.catalog.recognizers.values()
    return service.store.search(index, options.q, metadata=filters, recognizers=recognizers, seconds=seconds, **named)


def list_recordings(service: Service, index: str, fields: Iterable[tuple[str, Any]]) -> RecordingList:
    """List an index's recordings, by a request's fields."""
    options, filters = read_query(FeedOptions, fields)
    return service.store.recordings(index, metadata=filters, **dict(options))


def read_recording(service: Service, index: str, id: str, fields: Iterable[tuple[str, Any]]) -> Rendered:
    """Read a stored recording, in the format that a request's fields ask for."""
    if (form := read_query(ReadOptions, fields)[0].format) == "json":
        return rendered(service.store.get(index, id))
    media_type, write = TRANSCRIPTS[form]
    return Rendered.text(write(service.store.transcript(index, id)), media_type, ())


def patch(
    service: Service, index: str, id: str, fields: Iterable[tuple[str, Any]], inputs: Sequence[Input]
) -> Rendered:
    """Give a stored recording the metadata in a request's fields."""
    if inputs:
        raise InvalidInput('send {"metadata": {...}} as application/json, or a form with that field; a PUT takes audio')
    texts = ((name, decode_text(value) if isinstance(value, bytes) else value) for name, value in fields)
    return rendered(service.store.set_metadata(index, id, read_query(MetadataPatch, texts)[0].metadata))


def delete(service: Service, index: str, id: str | None = None) -> None:
    """Delete a recording or a whole index. It counts as there while a job waits to put it."""
    with service.store.database.reading() as connection:
        waiting = connection.scalars(select(jobs.c.target).where(UNFINISHED, jobs.c.operation == PUT.name))
        targets = [orjson.loads(target) for target in waiting if target]
    awaited = any(target["index"] == index and id in (None, target["id"]) for target in targets)
    if id is None:
        service.store.delete_index(index, awaited=awaited)
    else:
        service.store.delete(index, id, awaited=awaited)


def recalibrate(service: Service, index: str) -> Recalibrated:
    """Give an index the confidences of the models as they are loaded now."""
    calibrations = {name: recognizer.model.calibration for name, recognizer in service.catalog.recognizers.items()}
    return Recalibrated(service.store.recalibrate(index, calibrations))


def rendered(record: Any, warnings: Sequence[Notice] = ()) -> Rendered:
    """Render a record that holds metadata as JSON."""
    return Rendered(as_json(record), "application/json", warnings)


def hearing(service: Service, options: PutOptions, given: Input) -> Plan[Heard]:
    """Plan the decoding of a put's input, or the alignment of its transcript."""
    if options.transcript is None:
        return recognition_by_channel(service, options, given, for_index=True).then(lambda result: result)
    if options.channel == "all":
        raise InvalidInput("a `transcript` is of one channel; put each with its `channel`, and the others are kept")
    for name in sorted(options.model_fields_set - {*InputOptions.model_fields, "metadata", "transcript", "language"}):
        raise InvalidInput(f"`{name}` is for decoding, and doesn't apply to a `transcript`")
    recognizer, read = observe(service, options, given, ["alignment"], options.language)
    aligner = Aligner(recognizer)
    transcript = aligner.verbalize(options.transcript, options.language or "en")
    return Plan(recognizer.model.name, lambda: aligner.align(read(), transcript))


def _put(service: Service, task: Task[PutOptions]) -> Plan[Rendered]:
    index, id, options = task.target["index"], task.target["id"], task.options
    check_names(index, id)
    encoded(options.metadata)  # refuses before the decoding, and not after it
    if "if-match" in task.conditions:
        raise InvalidInput("If-Match doesn't apply, as recordings have no entity tags; If-None-Match: * does")
    only_new = task.conditions.get("if-none-match", "").strip() == "*"
    just_asked = only_new and task.asked_at is None  # a job that runs is checked as it writes
    if just_asked and (service.job_store.has_waiting(PUT.name, task.target) or service.store.rows(index, [id])):
        raise id_taken(index, id)

    def store(heard: Heard) -> Rendered:
        metadata = options.metadata if "metadata" in options.model_fields_set else None
        how: dict[str, Any] = {"channel": options.one_channel, "language": options.language, "asked_at": task.asked_at}
        stored = service.store.put(index, id, heard, metadata, replace=not only_new, **how)
        stored.warnings = options.worth_telling(stored.warnings, task.input)
        return rendered(stored, stored.warnings)

    return hearing(service, options, task.input).then(store)


PUT = Operation(
    name="put_recording",
    description="Decode a recording, or align its `transcript`, and store its words in place of any with this id. "
    "The index is made on first use. With `If-None-Match: *`, an id that is taken or that a job will take gives 412.",
    options=PutOptions,
    inputs=INPUT_KINDS,
    plan=_put,
    reply=Stored,
)
