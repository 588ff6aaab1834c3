"""An operation as a route: the body is received on the event loop, and all the rest is done off it."""

import asyncio
import logging
import re
import time
from contextlib import ExitStack
from typing import IO, Any

from fastapi import APIRouter, Request, Response

from wordlattice.server.bodies import parse_body, receive_body, spool
from wordlattice.server.problems import documented
from wordlattice.server.schemas import describe
from wordlattice.service.operation import Operation
from wordlattice.service.service import Service

log = logging.getLogger(__name__)

_PROBLEMS: dict[int | str, str] = {
    404: "There is no such model.",
    413: "The body, the input or a list is past its limit.",
    415: "The upload is not audio.",
    422: "An input or an option is wrong.",
    503: "The models are still loading, or the search ran past its deadline.",
}


def add_operation(router: APIRouter, path: str, operation: Operation[Any], method: str = "POST") -> None:
    async def route(request: Request) -> Response:
        service: Service = request.app.state.service
        service.catalog  # noqa: B018 (refuses before the upload, while the models load)
        with ExitStack() as files:
            body = spool(service.settings, files)
            await receive_body(request, body, service.settings)
            work = (operation, service, request, body, files)
            return await asyncio.get_running_loop().run_in_executor(service.pool, _answer, *work)

    router.add_api_route(
        path,
        route,
        methods=[method],
        name=operation.name,
        description=f"{operation.description}\n\nOptions go in the query string, or as fields beside the input.",
        response_class=Response,
        responses=documented(_PROBLEMS),
        openapi_extra=describe(operation, re.findall(r"\{(\w+)", path)),
    )


def _answer(
    operation: Operation[Any], service: Service, request: Request, body: IO[bytes], files: ExitStack
) -> Response:
    began = time.perf_counter()
    task = operation.task(*parse_body(request, body, service.settings, files), request.path_params)
    content, media_type, warnings = operation.run(service, task)
    log.info("%s of %s took %.3f s", operation.name, task.input.kind, time.perf_counter() - began)
    headers = {"Wordlattice-Warnings": ", ".join(notice.code for notice in warnings)} if warnings else None
    return Response(content, 200, headers, media_type)
