"""Decoding: from any input to a result, and to the reply of `POST /v1/decode`."""

from dataclasses import replace
from typing import Any

from wordlattice.recognizer.posted import LatticeOptions, read_lattice
from wordlattice.recognizer.result import Result
from wordlattice.service.inputs import observe
from wordlattice.service.operation import INPUT_KINDS, Input, Operation, Rendered, Task
from wordlattice.service.options import DecodeOptions, RecognitionOptions
from wordlattice.service.replies import MEDIA_TYPES, DecodeReply, render
from wordlattice.service.service import Service


def recognize(service: Service, options: RecognitionOptions, given: Input, *, for_index: bool = False) -> Result:
    if given.kind == "lattice":
        return _read_lattice(service, options, given.read())
    recognizer, observed = observe(service, options, given)
    observed = replace(observed, for_index=for_index)
    return recognizer.decode(observed, options=options.over(recognizer.search_defaults(observed)), hints=options.hints)


def _read_lattice(service: Service, options: RecognitionOptions, content: Any) -> Result:
    """A lattice takes a model's settings only if the request names it."""
    model = service.catalog.get(options.model).model if options.model else None
    limits = service.settings.limits
    reading = LatticeOptions(options.symbols, options.separators, options, options.frame_shift, model, limits)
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
