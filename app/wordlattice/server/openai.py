"""Errors on OpenAI's routes, in the shape that its clients read."""

from collections.abc import Mapping

from fastapi import Response
from pydantic import BaseModel
from starlette.requests import HTTPConnection

from wordlattice.core.errors import UnknownModel

PREFIX = "/v1/audio/"


class OpenAiError(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None


class OpenAiFailure(BaseModel):
    error: OpenAiError


def speaks_openai(request: HTTPConnection) -> bool:
    """A request that a job has stored has no path."""
    return request.scope.get("path", "").startswith(PREFIX)


def openai_error(error: Exception, status: int, detail: str, headers: Mapping[str, str] | None) -> Response:
    """From the status and the words that a problem document would have. To OpenAI, all bad input is a 400."""
    param, code = ("model", "model_not_found") if isinstance(error, UnknownModel) else (None, None)
    kind = "server_error" if status >= 500 else "invalid_request_error"
    found = OpenAiError(message=detail, type=kind, param=param, code="invalid_api_key" if status == 401 else code)
    body = OpenAiFailure(error=found).model_dump_json()
    return Response(body, 400 if status in (415, 422) else status, headers, "application/json")
