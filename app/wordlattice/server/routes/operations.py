"""The routes that run an operation. The body is received on the event loop, and all the rest is done off it."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, TypeVar

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from wordlattice.core.progress import begin_stage
from wordlattice.server.openapi import describe
from wordlattice.server.request_body import Parsed, receive_body
from wordlattice.server.responses import documented, respond
from wordlattice.server.routes.jobs import ACCEPTED, PREFER_PARAMETER, accepted, prefers_job
from wordlattice.service.operations.align import ALIGN
from wordlattice.service.operations.base import Operation
from wordlattice.service.operations.decode import DECODE
from wordlattice.service.operations.evaluate import EVALUATE
from wordlattice.service.operations.segment import SEGMENT
from wordlattice.service.service import Service

T = TypeVar("T")
LARGE_BYTES = 4 << 20
_UNWATCHED_SECONDS = 0.1
_QUEUE_FULL = "the queue is full; try again shortly, or send `Prefer: respond-async`"
_CONDITIONS = ("if-match", "if-none-match")
_PROBLEMS: dict[int | str, str] = {
    404: "There is no such model.",
    408: "The upload stalled.",
    413: "The body, the input or a list is past its limit.",
    415: "The upload is not audio.",
    422: "An input or an option is wrong.",
    503: "The models are still loading, the queue or the disk is full, or the search ran past its deadline.",
}


class _PlainRoute(APIRoute):
    """A route that takes the request and returns its response, and so is spared FastAPI's work on both."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


def add_operation(router: APIRouter, path: str, operation: Operation[Any], method: str = "POST") -> None:
    """Add a route that runs an operation, at once or as a job."""

    async def route(request: Request) -> Response:
        service: Service = request.app.state.service
        service.catalog  # noqa: B018 (refuses before the upload, while the models load)
        size = int(request.headers.get("content-length", 0))
        if size > LARGE_BYTES and prefers_job(request):
            await run_in_threadpool(service.job_store.check_room, size)
        places = service.settings.threads + service.settings.max_queue
        with service.occupancy.holding("requests", places, _QUEUE_FULL), ExitStack() as files:
            begin_stage("receive")
            work = (operation, service, request, await receive_body(request, service.settings, files))
            response = await while_connected(request, service.scheduler.run(_answer, *work))
        if service.occupancy.is_lopsided():  # the client's next connection may reach the idle process
            response.headers["connection"] = "close"
        return response

    described = describe(operation, re.findall(r"\{(\w+)", path))
    described["parameters"].append(PREFER_PARAMETER)
    described["responses"]["202"] = ACCEPTED
    router.add_api_route(
        path,
        route,
        methods=[method],
        name=operation.name,
        description=f"{operation.description}\n\nOptions go in the query string, or as fields beside the input.",
        route_class_override=_PlainRoute,
        response_class=Response,
        responses=documented(_PROBLEMS),
        openapi_extra=described,
    )


async def while_connected(request: Request, work: Awaitable[T]) -> T:
    """Await work for as long as the client stays.

    Once the body has been read: the work is cancelled if the client leaves. Quick work isn't worth watching.
    """
    task, watchers = asyncio.current_task(), list[asyncio.Task[None]]()
    assert task is not None

    async def watch() -> None:
        await request.receive()
        task.cancel()

    timer = asyncio.get_running_loop().call_later(
        _UNWATCHED_SECONDS, lambda: watchers.append(asyncio.create_task(watch()))
    )
    try:
        return await work
    except asyncio.CancelledError:
        if watchers and watchers[0].done() and not task.uncancel():
            raise ClientDisconnect from None
        raise
    finally:
        timer.cancel()
        for watcher in watchers:
            watcher.cancel()


def _answer(operation: Operation[Any], service: Service, request: Request, parse: Callable[[], Parsed]) -> Response:
    fields, inputs = parse()
    task = operation.task(fields, inputs, request.path_params)
    if conditions := {name: request.headers[name] for name in _CONDITIONS if name in request.headers}:
        task = replace(task, conditions=conditions)
    if prefers_job(request):
        return accepted(request.app.state.jobs.submit(operation, fields, task, request.state.owner))
    return respond(operation.run(service, task))


router = APIRouter()
for _operation in (DECODE, ALIGN, SEGMENT, EVALUATE):
    add_operation(router, f"/v1/{_operation.name}", _operation)
