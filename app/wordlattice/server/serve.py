"""Listens at once and loads the models meanwhile, so that probes can tell starting from dead."""

import asyncio
import logging
import math
import multiprocessing
import re
import socket
import threading
import time
from contextlib import suppress
from typing import Any

import uvicorn
from fastapi import FastAPI

from wordlattice.audio.container import limit_decoder_memory
from wordlattice.core.errors import InvalidInput, Unavailable
from wordlattice.server.app import create_app
from wordlattice.server.http_protocol import Connection
from wordlattice.server.processes import Assignment, Processes
from wordlattice.server.routes.vosk import stop_streams
from wordlattice.service.catalog import Catalog
from wordlattice.service.logs import structure_logs
from wordlattice.service.occupancy import CELLS_PER_PROCESS, Occupancy
from wordlattice.service.settings import Settings
from wordlattice.service.warmup import load_service

log = logging.getLogger(__name__)
_MOST_DEFAULT_WORKERS = 4


class _Server(uvicorn.Server):
    processes: Processes | None = None

    def __init__(self, app: FastAPI) -> None:
        structure_logs()
        limit_decoder_memory()
        self.state = app.state
        super().__init__(
            uvicorn.Config(
                app,
                http=Connection,
                log_config=None,
                log_level="warning",
                access_log=False,
                lifespan="off",
                ws_ping_timeout=None,  # a client busy sending answers late; streams have an idle timeout of their own
                ws_per_message_deflate=False,
                timeout_graceful_shutdown=app.state.service.settings.drain_seconds,
            )
        )

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Jobs and the further processes drain along with requests. The database is closed last."""
        draining = [self._drain(sockets), asyncio.to_thread(self.state.jobs.stop)]
        if self.processes:
            draining.append(asyncio.to_thread(self.processes.stop, lambda: self.force_exit))
        await asyncio.gather(*draining)
        self.state.service.close()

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
    most_workers, settings = _plan_workers(settings)
    cells: Any = multiprocessing.RawArray("d", most_workers * CELLS_PER_PROCESS) if most_workers > 1 else None
    app = create_app(settings, Occupancy(cells))
    listener = _listen(settings.host, settings.port)
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    address, server, failures = f"http://{host}:{listener.getsockname()[1]}", _Server(app), []

    def start_workers(catalog: Catalog) -> None:
        """By default only without audio: a network fills every core by itself, and each process holds its buffers."""
        hears = any(recognizer.model.observation for recognizer in catalog.recognizers.values())
        if most_workers > 1 and (settings.workers or not hears):
            log.info("starting %d workers in all", most_workers)
            without_jobs = settings.model_copy(update={"jobs_at_once": 0})
            server.processes = Processes(_serve_beside, without_jobs, listener.dup(), cells)
            app.state.metrics.share(server.processes.folder, 0)
            server.processes.start(most_workers - 1)

    def load() -> None:
        try:
            app.state.service.before_opening = start_workers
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


def _serve_beside(assignment: Assignment) -> None:
    """Be a further process of a server. It accepts no connection until it has loaded, and leaves jobs to the first."""
    assignment.die_with_parent()
    server = _Server(app := create_app(assignment.settings, Occupancy(assignment.cells, assignment.number)))
    load_service(app.state.service)
    app.state.metrics.share(assignment.folder, assignment.number)
    logging.getLogger("wordlattice").setLevel(logging.INFO)
    assignment.ready.send(True)
    server.run([assignment.listener])


def _plan_workers(settings: Settings) -> tuple[int, Settings]:
    """The most processes that there will be, and the settings of each.

    Threads that the operator has limited are divided. Otherwise each process may use every core, so that none idles
    when long requests happen to meet in one process.
    """
    is_limited = "threads" in settings.model_fields_set
    if not hasattr(socket, "AF_UNIX"):
        if (settings.workers or 1) > 1:
            raise InvalidInput("this system can't run several workers; leave out --workers")
        return 1, settings
    if settings.workers is None:
        return 1 if is_limited else min(settings.threads, _MOST_DEFAULT_WORKERS), settings
    each = math.ceil(settings.threads / settings.workers) if is_limited else settings.threads
    shares = {"threads": each, "max_queue": settings.max_queue + settings.threads - each}
    return settings.workers, settings.model_copy(update=shares)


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
