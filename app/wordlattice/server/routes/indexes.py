"""`/v1/indexes`. The routes run off the event loop, and never wait behind a decoding."""

from contextlib import ExitStack
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from wordlattice.kws.records import IndexInfo, IndexList, Page, Recalibrated, Recording, RecordingInfo, RecordingList
from wordlattice.recognizer.transcript_formats import TRANSCRIPTS
from wordlattice.server.openapi import query_parameters
from wordlattice.server.request_body import receive_body
from wordlattice.server.responses import documented, respond
from wordlattice.server.routes.operations import add_operation
from wordlattice.service.operations import index as indexing
from wordlattice.service.operations.index import PUT, FeedOptions, ListOptions, MetadataPatch, QueryOptions, ReadOptions
from wordlattice.service.service import Service

SEARCH_SECONDS = 20.0
_RECORDING = "/{index}/recordings/{id:path}"
_PROBLEMS: dict[int | str, str] = {
    404: "There is no such index or recording.",
    413: "The query is past a limit.",
    422: "A name or an option is wrong.",
    503: "The service is starting, the database failed or is full, or the search ran past its deadline.",
}
_TEXTS = {writer.media_type: {"schema": {"type": "string"}} for writer in TRANSCRIPTS.values()}
_PATCH_BODY = {"required": True, "content": {"application/json": {"schema": MetadataPatch.model_json_schema()}}}
router = APIRouter(prefix="/v1/indexes", responses=documented(_PROBLEMS))
add_operation(router, _RECORDING, PUT, "PUT")


def _taking(options: type[BaseModel]) -> dict[str, Any]:
    return {"parameters": query_parameters(options)}


def _service(request: Request) -> Service:
    return request.app.state.service


@router.get("/{index}/search", response_model=Page, openapi_extra=_taking(QueryOptions))
def search(index: str, request: Request) -> Response:
    """Find where something was said, most confident first.

    `meta.NAME=value` keeps to recordings with that value, and `meta.NAME[gte]`, `[gt]`, `[lte]` and `[lt]` to a range.
    """
    page = indexing.search(_service(request), index, request.query_params.multi_items(), SEARCH_SECONDS)
    return respond(indexing.rendered(page, page.warnings))


@router.get("", openapi_extra=_taking(ListOptions))
def list_indexes(request: Request) -> IndexList:
    """List the keyword indexes, a page at a time."""
    options, _ = indexing.read_query(ListOptions, request.query_params.multi_items())
    return _service(request).store.indexes(**dict(options))


@router.get("/{index}")
def get_index(index: str, request: Request) -> IndexInfo:
    """Describe one index."""
    return _service(request).store.index(index)


@router.delete("/{index}", status_code=204)
def delete_index(index: str, request: Request) -> None:
    """Delete an index with all its recordings. Jobs that wait to put more in it will store nothing."""
    indexing.delete(_service(request), index)


@router.post("/{index}/recalibrate")
def recalibrate(index: str, request: Request) -> Recalibrated:
    """Work out the confidences again, with the calibrations of the models as they are loaded now."""
    return indexing.recalibrate(_service(request), index)


@router.get("/{index}/recordings", response_model=RecordingList, openapi_extra=_taking(FeedOptions))
def list_recordings(index: str, request: Request) -> Response:
    """List an index's recordings by id, or with `after` by sequence. It takes a search's `meta.` filters."""
    page = indexing.list_recordings(_service(request), index, request.query_params.multi_items())
    return respond(indexing.rendered(page, page.warnings))


@router.get(
    _RECORDING, response_model=Recording, responses={200: {"content": _TEXTS}}, openapi_extra=_taking(ReadOptions)
)
def get_recording(index: str, id: str, request: Request) -> Response:
    """Read a recording with its best path, or that as text or subtitles."""
    return respond(indexing.read_recording(_service(request), index, id, request.query_params.multi_items()))


@router.patch(_RECORDING, response_model=RecordingInfo, openapi_extra={"requestBody": _PATCH_BODY})
async def patch_recording(index: str, id: str, request: Request) -> Response:
    """Give a recording other metadata, with no decoding."""
    service = _service(request)
    with ExitStack() as files:
        parse = await receive_body(request, service.settings, files)
        return respond(await run_in_threadpool(lambda: indexing.patch(service, index, id, *parse())))


@router.delete(_RECORDING, status_code=204)
def delete_recording(index: str, id: str, request: Request) -> None:
    """Remove a recording from an index. Jobs that wait to put it will store nothing."""
    indexing.delete(_service(request), index, id)
