"""Listens at once and loads the models meanwhile, so that probes can tell starting from dead."""

import logging
import socket
import threading

import uvicorn

from wordlattice.core.errors import Unavailable
from wordlattice.server.app import create_app
from wordlattice.service.settings import Settings

log = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    """Returns when the server is told to stop. Raises what loading raised."""
    app = create_app(settings)
    listener = _listen(settings.host, settings.port)
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    address = f"http://{host}:{listener.getsockname()[1]}"
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, log_level="warning", access_log=False, lifespan="off"))
    failures = []

    def load() -> None:
        try:
            app.state.service.load()
            log.info("ready at %s", address)
        except Exception as error:
            failures.append(error)
            server.should_exit = True

    threading.Thread(target=load, name="load", daemon=True).start()
    server.run([listener])
    if failures:
        raise failures[0]


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Unavailable(f"can't listen on {host}:{port}: {error.strerror}; choose another --host or --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
