"""`POST /v1/decode`."""

import asyncio
import logging
import time
from contextlib import ExitStack
from typing import IO

from fastapi import APIRouter, Request, Response

from wordlattice.server.bodies import parse_request, receive_body, spool
from wordlattice.server.problems import documented
from wordlattice.server.schemas import decode_operation
from wordlattice.service.catalog import Catalog
from wordlattice.service.decoding import decode as decode_request
from wordlattice.service.replies import render
from wordlattice.service.service import Service
from wordlattice.service.settings import Settings

log = logging.getLogger(__name__)
router = APIRouter()

_PROBLEMS: dict[int | str, str] = {
    404: "There is no such model.",
    413: "The body, the audio, the matrix or a list is past its limit.",
    415: "The upload is not audio.",
    422: "An input or an option is wrong.",
    503: "The models are still loading, or the search ran past its deadline.",
}


@router.post("/v1/decode", response_class=Response, responses=documented(_PROBLEMS), openapi_extra=decode_operation())
async def decode(request: Request) -> Response:
    """Decode one recording or one score matrix.

    Options go in the query string, or as fields beside the input.
    """
    service: Service = request.app.state.service
    catalog, settings = service.catalog, service.settings
    with ExitStack() as files:
        body = spool(settings, files)
        await receive_body(request, body, settings)
        work = (request, body, files, catalog, settings)
        return await asyncio.get_running_loop().run_in_executor(service.pool, _answer, *work)


def _answer(request: Request, body: IO[bytes], files: ExitStack, catalog: Catalog, settings: Settings) -> Response:
    began = time.perf_counter()
    parsed = parse_request(request, body, settings, files)
    result = decode_request(catalog, settings, parsed)
    content, media_type, warnings = render(result, parsed.options, parsed.recording)
    log.info("decoded %.2f s with %s in %.3f s", result.duration, result.model.name, time.perf_counter() - began)
    headers = {"Wordlattice-Warnings": ", ".join(notice.code for notice in warnings)} if warnings else None
    return Response(content, 200, headers, media_type)
