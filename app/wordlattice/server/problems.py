"""Errors as RFC 9457 problem documents."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Response
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.routing import Match

from wordlattice.core.errors import InvalidInput, NotFound, TooLarge, Unavailable, UnsupportedAudio
from wordlattice.server.openai import openai_error, speaks_openai

MEDIA_TYPE = "application/problem+json"
_STATUSES: dict[type[Exception], int] = {
    TooLarge: 413,
    UnsupportedAudio: 415,
    InvalidInput: 422,
    NotFound: 404,
    Unavailable: 503,
    ClientDisconnect: 400,
}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="The cause, and the remedy.")


def documented(descriptions: Mapping[int | str, str]) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": text, "content": content} for status, text in descriptions.items()}


def add_handlers(app: FastAPI) -> None:
    for kind in (*_STATUSES, HTTPException, Exception):
        app.add_exception_handler(kind, render_error)


def status_of(error: Exception) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


async def render_error(request: HTTPConnection, error: Exception) -> Response:
    status, detail, headers = 500, "the service failed; its log has the cause", None
    if isinstance(error, HTTPException):
        status, headers = error.status_code, error.headers
        detail = error.detail
        headers = {"Allow": _allowed(request)} if status == 405 else headers
        if status in (404, 405) and detail == HTTPStatus(status).phrase:
            detail = f"{request.scope.get('method')} on this path: {detail.lower()}; /openapi.json lists the routes"
    elif status_of(error) != 500:
        status, detail = status_of(error), str(error).encode(errors="replace").decode()
        headers = {"Retry-After": "1"} if status == 503 else None
    if speaks_openai(request):
        return openai_error(error, status, detail, headers)
    problem = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
    return Response(problem.model_dump_json(), status, headers, MEDIA_TYPE)


def _allowed(request: HTTPConnection) -> str:
    """Every method of the path. Starlette names only those of the first route that has it."""
    scope = {name: request.scope[name] for name in ("type", "path", "root_path", "headers")}
    return ", ".join(
        method
        for method in ("GET", "POST", "PUT", "DELETE")
        if any(route.matches(scope | {"method": method})[0] == Match.FULL for route in request.app.routes)
    )
