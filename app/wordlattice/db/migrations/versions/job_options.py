"""Jobs name their model and their worker, and those that wait become options and an input, not HTTP requests."""

import base64
import json
from contextlib import ExitStack
from functools import partial
from io import BytesIO
from pathlib import PurePosixPath
from tempfile import TemporaryFile
from typing import IO, Any
from urllib.parse import parse_qsl

import orjson
from alembic import op
from python_multipart import FormParser
from python_multipart.multipart import parse_options_header
from sqlalchemy import Column, Double, Integer, Text, text

revision, down_revision = "3", "2"

_KINDS, _PART_BYTES = ("audio", "scores", "lattice"), 8 << 20
_Part = tuple[str, Any, str]  # a name, a value or an open file, and the name of that file


def upgrade() -> None:
    """Add the columns, and rewrite each job that hasn't ended."""
    for name in ("model", "model_digest", "target", "owner", "worker"):
        op.add_column("jobs", Column(name, Text))
    op.add_column("jobs", Column("webhook_attempts", Integer))
    op.add_column("jobs", Column("webhook_due_at", Double))
    op.add_column("job_workers", Column("model_digests", Text))
    op.create_index("jobs_by_arrival", "jobs", ["created_at", "id"])
    op.create_index("jobs_in_line", "jobs", ["status", "created_at", "id"])
    op.create_index("jobs_by_target", "jobs", ["target", "status"])
    op.create_index("jobs_by_owner", "jobs", ["owner", "created_at", "id"])
    op.create_index("jobs_by_webhook", "jobs", ["webhook_due_at"])
    connection = op.get_bind()
    waiting = "SELECT id, request FROM jobs WHERE status IN ('queued', 'running')"
    for id, request in connection.execute(text(waiting)).all():
        old, job = orjson.loads(request), {"id": id}
        with TemporaryFile() as body, ExitStack() as files:
            for number in range(connection.scalar(text("SELECT count(*) FROM job_parts WHERE job = :id"), job) or 0):
                part = text("SELECT content FROM job_parts WHERE job = :id AND number = :number")
                body.write(connection.execute(part, job | {"number": number}).scalar_one())
            body.seek(0)
            parts = [(name, value, "") for name, value in parse_qsl(old["query"], keep_blank_values=True)]
            parts += _parts(old["content_type"], body, files)
            kind, content, name = next(part for part in parts if part[0] in _KINDS)
            new = {
                "version": 2,
                "options": [_option(name, value) for name, value, _ in parts if name not in _KINDS],
                "input": {"kind": kind, "name": name or "recording"},
                "conditions": {},
                "request_id": old["request_id"],
            }
            values = {
                "request": orjson.dumps(new),
                "model": next((value for name, value, _ in parts if name == "model" and value), None),
                "target": orjson.dumps(old["target"], option=orjson.OPT_SORT_KEYS).decode() if old["target"] else None,
            }
            changes = "status = 'queued', request = :request, model = :model, target = :target"
            connection.execute(text(f"UPDATE jobs SET {changes} WHERE id = :id"), job | values)
            connection.execute(text("DELETE FROM job_parts WHERE job = :id"), job)
            for number, block in enumerate(iter(partial(content.read, _PART_BYTES), b"")):
                row = job | {"number": number, "block": block}
                connection.execute(text("INSERT INTO job_parts VALUES (:id, :number, :block)"), row)


def _option(name: str, value: Any) -> dict[str, Any]:
    if hasattr(value, "read"):
        return {"name": name, "file": base64.b64encode(value.read()).decode()}
    return {"name": name, "value": value}


def _parts(content_type: str, body: IO[bytes], files: ExitStack) -> list[_Part]:
    """The body was accepted when it came, so it is well formed and holds one input."""
    kind, parameters = parse_options_header(content_type)
    parts: list[_Part] = []

    def on_field(field: Any) -> None:
        name, value = field.field_name.decode(errors="replace"), field.value or b""
        parts.append((name, BytesIO(value) if name in _KINDS else value.decode("utf-8-sig"), ""))

    def on_file(file: Any) -> None:
        files.callback(file.close)
        file.file_object.seek(0)
        stem = PurePosixPath(file.file_name.decode(errors="replace")).stem
        parts.append((file.field_name.decode(errors="replace"), file.file_object, stem))

    if kind == b"multipart/form-data":
        parser = FormParser(kind.decode(), on_field, on_file, boundary=parameters[b"boundary"])
        while block := body.read(_PART_BYTES):
            parser.write(block)
        parser.finalize()
    elif kind.endswith((b"/json", b"+json")):
        for name, value in json.load(body).items():  # which, unlike orjson, takes -Infinity as a score
            if name not in _KINDS:
                parts.append((name, value, ""))
            elif value is not None:
                parts.append((name, BytesIO((value if isinstance(value, str) else json.dumps(value)).encode()), ""))
    else:
        parts.append(("audio", body, ""))
    return parts
