"""OpenAI's transcription route, and a pointer for clients of its Realtime API."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import cast

import orjson
from fastapi import APIRouter, Request, Response, WebSocket, WebSocketDisconnect
from fastapi.responses import StreamingResponse
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect

from wordlattice.core.errors import NotFound, WordlatticeError
from wordlattice.server.responses import PREFIX, OpenAiFailure, openai_error, render_error
from wordlattice.server.routes.operations import add_operation
from wordlattice.service.operations.openai import EVENT_SINK, EVENTS, TRANSCRIBE, as_event

log = logging.getLogger(__name__)
router = APIRouter()
_NO_REALTIME = "OpenAI's Realtime API isn't served here; stream live audio to the WebSocket /v1/stream (see /docs)"
_FAILURES = {
    "400": "The file or a field is wrong.",
    "401": "The key is missing or wrong.",
    "403": "The origin may not do this.",
    "404": "There is no such model.",
    "408": "The upload stalled.",
    "413": "The body, the recording or a list is past its limit.",
    "503": "The models are still loading, or the queue is full.",
}


def _describe_as_openai(route: APIRoute) -> None:
    """Its audio is the part `file` of a form, it is never a job, and its errors have OpenAI's shape."""
    assert route.openapi_extra
    described, failure = (
        route.openapi_extra,
        OpenAiFailure.model_json_schema(ref_template="#/components/schemas/{model}"),
    )
    described["$defs"] |= failure.pop("$defs") | {"OpenAiFailure": failure}
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/OpenAiFailure"}}}
    described["parameters"].clear()
    del described["responses"]["202"]
    described["responses"] |= {status: {"description": text, "content": content} for status, text in _FAILURES.items()}
    form = described["requestBody"]["content"]["multipart/form-data"]
    form["schema"]["properties"]["file"] = form["schema"]["properties"].pop("audio")
    form["schema"]["required"] = ["file"]
    described["requestBody"]["content"] = {"multipart/form-data": form}


def _add_transcriptions(path: str) -> None:
    """Add the operation's usual route, but begin its response as soon as the work sends an event."""
    add_operation(usual := APIRouter(), path, TRANSCRIBE)
    route = usual.routes[-1]
    assert isinstance(route, APIRoute)
    _describe_as_openai(route)

    async def transcribe(request: Request) -> Response:
        loop, events = asyncio.get_running_loop(), asyncio.Queue[str | None]()
        EVENT_SINK.set(lambda event: loop.call_soon_threadsafe(events.put_nowait, event))
        work = asyncio.create_task(route.endpoint(request))
        work.add_done_callback(lambda _: events.put_nowait(None))
        try:
            first = await events.get()
        except asyncio.CancelledError:
            work.cancel()
            raise
        if first is None:
            return cast(Response, work.result())
        headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}  # or a proxy would hold the events back
        return StreamingResponse(_remaining(request, first, events, work), headers=headers, media_type=EVENTS)

    settings = {name: getattr(route, name) for name in ("name", "description", "response_class", "openapi_extra")}
    router.add_api_route(path, transcribe, methods=["POST"], **settings)


async def _remaining(
    request: Request, event: str | None, events: asyncio.Queue[str | None], work: asyncio.Task[Response]
) -> AsyncIterator[str | bytes]:
    """Yield events until the work ends, and then its reply. The status has been sent, so a failure is an event too."""
    try:
        while event is not None:
            yield event
            event = await events.get()
        yield bytes(work.result().body)
    except Exception as error:
        if not isinstance(error, WordlatticeError | ClientDisconnect):
            log.exception("a transcription failed after its first events")
        yield as_event(orjson.loads((await render_error(request, error)).body))
    finally:
        work.cancel()


_add_transcriptions(f"{PREFIX}transcriptions")


@router.websocket("/v1/realtime")
async def realtime(socket: WebSocket) -> None:
    """Tell a client of OpenAI's Realtime API where to stream. It is let in first, or it would show no reason."""
    await socket.accept("realtime" if "realtime" in socket.scope.get("subprotocols", ()) else None)
    error = {"type": "invalid_request_error", "code": "not_supported", "message": _NO_REALTIME}
    with suppress(WebSocketDisconnect):
        await socket.send_json({"type": "error", "event_id": "event_0", "error": error})
        await socket.close(1008, _NO_REALTIME)


@router.api_route("/v1/realtime{rest:path}", methods=["GET", "POST"], include_in_schema=False)
async def realtime_sessions() -> Response:
    """The same for its HTTP routes."""
    return openai_error(NotFound(_NO_REALTIME), 404, _NO_REALTIME, None)
