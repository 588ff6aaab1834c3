"""Decoding: from any input to a result, and to the reply of `POST /v1/decode`."""

from dataclasses import replace
from typing import Any

from wordlattice.core.errors import InvalidInput
from wordlattice.core.watching import checkpoint
from wordlattice.recognizer.posted import LatticeOptions, read_lattice
from wordlattice.recognizer.rescoring import check_rescoring, rescore
from wordlattice.recognizer.result import Result
from wordlattice.service.inputs import observe
from wordlattice.service.limits import check_limits
from wordlattice.service.operation import INPUT_KINDS, Input, Operation, Rendered, Task
from wordlattice.service.options import DecodeOptions, RecognitionOptions
from wordlattice.service.replies import MEDIA_TYPES, DecodeReply, render
from wordlattice.service.service import Service


def recognize(service: Service, options: RecognitionOptions, given: Input, *, for_index: bool = False) -> Result:
    check_limits(service.settings, options)
    if options.rescore and (options.phrases or options.grammar):
        raise InvalidInput("`phrases` and `grammar` use no language model, so there is none to `rescore`")
    if given.kind == "lattice":
        result = _read_lattice(service, options, given.read())
    else:
        recognizer, observed = observe(service, options, given)
        recognizer = service.grammars.restrict(recognizer, options.phrases, options.grammar)
        if options.rescore:
            check_rescoring(recognizer.model, options.rescore)  # before the work
        observed = replace(observed, for_index=for_index)
        search = options.over(recognizer.search_defaults(observed))
        result = recognizer.decode(observed, options=search, hints=options.hints)
    return rescore(result, options.rescore) if options.rescore else result


def _read_lattice(service: Service, options: RecognitionOptions, content: Any) -> Result:
    """A lattice takes a model's settings only if the request names it."""
    model = service.catalog.get(options.model).model if options.model else None
    if options.rescore:
        check_rescoring(model, options.rescore)
    checkpoint(0)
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
