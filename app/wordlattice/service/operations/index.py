"""Requests to keyword indexes."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any

import orjson
from pydantic import BaseModel, ConfigDict, Field, field_validator

from wordlattice.core.errors import InvalidInput, NotFound, PreconditionFailed, TooLarge
from wordlattice.core.text import quoted
from wordlattice.core.validation import check
from wordlattice.kws.metadata import MAX_METADATA_BYTES, check_names, encoded
from wordlattice.kws.records import Page, Recalibrated, Stored
from wordlattice.kws.store import MAX_PAGE, MIN_CONFIDENCE, PAGE_SIZE
from wordlattice.recognizer.result import Result
from wordlattice.service.operations.base import INPUT_KINDS, TEXT_FILE, Operation, Plan, Rendered, Task
from wordlattice.service.operations.decode import recognition
from wordlattice.service.operations.options import RecognitionOptions
from wordlattice.service.service import Service

FILTER_PREFIX = "meta."
_MOST_PADDING = 8  # how many times longer indentation and escapes can make JSON


class PutOptions(RecognitionOptions):
    """The options of putting a recording in an index."""

    metadata: Annotated[dict[str, Any], TEXT_FILE] = Field(
        {}, description="A JSON object to keep with the recording. Searches can filter by its fields."
    )

    @field_validator("metadata", mode="before")
    @classmethod
    def _parse_json(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if len(value) > _MOST_PADDING * MAX_METADATA_BYTES:
            raise TooLarge(f"metadata is limited to {MAX_METADATA_BYTES} bytes of JSON")
        return orjson.loads(value)


class ListOptions(BaseModel):
    """The options of a listing."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    limit: int = Field(100, ge=1, le=MAX_PAGE, description="The most items on a page.")
    cursor: str | None = Field(None, description="The `next` of the page before.")


class QueryOptions(ListOptions):
    """The options of a search."""

    q: str = Field(description='Words, "phrases", prefix* and near~, joined by AND, OR and NOT.')
    limit: int = Field(PAGE_SIZE, ge=1, le=MAX_PAGE, description="The most hits on a page.")
    min_confidence: float = Field(MIN_CONFIDENCE, ge=0, le=1, description="Leave out hits below this confidence.")
    near: bool = Field(False, description="Also find words that are spelled nearly the same.")


def search(service: Service, index: str, fields: Iterable[tuple[str, Any]]) -> Page:
    """Search an index, by a request's fields.

    A field `meta.NAME` is a filter. If it is repeated, any of its values will do.
    """
    plain: dict[str, Any] = {}
    filters: dict[str, list[Any]] = {}
    for name, value in fields:
        if name.startswith(FILTER_PREFIX):
            filters.setdefault(name.removeprefix(FILTER_PREFIX), []).append(value)
        elif value != "" and plain.setdefault(name, value) != value:
            raise InvalidInput("only a `meta.` option may be given more than once; join queries with AND or OR")
    options = check(QueryOptions, plain, "option")
    return service.store.search(
        index,
        options.q,
        min_confidence=options.min_confidence,
        limit=options.limit,
        cursor=options.cursor,
        metadata=filters,
        near=options.near,
        recognizers=service.catalog.recognizers.values(),
    )


def recalibrate(service: Service, index: str) -> Recalibrated:
    """Give an index the confidences of the models as they are loaded now."""
    calibrations = {name: recognizer.model.calibration for name, recognizer in service.catalog.recognizers.items()}
    return Recalibrated(service.store.recalibrate(index, calibrations))


def _put(service: Service, task: Task[PutOptions]) -> Plan[Rendered]:
    index, id, metadata = task.target["index"], task.target["id"], task.options.metadata
    check_names(index, id)
    encoded(metadata)  # refuses before the decoding, and not after it
    if task.conditions.get("if-none-match") == "*":
        with suppress(NotFound):
            service.store.get(index, id)
            raise PreconditionFailed(f"the index {quoted(index)} already has a recording {quoted(id)}")

    def store(result: Result) -> Rendered:
        return Rendered.json(vars(service.store.put(index, id, result, metadata, asked_at=task.asked_at)))

    return recognition(service, task.options, task.input, for_index=True).then(store)


PUT = Operation(
    name="put_recording",
    description="Decode a recording and store its words, in place of any with this id. The index is made on first use.",
    options=PutOptions,
    inputs=INPUT_KINDS,
    plan=_put,
    reply=Stored,
)
