"""Listens at once and loads the models meanwhile, so that probes can tell starting from dead."""

import asyncio
import logging
import re
import socket
import threading
import time
from contextlib import suppress
from typing import Any

import uvicorn

from wordlattice.audio.read import limit_decoder_memory
from wordlattice.core.errors import InvalidInput, Unavailable
from wordlattice.server.app import create_app
from wordlattice.server.http_protocol import Connection
from wordlattice.server.routes.vosk import stop_streams
from wordlattice.service.logs import structure_logs
from wordlattice.service.settings import Settings
from wordlattice.service.warmup import load_service

log = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Jobs drain along with requests."""
        app: Any = self.config.app
        await asyncio.gather(self._drain(sockets), asyncio.to_thread(app.state.jobs.stop))
        app.state.service.close()

    async def _drain(self, sockets: list[socket.socket] | None) -> None:
        """Streams end first, since uvicorn would close them at once. They and the requests share one allowance."""
        for server in self.servers:
            server.close()
        began, allowed = time.monotonic(), self.config.timeout_graceful_shutdown or 0
        with suppress(TimeoutError):
            async with asyncio.timeout(allowed):
                while stop_streams() and not self.force_exit:
                    await asyncio.sleep(0.1)
        self.config.timeout_graceful_shutdown = max(allowed - int(time.monotonic() - began), 0)
        await super().shutdown(sockets)


def serve(settings: Settings) -> None:
    """Run the HTTP service.

    Returns when the server is told to stop. Raises what loading raised.
    """
    _check_exposure(settings)
    structure_logs()
    limit_decoder_memory()
    app = create_app(settings)
    listener = _listen(settings.host, settings.port)
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    address = f"http://{host}:{listener.getsockname()[1]}"
    server = _Server(
        uvicorn.Config(
            app,
            http=Connection,
            log_config=None,
            log_level="warning",
            access_log=False,
            lifespan="off",
            ws_ping_timeout=None,  # a client busy sending answers late; streams have an idle timeout of their own
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=settings.drain_seconds,
        )
    )
    failures = []

    def load() -> None:
        try:
            load_service(app.state.service)
            app.state.jobs.start()
            log.info("ready at %s", address)
        except Exception as error:
            failures.append(error)
            server.should_exit = True

    threading.Thread(target=load, name="load", daemon=True).start()
    server.run([listener])
    if failures:
        raise failures[0]


def _check_exposure(settings: Settings) -> None:
    guarded = settings.api_keys or settings.read_only_keys or settings.allow_no_key
    if not (guarded or re.fullmatch(r"localhost|::1|127(\.\d+){3}", settings.host)):
        raise InvalidInput(
            f"on {settings.host}, anyone who can reach this machine could use the service; "
            "set WORDLATTICE_API_KEYS, or WORDLATTICE_ALLOW_NO_KEY=true if something else guards it"
        )


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Unavailable(f"can't listen on {host}:{port}: {error.strerror}; choose another --host or --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
