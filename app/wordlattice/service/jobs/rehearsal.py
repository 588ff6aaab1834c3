"""Finds what is wrong with a request's options, without doing its work."""

from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from typing import Any

from wordlattice.core.progress import watching_progress
from wordlattice.service.operations.base import Input, Operation, Task
from wordlattice.service.service import Service

_SILENCE, _SILENCE_OPTIONS = bytes(3200), {"sample_rate": 16000, "channel": None}


class _Begun(Exception):
    """The operation has found nothing to refuse."""


def rehearse(service: Service, operation: Operation[Any], task: Task[Any]) -> None:
    """Run the operation up to its first checkpoint. Silence stands in for audio, which may take a minute to read."""
    if task.input.kind == "audio":
        options = task.options.model_copy(update=_SILENCE_OPTIONS)
        task = replace(task, options=options, input=Input("audio", BytesIO(_SILENCE)))
    with suppress(_Begun), service.store.database.together(), watching_progress(_stop):
        operation.run(service, task)
        raise _Begun  # it had no checkpoint; this undoes whatever it wrote


def _stop(_: float | None) -> None:
    raise _Begun
