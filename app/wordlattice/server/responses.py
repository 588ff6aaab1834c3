"""Results and errors as HTTP responses. Errors are RFC 9457 problem documents, or on OpenAI's routes in its shape."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Response
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.routing import Match

from wordlattice.core.errors import InvalidInput, NotFound, TooLarge, Unavailable, UnknownModel, UnsupportedAudio
from wordlattice.service.operations.base import Rendered

PREFIX = "/v1/audio/"
MEDIA_TYPE = "application/problem+json"
_STATUSES: dict[type[Exception], int] = {
    TooLarge: 413,
    UnsupportedAudio: 415,
    InvalidInput: 422,
    NotFound: 404,
    Unavailable: 503,
    ClientDisconnect: 400,
}


def respond(result: Rendered) -> Response:
    """Make the response of an operation's result, with its warnings' codes in a header."""
    headers = (
        {"Wordlattice-Warnings": ", ".join(notice.code for notice in result.warnings)} if result.warnings else None
    )
    return Response(result.body, 200, headers, result.media_type)


class OpenAiError(BaseModel):
    """An error, as OpenAI's clients read it."""

    message: str
    type: str
    param: str | None
    code: str | None


class OpenAiFailure(BaseModel):
    """The body of a failed request to one of OpenAI's routes."""

    error: OpenAiError


def speaks_openai(request: HTTPConnection) -> bool:
    """Whether the request is to one of OpenAI's routes."""
    return request.scope["path"].startswith(PREFIX)


def openai_error(error: Exception, status: int, detail: str, headers: Mapping[str, str] | None) -> Response:
    """Make an error response in OpenAI's shape.

    From the status and the words that a problem document would have. To OpenAI, all bad input is a 400.
    """
    param, code = ("model", "model_not_found") if isinstance(error, UnknownModel) else (None, None)
    kind = "server_error" if status >= 500 else "invalid_request_error"
    found = OpenAiError(message=detail, type=kind, param=param, code="invalid_api_key" if status == 401 else code)
    body = OpenAiFailure(error=found).model_dump_json()
    return Response(body, 400 if status in (415, 422) else status, headers, "application/json")


class Problem(BaseModel):
    """An RFC 9457 problem document."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="The cause, and the remedy.")


def documented(descriptions: Mapping[int | str, str]) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": text, "content": content} for status, text in descriptions.items()}


def add_handlers(app: FastAPI) -> None:
    """Have every error answered by `render_error`."""
    for kind in (*_STATUSES, HTTPException, Exception):
        app.add_exception_handler(kind, render_error)


def status_of(error: Exception) -> int:
    """The HTTP status for an error; 500 for one that is no fault of the request's."""
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


async def render_error(request: HTTPConnection, error: Exception) -> Response:
    """Make the response for an error. An unexpected one's cause stays in the log."""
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
