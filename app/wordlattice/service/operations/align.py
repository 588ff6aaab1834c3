"""Aligning: from an input and its transcript to the reply of `POST /v1/align`."""

from functools import partial
from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from wordlattice.align.aligner import Aligner
from wordlattice.align.result import AlignedWord, Alignment, Phone, Stretch
from wordlattice.core.errors import InvalidInput, Notice
from wordlattice.models.model import Ability
from wordlattice.recognizer.records import UnitRun
from wordlattice.recognizer.transcript_formats import TRANSCRIPTS, TranscriptFormat
from wordlattice.service.operations.base import TEXT_FILE, Operation, Plan, Rendered, Task
from wordlattice.service.operations.formats import ALSO, MEDIA_TYPE, render_formats
from wordlattice.service.operations.inputs import observe
from wordlattice.service.operations.options import InputOptions
from wordlattice.service.service import Service


class AlignOptions(InputOptions):
    """The options of an alignment."""

    transcript: Annotated[str, TEXT_FILE] = Field(
        description="What was said: text as people write it, SubRip, WebVTT or a TextGrid."
    )
    language: str | None = Field(
        None, max_length=35, description="The language in which digits are read, such as `de`; by default the model's."
    )
    strict: bool = Field(False, description="Leave no word out, and skip no speech.")
    include: list[Literal["phones"]] = Field(
        [], fail_fast=True, description="`phones` adds the time of each phone or letter."
    )
    format: Literal["json", TranscriptFormat] = Field("json", description="The reply's format.")
    also: list[Literal["json", TranscriptFormat]] = Field([], fail_fast=True, description=ALSO)


class AlignReply(TypedDict):
    """Every word of the transcript, in order; the speech that it lacks; and the units, run by run."""

    model: str | None
    duration: float
    sample_rate: int | None
    frames: int
    frame_shift: float
    words: list[AlignedWord]
    skipped: list[Stretch]
    path: list[UnitRun]
    warnings: list[Notice]
    phones: NotRequired[list[Phone]]


def _align(service: Service, task: Task[AlignOptions]) -> Plan[Rendered]:
    options = task.options
    if options.include and not {"json", "textgrid"} & {options.format, *options.also}:
        raise InvalidInput(f"{options.format} can't show phones; use the format json or textgrid")
    needs: list[Ability] = ["alignment", "audio" if task.input.kind == "audio" else "scores"]
    models = (recognizer.model for recognizer in service.catalog.recognizers.values())
    picks = not options.model and any(not model.lack(needs, options.language) for model in models)
    recognizer, read = observe(service, options, task.input, needs, options.language if picks else None)
    aligner, model = Aligner(recognizer), recognizer.model.name
    transcript = aligner.verbalize(options.transcript, options.language)
    plan = Plan(model, lambda: aligner.align(read(), transcript, strict=options.strict))
    name = options.key or task.input.name
    return plan.then(
        lambda result: render_formats(options, options.format, options.also, partial(_render, result, name, model))
    )


def _render(result: Alignment, name: str, model: str | None, options: AlignOptions) -> Rendered:
    if options.format != "json":
        media_type = TRANSCRIPTS[options.format].media_type
        return Rendered.text(result.write(options.format, name), media_type, result.warnings + result.differences())
    reply = AlignReply(
        model=model,
        duration=round(result.duration, 4),
        sample_rate=result.sample_rate,
        frames=len(result.frame_units),
        frame_shift=result.frame_shift,
        words=result.words,
        skipped=result.skipped,
        path=result.path(),
        warnings=list(result.warnings),
    )
    if options.include:
        reply["phones"] = result.phones()
    return Rendered.json(reply)


ALIGN = Operation(
    name="align",
    description="Find when each word of a known transcript is said.",
    options=AlignOptions,
    inputs=("audio", "scores"),
    plan=_align,
    reply=AlignReply,
    media_types=[*(writer.media_type for writer in TRANSCRIPTS.values()), MEDIA_TYPE],
)
