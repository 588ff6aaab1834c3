"""A result as OpenAI's transcription route would give it."""

import math
import zlib
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, NotRequired

import orjson
from typing_extensions import TypedDict

from wordlattice.core.errors import Notice
from wordlattice.recognizer.records import Word
from wordlattice.recognizer.result import Result
from wordlattice.recognizer.transcripts import TRANSCRIPTS, Transcript, cue_words
from wordlattice.service.operation import Rendered

Granularity = Literal["word", "segment"]

_EVENTS = "text/event-stream"
_TEXT_TYPES = {"text": "text/plain", "srt": "text/plain", "vtt": "text/vtt"}
MEDIA_TYPES = [*dict.fromkeys(_TEXT_TYPES.values()), _EVENTS]
_LEAST_CONFIDENCE = 1e-6


class Form(NamedTuple):
    """What a reply is to hold."""

    format: str
    granularities: Sequence[Granularity]
    logprobs: bool
    as_events: bool
    language: str


class TranscriptionUsage(TypedDict):
    type: Literal["duration"]
    seconds: int


class TranscriptionLogprob(TypedDict):
    token: str
    bytes: list[int]
    logprob: float


class TranscriptionWord(TypedDict):
    word: str
    start: float
    end: float


class TranscriptionSegment(TypedDict):
    id: int
    seek: int
    start: float
    end: float
    text: str
    tokens: list[int]
    temperature: float
    avg_logprob: float
    compression_ratio: float
    no_speech_prob: float


class Transcription(TypedDict):
    """`json` has the text and the usage, and `verbose_json` adds the rest."""

    text: str
    usage: TranscriptionUsage
    logprobs: NotRequired[list[TranscriptionLogprob]]
    task: NotRequired[Literal["transcribe"]]
    language: NotRequired[str]
    duration: NotRequired[float]
    words: NotRequired[list[TranscriptionWord]]
    segments: NotRequired[list[TranscriptionSegment]]
    warnings: NotRequired[list[Notice]]


def render(result: Result, form: Form) -> Rendered:
    transcript = Transcript(result.best.words, "recording", result.duration)
    if form.as_events:
        return Rendered.text(_events(transcript, form), _EVENTS, result.warnings)
    if form.format in _TEXT_TYPES:
        return Rendered.text(TRANSCRIPTS[form.format].write(transcript), _TEXT_TYPES[form.format], result.warnings)
    reply = Transcription(text=result.best.text, usage={"type": "duration", "seconds": math.ceil(result.duration)})
    if form.logprobs:
        reply["logprobs"] = _logprobs(transcript.words)
    if form.format == "verbose_json":
        reply["task"], reply["duration"] = "transcribe", round(result.duration, 4)
        reply["language"] = "english" if form.language == "en" else form.language
        if "word" in form.granularities:
            reply["words"] = [{"word": word.word, "start": word.start, "end": word.end} for word in transcript.words]
        if "segment" in form.granularities:
            reply["segments"] = [_segment(number, words) for number, words in enumerate(cue_words(transcript))]
    if result.warnings:
        reply["warnings"] = list(result.warnings)
    return Rendered.json(reply)


def _spaced(words: Sequence[Word]) -> str:
    return "".join(f" {word.word}" for word in words)


def _logprobs(words: Sequence[Word]) -> list[TranscriptionLogprob]:
    return [{"token": word.word, "bytes": list(word.word.encode()), "logprob": _logprob(word)} for word in words]


def _logprob(word: Word) -> float:
    return round(math.log(max(word.confidence, _LEAST_CONFIDENCE)), 6)


def _segment(number: int, words: Sequence[Word]) -> TranscriptionSegment:
    text = _spaced(words)
    return TranscriptionSegment(
        id=number,
        seek=0,
        start=words[0].start,
        end=words[-1].end,
        text=text,
        tokens=[],
        temperature=0.0,
        avg_logprob=round(sum(map(_logprob, words)) / len(words), 6),
        compression_ratio=round(len(text.encode()) / len(zlib.compress(text.encode())), 4),
        no_speech_prob=round(math.prod(1 - word.confidence for word in words), 6),
    )


def _events(transcript: Transcript, form: Form) -> str:
    def event(kind: str, words: Sequence[Word], **content: Any) -> str:
        content |= {"logprobs": _logprobs(words)} if form.logprobs else {}
        return f"data: {orjson.dumps({'type': f'transcript.text.{kind}'} | content).decode()}\n\n"

    cues = enumerate(cue_words(transcript))
    deltas = (event("delta", words, delta=_spaced(words)[number == 0 :]) for number, words in cues)
    return "".join(deltas) + event("done", transcript.words, text=_spaced(transcript.words)[1:])
