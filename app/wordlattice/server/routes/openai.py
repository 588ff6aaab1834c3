"""OpenAI's transcription route."""

from typing import Any

from fastapi import APIRouter
from fastapi.routing import APIRoute

from wordlattice.server.responses import PREFIX, OpenAiFailure
from wordlattice.server.routes.operations import add_operation
from wordlattice.service.operations.openai import TRANSCRIBE

router = APIRouter()
_FAILURES = {
    "400": "The file or a field is wrong.",
    "401": "The key is missing or wrong.",
    "403": "The origin may not do this.",
    "404": "There is no such model.",
    "408": "The upload stalled.",
    "413": "The body, the recording or a list is past its limit.",
    "503": "The models are still loading, or the queue is full.",
}


def _describe_as_openai(route: Any) -> None:
    """Its audio is the part `file` of a form, it is never a job, and its errors have OpenAI's shape."""
    assert isinstance(route, APIRoute) and route.openapi_extra
    described, failure = (
        route.openapi_extra,
        OpenAiFailure.model_json_schema(ref_template="#/components/schemas/{model}"),
    )
    described["$defs"] |= failure.pop("$defs") | {"OpenAiFailure": failure}
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/OpenAiFailure"}}}
    route.responses.clear()
    described["parameters"].clear()
    del described["responses"]["202"]
    described["responses"] |= {status: {"description": text, "content": content} for status, text in _FAILURES.items()}
    form = described["requestBody"]["content"]["multipart/form-data"]
    form["schema"]["properties"]["file"] = form["schema"]["properties"].pop("audio")
    form["schema"]["required"] = ["file"]
    described["requestBody"]["content"] = {"multipart/form-data": form}


add_operation(router, f"{PREFIX}transcriptions", TRANSCRIBE)
_describe_as_openai(router.routes[-1])
