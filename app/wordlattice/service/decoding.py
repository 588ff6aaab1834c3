"""Decoding: from any input to a result, and to the reply of `POST /v1/decode`."""

from wordlattice.recognizer.result import Result
from wordlattice.service.inputs import observe
from wordlattice.service.operation import Input, Operation, Rendered, Task
from wordlattice.service.options import DecodeOptions, RecognitionOptions
from wordlattice.service.replies import MEDIA_TYPES, DecodeReply, render
from wordlattice.service.service import Service


def recognize(service: Service, options: RecognitionOptions, given: Input) -> Result:
    recognizer, observed = observe(service, options, given)
    return recognizer.decode(observed, options=options.over(recognizer.model.search), hints=options.hints)


def _decode(service: Service, task: Task[DecodeOptions]) -> Rendered:
    return render(recognize(service, task.options, task.input), task.options, task.options.key or task.input.name)


DECODE = Operation(
    "decode",
    "Decode one recording or one score matrix.",
    DecodeOptions,
    ("audio", "scores"),
    _decode,
    DecodeReply,
    MEDIA_TYPES,
)
