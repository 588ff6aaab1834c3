"""A request as a job keeps it: the options by name, the model that was chosen, and the input as a file.

This is format 2 of jobs. The database's migration 3 brings those of format 1, which were HTTP requests, to it.
"""

import base64
from collections.abc import Iterable
from dataclasses import replace
from io import BytesIO
from typing import IO, Any

import orjson

from wordlattice.jobs.store import Job
from wordlattice.service.logs import REQUEST_ID
from wordlattice.service.operations.align import ALIGN
from wordlattice.service.operations.base import Input, Operation, Task
from wordlattice.service.operations.decode import DECODE
from wordlattice.service.operations.evaluate import EVALUATE
from wordlattice.service.operations.index import PUT
from wordlattice.service.operations.segment import SEGMENT

FORMAT = 2
OPERATIONS: dict[str, Operation[Any]] = {each.name: each for each in (DECODE, ALIGN, SEGMENT, EVALUATE, PUT)}


def stored_request(fields: Iterable[tuple[str, Any]], task: Task[Any]) -> dict[str, Any]:
    """All of a task but its target and its input's bytes, as JSON. An option that came as a file is in base64."""
    options = [
        {"name": name, "file": base64.b64encode(value).decode()}
        if isinstance(value, bytes)
        else {"name": name, "value": value}
        for name, value in fields
    ]
    return {
        "version": FORMAT,
        "options": options,
        "input": {"kind": task.input.kind, "name": task.input.name},
        "conditions": dict(task.conditions),
        "request_id": REQUEST_ID.get(),
    }


def stored_input(given: Input) -> IO[bytes]:
    """The input as a file. A value from a JSON body reads the same from its text."""
    if hasattr(given.content, "read"):
        return given.content
    return BytesIO(content if isinstance(content := given.read(), bytes) else orjson.dumps(content))


def restored_task(job: Job, request: dict[str, Any], content: IO[bytes]) -> Task[Any]:
    """The task that was stored, given its request and the bytes of its input."""
    fields = [
        (option["name"], base64.b64decode(option["file"]) if "file" in option else option["value"])
        for option in request["options"]
    ]
    given = Input(request["input"]["kind"], content, request["input"]["name"])
    task = OPERATIONS[job.operation].task([*fields, ("model", job.model)], [given], job.target)
    return replace(task, asked_at=job.created_at, conditions=request["conditions"])
