"""What every request passes through: it gets an id, is checked for access, and is logged and counted."""

import logging
import re
import secrets
import time

from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wordlattice.core.progress import STOPWATCH, Stopwatch
from wordlattice.server.auth import Authorizer
from wordlattice.server.metrics import Metrics
from wordlattice.server.responses import render_error
from wordlattice.service.logs import REQUEST_ID

log = logging.getLogger(__name__)
_FIT_ID = re.compile(rb"[\w.:-]{1,100}")
_UNLOGGED = ("health", "readiness", "metrics")
_OPENING_STATUS = {"websocket.accept": 101, "websocket.close": 403}
_EXPOSED = ("Location", "Preference-Applied", "Retry-After", "Wordlattice-Warnings", "X-Request-Id")


class RequestMiddleware:
    """Gives each request an id, checks its access, and logs and counts it."""

    def __init__(self, app: ASGIApp, guard: Authorizer, metrics: Metrics) -> None:
        self._app, self._guard, self._metrics = app, guard, metrics
        self._with_cors = CORSMiddleware(
            self._guarded,
            allow_origin_regex=".*",  # it is given only the requests of listed origins
            allow_methods=["*"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=_EXPOSED,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        began, headers, stopwatch, status = time.perf_counter(), dict(scope["headers"]), Stopwatch(), 0
        request_id = (
            given if _FIT_ID.fullmatch(given := headers.get(b"x-request-id", b"")) else secrets.token_hex(8).encode()
        )
        REQUEST_ID.set(request_id.decode())
        STOPWATCH.set(stopwatch)

        async def send_marked(message: Message) -> None:
            nonlocal status
            if not status:
                status = message.get("status") or _OPENING_STATUS[message["type"]]
                marks = ((b"x-request-id", request_id), (b"x-content-type-options", b"nosniff"))
                message = {**message, "headers": [*message.get("headers", ()), *marks]}
            await send(message)

        try:
            await (self._with_cors if self._guard.lists_origin(headers) else self._guarded)(scope, receive, send_marked)
        finally:
            self._record(scope, status or 500, time.perf_counter() - began, stopwatch)

    async def _guarded(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            scope.setdefault("state", {})["owner"] = self._guard.check(scope, dict(scope["headers"]))
        except HTTPException as refusal:
            if scope["type"] == "websocket":  # a browser shows its script no reply to a handshake, so log it too
                log.warning("a stream was refused: %s", refusal.detail)
                refusal = HTTPException(403, refusal.detail)
            await (await render_error(HTTPConnection(scope), refusal))(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _record(self, scope: Scope, status: int, seconds: float, stopwatch: Stopwatch) -> None:
        """By the route's name, since a path and its query hold users' words."""
        route = getattr(scope.get("route"), "name", "none")
        self._metrics.record(route, status, seconds, stopwatch)
        if route not in _UNLOGGED:
            fields = {"route": route, "status": status, "seconds": round(seconds, 4)}
            fields |= {"audio_seconds": round(stopwatch.audio_seconds, 2)} if stopwatch.audio_seconds else {}
            log.info("request", extra={"fields": fields})
