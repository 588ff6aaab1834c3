"""Results and errors as HTTP responses. Errors are RFC 9457 problem documents, or on OpenAI's routes in its shape."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Response
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.routing import Match

from wordlattice.core.errors import UnknownModel, WordlatticeError
from wordlattice.service.operations.base import Rendered
from wordlattice.service.problems import Problem

log = logging.getLogger(__name__)
PREFIX = "/v1/audio/"
MEDIA_TYPE = "application/problem+json"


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


def documented(descriptions: Mapping[int | str, str]) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": text, "content": content} for status, text in descriptions.items()}


def add_handlers(app: FastAPI) -> None:
    """Have every error answered by `render_error`."""
    for kind in (WordlatticeError, ClientDisconnect, HTTPException, Exception):
        app.add_exception_handler(kind, render_error)


async def render_error(request: HTTPConnection, error: Exception) -> Response:
    """Make the response for an error."""
    headers: Mapping[str, str] | None = None
    if isinstance(error, HTTPException):
        status, detail = error.status_code, error.detail
        if status in (404, 405) and detail == HTTPStatus(status).phrase:
            detail = f"{request.scope.get('method')} on this path: {detail.lower()}; /openapi.json lists the routes"
        problem = Problem.with_status(status, detail)
        headers = {"Allow": _allowed(request)} if status == 405 else error.headers
    elif isinstance(error, ClientDisconnect):
        problem = Problem.with_status(400, "the client left")
    else:
        problem = Problem.of(error)
        if problem.status == 503:
            headers = {"Retry-After": "1"}
        if problem.status == 500 and isinstance(error, WordlatticeError):  # uvicorn logs the unexpected ones
            log.error("the request failed through no fault of its own", exc_info=error)
    if speaks_openai(request):
        return openai_error(error, problem.status, problem.detail, headers)
    return Response(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)


def _allowed(request: HTTPConnection) -> str:
    """Every method of the path. Starlette names only those of the first route that has it."""
    scope = {name: request.scope[name] for name in ("type", "path", "root_path", "headers")}
    return ", ".join(
        method
        for method in ("GET", "POST", "PUT", "PATCH", "DELETE")
        if any(route.matches(scope | {"method": method})[0] == Match.FULL for route in request.app.routes)
    )
