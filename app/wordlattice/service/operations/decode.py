"""Decoding: from any input to a result, and to the reply of `POST /v1/decode`."""

from dataclasses import replace
from functools import partial
from typing import NotRequired

from typing_extensions import TypedDict

from wordlattice.core.errors import InvalidInput, Notice
from wordlattice.lattice.io.json import LatticeJson, write_json
from wordlattice.recognizer.biasing import check_hints
from wordlattice.recognizer.lattice_formats import EXPORTS
from wordlattice.recognizer.lattice_input import LatticeOptions, read_lattice
from wordlattice.recognizer.records import CharacterEntry, ConfusionNetwork, Cost, Hypothesis, IndexEntry, UnitRun, Word
from wordlattice.recognizer.rescoring import check_rescoring, rescore
from wordlattice.recognizer.result import Result
from wordlattice.recognizer.transcript_formats import TRANSCRIPTS, Transcript
from wordlattice.service.operations.base import INPUT_KINDS, Input, Operation, Plan, Rendered, Task
from wordlattice.service.operations.inputs import observe
from wordlattice.service.operations.options import DecodeOptions, RecognitionOptions
from wordlattice.service.service import Service
from wordlattice.service.settings import check_limits

DEFAULT_NBEST = 10
MEDIA_TYPES = [media_type for media_type, _ in (*TRANSCRIPTS.values(), *EXPORTS.values())]


class DecodeReply(TypedDict):
    """The best path, and the parts that `include` named."""

    model: str | None
    duration: float
    sample_rate: int | None
    frames: int
    frame_shift: float
    text: str
    confidence: float
    cost: Cost
    words: list[Word]
    warnings: list[Notice]
    hints: NotRequired[list[str]]
    nbest: NotRequired[list[Hypothesis]]
    lattice: NotRequired[LatticeJson]
    index: NotRequired[list[CharacterEntry] | list[IndexEntry]]
    confusions: NotRequired[ConfusionNetwork]
    path: NotRequired[list[UnitRun]]


def render_result(result: Result, options: DecodeOptions, recording: str) -> Rendered:
    """Put a result in the format, and with the parts, that the options ask for."""
    if options.format == "json":
        return Rendered.json(_reply(result, options))
    if options.format in EXPORTS:
        media_type, export = EXPORTS[options.format]
        body, warnings = export(result, recording)
        return Rendered(body, media_type, (*result.warnings, *warnings))
    media_type, write = TRANSCRIPTS[options.format]
    return Rendered.text(write(Transcript(result.best.words, recording, result.duration)), media_type, result.warnings)


def _reply(result: Result, options: DecodeOptions) -> DecodeReply:
    best = result.best
    reply = DecodeReply(
        model=result.model.name if result.model else None,
        duration=round(result.duration, 4),
        sample_rate=result.sample_rate,
        frames=result.frames,
        frame_shift=result.frame_shift,
        text=best.text,
        confidence=best.confidence,
        cost=best.cost,
        words=best.words,
        warnings=list(result.warnings),
    )
    if options.hints:
        reply["hints"] = list(result.hints)
    if options.nbest or "nbest" in options.include:
        wanted = options.nbest or DEFAULT_NBEST
        reply["nbest"] = result.nbest(wanted)
        if len(reply["nbest"]) < wanted:
            message = f"{len(reply['nbest'])} of the {wanted} word sequences asked for were found within lattice_beam"
            reply["warnings"].append(Notice("short_nbest", message))
    if "lattice" in options.include:
        reply["lattice"] = write_json(result.lattice, result.frame_shift)
    if "index" in options.include:
        index = partial(result.index, merged=options.index_spans == "merged")
        reply["index"] = (result.character_index if options.index_spans == "character" else index)(
            min_posterior=options.index_min_posterior, best_only=options.index_best_only, size=options.index_size
        )
    if "confusions" in options.include:
        reply["confusions"] = result.confusions(min_posterior=options.index_min_posterior)
    if "path" in options.include:
        reply["path"] = result.path()
    return reply


def recognition(
    service: Service, options: RecognitionOptions, given: Input, *, for_index: bool = False
) -> Plan[Result]:
    """Plan the decoding of any input, with its grammar, hints and rescoring."""
    check_limits(service.settings, options)
    if options.rescore and (options.phrases or options.grammar):
        raise InvalidInput("`phrases` and `grammar` use no language model, so there is none to `rescore`")
    plan = _reading(service, options, given) if given.kind == "lattice" else _search(service, options, given, for_index)
    return plan.then(partial(rescore, name=options.rescore)) if options.rescore else plan


def _search(service: Service, options: RecognitionOptions, given: Input, for_index: bool) -> Plan[Result]:
    recognizer, read = observe(service, options, given)
    recognizer = service.grammars.restrict(recognizer, options.phrases, options.grammar)
    check_hints(options.hints)
    if options.rescore:
        check_rescoring(recognizer.model, options.rescore)

    def run() -> Result:
        emissions = replace(read(), for_index=for_index)
        search = options.over(recognizer.search_defaults(emissions))
        return recognizer.decode(emissions, options=search, hints=options.hints)

    return Plan(recognizer.model.name, run)


def _reading(service: Service, options: RecognitionOptions, given: Input) -> Plan[Result]:
    """A lattice takes a model's settings only if the request names it."""
    model = service.catalog.get(options.model).model if options.model else None
    if options.rescore:
        check_rescoring(model, options.rescore)
    limits = service.settings.limits
    reading = LatticeOptions(options.symbols, options.separators, options, options.frame_shift, model, limits)
    return Plan(options.model, lambda: read_lattice(given.read(), reading, key=options.key))


def _decode(service: Service, task: Task[DecodeOptions]) -> Plan[Rendered]:
    options, name = task.options, task.options.key or task.input.name
    return recognition(service, options, task.input).then(lambda result: render_result(result, options, name))


DECODE = Operation(
    name="decode",
    description="Decode one recording, score matrix or lattice.",
    options=DecodeOptions,
    inputs=INPUT_KINDS,
    plan=_decode,
    reply=DecodeReply,
    media_types=MEDIA_TYPES,
)
