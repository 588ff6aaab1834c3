"""The OpenAPI description of the routes that read their bodies and write their replies without FastAPI's help."""

from typing import Any

from pydantic import BaseModel, TypeAdapter

from wordlattice.server.auth import PUBLIC
from wordlattice.server.examples import SAMPLE, STREAM, code_samples, curl_example
from wordlattice.server.responses import documented
from wordlattice.service.operations.base import Operation
from wordlattice.service.problems import Problem
from wordlattice.service.stream_config import StreamOptions

_REFERENCE = "#/components/schemas/{model}"
_REFUSALS: dict[int | str, str] = {
    "401": "The key is missing or wrong.",
    "403": "The key, or the origin, may not do this.",
}
_FILE = {"type": "string", "contentMediaType": "application/octet-stream"}
_FILES: dict[str, Any] = {
    "audio": _FILE | {"description": "WAV, FLAC, MP3, Ogg, WebM, M4A, or 16-bit PCM with `sample_rate`."},
    "scores": _FILE | {"description": "Frames x units: .npy, a Kaldi matrix, CSV or TSV, or JSON lists."},
    "lattice": _FILE | {"description": "Our JSON, a Kaldi lattice (text or binary) or HTK SLF; gzipped or not."},
}
_VALUES: dict[str, Any] = {
    "scores": {
        "type": "array",
        "items": {"type": "array", "items": {"type": "number"}},
        "description": "Frames x units.",
    },
    "lattice": {"$ref": _REFERENCE.format(model="LatticeJson")},
}
_SENT = {
    '{"config": {...}}': ("text", "Sets keys, before any audio. It has no reply."),
    "audio": ("binary", "Mono samples, cut anywhere. Each message has one reply, partial or final."),
    '{"keepalive": 1}': ("text", "Keeps a stream open while there is no audio. It has no reply."),
    '{"reset": 1}': ("text", "Ends the utterance with a final result. The stream goes on."),
    '{"eof": 1}': ("text", "Ends the stream with a final result."),
}
_REPLIES = {
    "partial": ("string", "The words of the unfinished utterance. Any may still change."),
    "text": ("string", "In a final result: the utterance's words."),
    "result": ("list", "In a final result: each `word`, with its `start`, `end` and `conf`."),
    "alternatives": ("list", "With `max_alternatives`, in place of those two: each has them, and a `confidence`."),
    "warnings": ("list", "In a final result that is less than was asked for."),
}
_CLOSE_CODES = {
    "1000": "After `eof`. Any other close has its reason in the close frame.",
    "1003": "The audio is in an encoding that a stream doesn't take.",
    "1008": "A message, a config key or the model is wrong, or the client was idle.",
    "1009": "A message or a list is past its limit.",
    "1012": "The server is stopping.",
    "1013": "There are too many streams, or the models are still loading.",
}


def gather_components(document: dict[str, Any]) -> None:
    """Move the schemas that `describe` left in the operations to the document's components.

    Also adds what FastAPI knows nothing of: access, examples and the stream.
    """
    document["info"] |= {"description": "The examples use this recording:", **code_samples(SAMPLE)}
    document["x-websockets"] = {"/v1/stream": {"ws": _describe_stream()}}
    schemas = document["components"]["schemas"]
    schemas["Problem"] = Problem.model_json_schema()
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            operation |= code_samples(curl_example(method.upper(), path))
            schemas.update(operation.pop("$defs", {}))
            operation["responses"].setdefault("400", {"description": "It isn't HTTP, or its URL is over 64 KiB."})
            if not PUBLIC.fullmatch(path):
                operation["security"] = [{"key": []}, {}]  # a service may have no keys
                operation["responses"] = documented(_REFUSALS) | operation["responses"]


def describe(operation: Operation[Any], path_parameters: list[str]) -> dict[str, Any]:
    """Describe an operation's parameters, bodies and replies in OpenAPI."""
    options = _properties(operation.options)
    files, values = ({name: forms[name] for name in operation.inputs if name in forms} for forms in (_FILES, _VALUES))
    required = [name for name, field in operation.options.model_fields.items() if field.is_required()]
    bodies = {"multipart/form-data": _body(files, options, required)}
    if values:
        bodies["application/json"] = _body(values, options, required)
    if "audio" in files:
        bodies["application/octet-stream"] = files["audio"]
    reply = TypeAdapter(operation.reply).json_schema(ref_template=_REFERENCE, mode="serialization")
    replies: dict[str, Any] = {"application/json": {"$ref": _REFERENCE.format(model=operation.reply.__name__)}}
    replies |= {media_type: {"type": "string"} for media_type in operation.media_types}
    warnings = {"description": "The codes of the warnings, if there are any.", "schema": {"type": "string"}}
    return {
        "$defs": reply.pop("$defs", {}) | {operation.reply.__name__: reply},
        "parameters": [
            *({"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in path_parameters),
            *query_parameters(operation.options, in_query_only=False),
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


def _body(inputs: dict[Any, Any], options: dict[str, Any], required: list[str]) -> dict[str, Any]:
    """A body has one of the inputs."""
    schema = {"type": "object", "properties": inputs | options}
    if len(inputs) == 1:
        return schema | {"required": [*inputs, *required]}
    return schema | {"required": required, "anyOf": [{"required": [name]} for name in inputs]}


def _describe_stream() -> dict[str, Any]:
    """OpenAPI has no WebSockets, so this is laid out like an operation, with `messages` and close codes."""

    def table(rows: dict[str, tuple[str, str]]) -> dict[str, Any]:
        return {"properties": {name: {"type": kind, "description": text} for name, (kind, text) in rows.items()}}

    return {
        "operationId": "stream",
        "description": "Recognise audio while it arrives, in the protocol of vosk-server. `/` takes it too.\n\n"
        "An API key goes in `Authorization`, or from a browser in the query as `api_key`. "
        "Config keys that aren't lists may be in the query too.",
        **code_samples(STREAM, "Python"),
        "messages": {
            "The client sends": table(_SENT),
            "Config keys": {"properties": _properties(StreamOptions)},
            "The service replies": table(_REPLIES),
        },
        "responses": {code: {"description": text} for code, text in _CLOSE_CODES.items()},
    }


def query_parameters(options: type[BaseModel], *, in_query_only: bool = True) -> list[dict[str, Any]]:
    """Describe the fields of an options model as query parameters."""
    parameters = []
    for name, schema in _properties(options).items():
        form = (
            {"content": {"application/json": {"schema": schema}}}
            if schema.get("type") == "object"
            else {"schema": schema}
        )
        required = {"required": True} if options.model_fields[name].is_required() and in_query_only else {}
        parameters.append({"name": name, "in": "query", "description": schema["description"], **required, **form})
    return parameters


def _properties(options: type[BaseModel]) -> dict[str, Any]:
    return {name: _not_null(schema) for name, schema in options.model_json_schema()["properties"].items()}


def _not_null(schema: dict[str, Any]) -> dict[str, Any]:
    """An option that may be left out, as a query string has it."""
    if "anyOf" not in schema:
        return schema
    return schema["anyOf"][0] | {"title": schema["title"], "description": schema["description"]}
