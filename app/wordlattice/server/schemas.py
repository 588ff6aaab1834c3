"""The OpenAPI description of the decoding route, which reads its body and writes its reply without FastAPI's help."""

from typing import Any

from pydantic import TypeAdapter

from wordlattice.server.problems import Problem
from wordlattice.service.options import DecodeOptions
from wordlattice.service.replies import TRANSCRIPTS, DecodeReply

_REFERENCE = "#/components/schemas/{model}"
_FILE = {"type": "string", "contentMediaType": "application/octet-stream"}


def components() -> dict[str, Any]:
    reply = TypeAdapter(DecodeReply).json_schema(ref_template=_REFERENCE, mode="serialization")
    return {**reply.pop("$defs"), "DecodeReply": reply, "Problem": Problem.model_json_schema()}


def decode_operation() -> dict[str, Any]:
    options = {name: _not_null(schema) for name, schema in DecodeOptions.model_json_schema()["properties"].items()}
    matrix = {
        "type": "array",
        "items": {"type": "array", "items": {"type": "number"}},
        "description": "Frames x units.",
    }
    files = {
        "audio": _FILE | {"description": "WAV, FLAC, MP3, Ogg, WebM, M4A, or 16-bit PCM with `sample_rate`."},
        "scores": _FILE | {"description": "Frames x units: .npy, a Kaldi matrix, CSV or TSV, or JSON lists."},
    }
    bodies = {
        "multipart/form-data": {"type": "object", "properties": files | options},
        "application/json": {"type": "object", "properties": {"scores": matrix} | options, "required": ["scores"]},
        "application/octet-stream": files["audio"],
    }
    replies: dict[str, Any] = {"application/json": {"$ref": _REFERENCE.format(model="DecodeReply")}}
    replies |= {media_type: {"type": "string"} for media_type, _ in TRANSCRIPTS.values()}
    warnings = {"description": "The codes of the warnings, if there are any.", "schema": {"type": "string"}}
    return {
        "parameters": [
            {"name": name, "in": "query", "description": schema["description"], "schema": schema}
            for name, schema in options.items()
        ],
        "requestBody": {"required": True, "content": {kind: {"schema": schema} for kind, schema in bodies.items()}},
        "responses": {
            "200": {
                "description": "The result, in the format that was asked for.",
                "headers": {"Wordlattice-Warnings": warnings},
                "content": {kind: {"schema": schema} for kind, schema in replies.items()},
            }
        },
    }


def _not_null(schema: dict[str, Any]) -> dict[str, Any]:
    """An option that may be left out, as a query string has it."""
    if "anyOf" not in schema:
        return schema
    return schema["anyOf"][0] | {"title": schema["title"], "description": schema["description"]}
