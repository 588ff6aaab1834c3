"""`/v1/indexes`. The routes are plain functions, so they run off the event loop, and never wait behind a decoding."""

from typing import Any

import orjson
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from wordlattice.core.validation import check
from wordlattice.kws.records import IndexInfo, IndexList, Page, Recalibrated, Recording, RecordingList
from wordlattice.kws.store import KeywordStore
from wordlattice.server.openapi import query_parameters
from wordlattice.server.responses import documented
from wordlattice.server.routes.operations import add_operation
from wordlattice.service.operations import index as indexing
from wordlattice.service.operations.index import PUT, ListOptions, QueryOptions

_RECORDING = "/{index}/recordings/{id:path}"
_PROBLEMS: dict[int | str, str] = {
    404: "There is no such index or recording.",
    413: "The query is past a limit.",
    422: "A name or an option is wrong.",
    503: "The service is starting, the database failed, or the search ran past its deadline.",
}
router = APIRouter(prefix="/v1/indexes", responses=documented(_PROBLEMS))
add_operation(router, _RECORDING, PUT, "PUT")


def _taking(options: type[BaseModel]) -> dict[str, Any]:
    return {"parameters": query_parameters(options)}


def _store(request: Request) -> KeywordStore:
    return request.app.state.service.store


def _paging(request: Request) -> dict[str, Any]:
    return dict(check(ListOptions, request.query_params, "option"))


@router.get("/{index}/search", response_model=Page, openapi_extra=_taking(QueryOptions))
def search(index: str, request: Request) -> Response:
    """Find where something was said, most confident first. `meta.NAME=value` keeps to recordings with that metadata."""
    page = indexing.search(request.app.state.service, index, request.query_params.multi_items())
    return Response(orjson.dumps(page), media_type="application/json")


@router.get("", openapi_extra=_taking(ListOptions))
def list_indexes(request: Request) -> IndexList:
    """List the keyword indexes, a page at a time."""
    return _store(request).indexes(**_paging(request))


@router.get("/{index}")
def get_index(index: str, request: Request) -> IndexInfo:
    """Describe one index."""
    return _store(request).index(index)


@router.delete("/{index}", status_code=204)
def delete_index(index: str, request: Request) -> None:
    """Delete an index with all its recordings."""
    _store(request).delete_index(index)


@router.post("/{index}/recalibrate")
def recalibrate(index: str, request: Request) -> Recalibrated:
    """Work out the confidences again, with the calibrations of the models as they are loaded now."""
    return indexing.recalibrate(request.app.state.service, index)


@router.get("/{index}/recordings", openapi_extra=_taking(ListOptions))
def list_recordings(index: str, request: Request) -> RecordingList:
    """List an index's recordings, a page at a time."""
    return _store(request).recordings(index, **_paging(request))


@router.get(_RECORDING)
def get_recording(index: str, id: str, request: Request) -> Recording:
    """Read a recording with its best path."""
    return _store(request).get(index, id)


@router.delete(_RECORDING, status_code=204)
def delete_recording(index: str, id: str, request: Request) -> None:
    """Remove a recording from an index."""
    _store(request).delete(index, id)
