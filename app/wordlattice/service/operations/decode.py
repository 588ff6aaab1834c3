"""Decoding: from any input to a result, and to the reply of `POST /v1/decode`."""

import math
from collections.abc import Sequence
from dataclasses import astuple, replace
from functools import partial
from operator import itemgetter
from typing import NotRequired

from typing_extensions import TypedDict

from wordlattice.core.errors import InvalidInput, Notice
from wordlattice.core.memory import claim_memory
from wordlattice.lattice.io.json import LatticeJson, write_json
from wordlattice.models.model import Ability
from wordlattice.recognizer.adaptation import adaptation_of, resume_speaker
from wordlattice.recognizer.biasing import check_hints
from wordlattice.recognizer.channels import (
    ChannelCharacterEntry,
    ChannelEntry,
    MultichannelResult,
    merged_index,
    merged_warnings,
)
from wordlattice.recognizer.emissions import Emissions
from wordlattice.recognizer.lattice_formats import EXPORTS
from wordlattice.recognizer.lattice_input import LatticeOptions, read_lattice
from wordlattice.recognizer.recognizer import Recognizer
from wordlattice.recognizer.records import CharacterEntry, ConfusionNetwork, Cost, Hypothesis, IndexEntry, UnitRun, Word
from wordlattice.recognizer.rescoring import check_rescoring, rescore
from wordlattice.recognizer.result import Result
from wordlattice.recognizer.transcript_formats import TRANSCRIPTS, Transcript
from wordlattice.recognizer.turns import ChannelWord, Turn
from wordlattice.service.operations.base import INPUT_KINDS, Input, Operation, Plan, Rendered, Task
from wordlattice.service.operations.formats import MEDIA_TYPE, render_formats
from wordlattice.service.operations.inputs import ONE_CHANNEL_ONLY, observe_channels
from wordlattice.service.operations.options import DecodeOptions, RecognitionOptions
from wordlattice.service.service import Service
from wordlattice.service.settings import check_limits

DEFAULT_NBEST = 10
_LATTICE_BYTES_PER_BYTE = 8  # about what it takes to parse a lattice's file
MEDIA_TYPES = [*(media_type for media_type, _ in (*TRANSCRIPTS.values(), *EXPORTS.values())), MEDIA_TYPE]


class _Reply(TypedDict):
    model: str | None
    duration: float
    sample_rate: int | None
    frames: int
    frame_shift: float
    text: str
    confidence: float
    cost: Cost
    words: Sequence[Word | ChannelWord]
    warnings: list[Notice]
    hints: NotRequired[list[str]]
    hints_heard: NotRequired[list[str]]
    nbest: NotRequired[list[Hypothesis]]
    lattice: NotRequired[LatticeJson]
    index: NotRequired[Sequence[CharacterEntry | IndexEntry | ChannelCharacterEntry | ChannelEntry]]
    confusions: NotRequired[ConfusionNetwork]
    path: NotRequired[list[UnitRun]]


class ChannelReply(_Reply):
    """One channel's own result."""

    channel: int


class DecodeReply(_Reply):
    """The best path, and the parts that `include` named. With `channel=all`, the conversation and each side of it."""

    adaptation: NotRequired[str]
    turns: NotRequired[list[Turn]]
    channels: NotRequired[list[ChannelReply]]


def render_result(
    result: Result | MultichannelResult, options: DecodeOptions, recording: str, speaker: Recognizer | None = None
) -> Rendered:
    """Put a result in the format, and with the parts, that the options ask for."""
    if options.format == "json":
        reply = _reply(result, options) if isinstance(result, Result) else _joint_reply(result, options)
        return Rendered.json({**reply, "adaptation": adaptation_of(speaker)} if speaker else reply)
    if options.format in EXPORTS:
        assert isinstance(result, Result)
        media_type, export = EXPORTS[options.format]
        body, warnings = export(result, recording)
        return Rendered(body, media_type, (*result.warnings, *warnings))
    media_type, write = TRANSCRIPTS[options.format]
    words: Sequence[Word] = result.best.words if isinstance(result, Result) else result.words
    channel = options.channel if isinstance(options.channel, int) else 0
    transcript = Transcript(words, recording, result.duration, channel=channel)
    return Rendered.text(write(transcript), media_type, result.warnings)


def _joint_reply(result: MultichannelResult, options: DecodeOptions) -> DecodeReply:
    """The channels are independent, so their confidences multiply and their costs add."""
    channels = [ChannelReply(channel=number, **_reply(each, options)) for number, each in enumerate(result.channels)]
    first, costs = channels[0], zip(*(astuple(each["cost"]) for each in channels), strict=True)
    reply = DecodeReply(
        model=first["model"],
        duration=first["duration"],
        sample_rate=first["sample_rate"],
        frames=first["frames"],
        frame_shift=first["frame_shift"],
        text=result.text,
        confidence=round(math.prod(each["confidence"] for each in channels), 8),
        cost=Cost(*(round(sum(parts), 4) for parts in costs)),
        words=result.words,
        turns=result.turns,
        warnings=list(merged_warnings([each["warnings"] for each in channels])),
        channels=channels,
    )
    if "hints" in first:
        reply["hints"] = first["hints"]
        reply["hints_heard"] = list(dict.fromkeys(hint for each in channels for hint in each["hints_heard"]))
    if "index" in first:
        reply["index"] = merged_index((each["index"] for each in channels), options.index_size)
    return reply


def _reply(result: Result, options: DecodeOptions) -> _Reply:
    best = result.best
    reply = _Reply(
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
        reply["hints"], reply["hints_heard"] = list(result.hints), result.hints_heard
    if wanted := options.nbest:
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
    """Plan the decoding of any input, with its grammar, hints and rescoring. `channel=all` is refused."""
    if options.channel == "all":
        raise InvalidInput(ONE_CHANNEL_ONLY)
    return _results(service, options, given, for_index).then(itemgetter(0))


def recognition_by_channel(
    service: Service, options: RecognitionOptions, given: Input, *, for_index: bool = False
) -> Plan[Result | MultichannelResult]:
    """Plan the same, but for `channel=all` with a result for each channel, even if there is only one."""
    plan = _results(service, options, given, for_index)
    return plan.then(lambda results: MultichannelResult(tuple(results)) if options.channel == "all" else results[0])


def _results(service: Service, options: RecognitionOptions, given: Input, for_index: bool) -> Plan[list[Result]]:
    check_limits(service.settings, options)
    if options.min_fit is not None and not (options.phrases or options.grammar):
        raise InvalidInput("`min_fit` goes with `phrases` or `grammar`")
    if (name := options.rescore) and (options.phrases or options.grammar):
        raise InvalidInput("`phrases` and `grammar` use no language model, so there is none to `rescore`")
    if given.kind == "lattice":
        plan = _reading(service, options, given).then(lambda result: [result])
    else:
        plan = _search(service, options, given, for_index)
    return plan.then(lambda results: [rescore(result, name) for result in results]) if name else plan


def _search(service: Service, options: RecognitionOptions, given: Input, for_index: bool) -> Plan[list[Result]]:
    needs: list[Ability] = ["grammars"] if options.phrases or options.grammar else []
    recognizer, read = observe_channels(service, options, given, needs, options.language)
    recognizer = service.grammars.restrict(recognizer, options.phrases, options.grammar, options.min_fit)
    check_hints(options.hints)
    if options.rescore:
        check_rescoring(recognizer.model, options.rescore)

    def decode(emissions: Emissions) -> Result:
        emissions = replace(emissions, for_index=for_index, language=options.language)
        search = options.over(recognizer.search_defaults(emissions))
        return recognizer.decode(emissions, options=search, hints=options.hints)

    return Plan(recognizer.model.name, lambda: list(map(decode, read())))


def _reading(service: Service, options: RecognitionOptions, given: Input) -> Plan[Result]:
    """A lattice takes a model's settings only if the request names it."""
    model = service.catalog.choose(options.model, (), options.language).model if options.model else None
    if options.rescore:
        check_rescoring(model, options.rescore)
    limits = service.settings.limits
    reading = LatticeOptions(
        options.symbols, options.separators, options, options.frame_shift, model, limits, options.blank
    )

    def run() -> Result:
        if isinstance(lattice := given.read(), bytes):
            claim_memory(_LATTICE_BYTES_PER_BYTE * len(lattice))
        return read_lattice(lattice, reading, key=options.key)

    return Plan(options.model, run)


def _decode(service: Service, task: Task[DecodeOptions]) -> Plan[Rendered]:
    options, name = task.options, task.options.key or task.input.name
    if options.channel == "all" and (lattices := EXPORTS.keys() & {options.format, *options.also}):
        raise InvalidInput(f"{min(lattices)} holds one channel's lattice; pick a `channel`, or use include=lattice")
    if "nbest" in options.include and not options.nbest:
        options = options.model_copy(update={"nbest": min(DEFAULT_NBEST, service.settings.max_nbest)})
    speaker = _speaker(service, options, task.input)

    def render(result: Result | MultichannelResult) -> Rendered:
        one = partial(render_result, result, recording=name, speaker=speaker)
        return render_formats(options, options.format, options.also, one)

    given = replace(task.input, speaker=speaker) if speaker else task.input
    return recognition_by_channel(service, options, given).then(render)


def _speaker(service: Service, options: DecodeOptions, given: Input) -> Recognizer | None:
    """The recognizer that adapts to the speaker, if the request carries an adaptation or asks for one."""
    if options.adaptation is None and "adaptation" not in options.include:
        return None
    if given.kind != "audio" or options.channel == "all":
        raise InvalidInput("an adaptation is learnt from the audio of one speaker; send `audio`, and one `channel`")
    needs: list[Ability] = ["audio", "grammars"] if options.phrases or options.grammar else ["audio"]
    return resume_speaker(service.catalog.choose(options.model, needs, options.language), options.adaptation)


DECODE = Operation(
    name="decode",
    description="Decode one recording, score matrix or lattice.",
    options=DecodeOptions,
    inputs=INPUT_KINDS,
    plan=_decode,
    reply=DecodeReply,
    media_types=MEDIA_TYPES,
)
