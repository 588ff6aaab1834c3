"""A result in the format that a request asked for."""

from functools import partial
from typing import NotRequired

from typing_extensions import TypedDict

from wordlattice.core.errors import Notice
from wordlattice.lattice.formats.native import LatticeJson, write_json
from wordlattice.recognizer.exports import EXPORTS
from wordlattice.recognizer.records import CharacterEntry, ConfusionNetwork, Cost, Hypothesis, IndexEntry, UnitRun, Word
from wordlattice.recognizer.result import Result
from wordlattice.recognizer.transcripts import TRANSCRIPTS, Transcript
from wordlattice.service.operation import Rendered
from wordlattice.service.options import DecodeOptions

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


def render(result: Result, options: DecodeOptions, recording: str) -> Rendered:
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
