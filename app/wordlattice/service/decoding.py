"""Decoding: from any input to a result, and to the reply of `POST /v1/decode`."""

from typing import Any

from wordlattice.lattice.formats.draft import Draft
from wordlattice.recognizer.posted import LatticeOptions, draft_result, read_lattice
from wordlattice.recognizer.result import Result
from wordlattice.service.inputs import observe
from wordlattice.service.operation import INPUT_KINDS, Input, Operation, Rendered, Task
from wordlattice.service.options import DecodeOptions, RecognitionOptions
from wordlattice.service.replies import MEDIA_TYPES, DecodeReply, render
from wordlattice.service.service import Service


def recognize(service: Service, options: RecognitionOptions, given: Input) -> Result:
    if given.kind == "lattice":
        return _read_lattice(service, options, given.read())
    recognizer, observed = observe(service, options, given)
    return recognizer.decode(observed, options=options.over(recognizer.model.search), hints=options.hints)


def _read_lattice(service: Service, options: RecognitionOptions, content: Any) -> Result:
    """A lattice takes a model's settings only if the request names it."""
    model = service.catalog.get(options.model).model if options.model else None
    limits = service.settings.limits
    reading = LatticeOptions(options.symbols, options.separators, options, options.frame_shift, model, limits)
    if isinstance(content, Draft):
        return draft_result(content, reading)
    return read_lattice(content, reading, key=options.key)


def _decode(service: Service, task: Task[DecodeOptions]) -> Rendered:
    return render(recognize(service, task.options, task.input), task.options, task.options.key or task.input.name)


DECODE = Operation(
    "decode",
    "Decode one recording, score matrix or lattice.",
    DecodeOptions,
    INPUT_KINDS,
    _decode,
    DecodeReply,
    MEDIA_TYPES,
)
