"""The application factory."""

from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request
from starlette.types import ASGIApp

from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import quoted
from wordlattice.server.auth import Authorizer
from wordlattice.server.metrics import Metrics
from wordlattice.server.middleware import RequestMiddleware
from wordlattice.server.openapi import gather_components
from wordlattice.server.responses import add_handlers
from wordlattice.server.routes import indexes, jobs, openai, operations, pages, status, vosk
from wordlattice.service.jobs.manager import Jobs
from wordlattice.service.occupancy import Occupancy
from wordlattice.service.service import Service
from wordlattice.service.settings import Settings


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        gather_components(document)
        return document

    def build_middleware_stack(self) -> ASGIApp:
        """The gate is outermost, so that it sees every reply."""
        return RequestMiddleware(
            super().build_middleware_stack(), Authorizer(self.state.service.settings), self.state.metrics
        )


def create_app(settings: Settings, occupancy: Occupancy | None = None) -> FastAPI:
    """Make the application, with all its routes.

    The app answers 503 until `load_service(app.state.service)` has returned.
    """
    app = _App(
        title="wordlattice",
        version=version("wordlattice"),
        summary="Decodes audio or score matrices to words, n-best lists, lattices and word indexes.",
        docs_url=None,  # FastAPI's pages load their scripts from another host
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    app.state.service = Service(settings, occupancy)
    app.state.metrics = Metrics(app.state.service)
    app.state.jobs = Jobs(app.state.service, app.state.metrics.record_job)
    app.state.metrics.count_jobs(lambda: app.state.jobs.waiting)
    app.include_router(operations.router)
    for module in (indexes, jobs, status):
        app.include_router(module.router, dependencies=[Depends(_refuse_stray_options)])
    for module in (pages, vosk, openai):
        app.include_router(module.router)
    add_handlers(app)
    return app


async def _refuse_stray_options(request: Request) -> None:
    """A route that describes options checks them itself. To any other, `?dry_run=true` must not go unheard."""
    if request.scope["query_string"] and request.scope["path"].startswith("/v1/"):
        described = request.scope["route"].openapi_extra or {}
        if not described.get("parameters") and (name := next(iter(request.query_params), None)):
            raise InvalidInput(f"unknown option {quoted(name)}; this route takes none")
