"""OpenAI's transcription request, and a result as its route would give it."""

import math
import re
import zlib
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, NotRequired

import orjson
from pydantic import BaseModel, ConfigDict, Field, model_validator
from typing_extensions import TypedDict

from wordlattice.core.errors import InvalidInput, Notice
from wordlattice.core.text import quoted
from wordlattice.recognizer.records import Word
from wordlattice.recognizer.result import Result
from wordlattice.recognizer.transcript_formats import TRANSCRIPTS, Transcript, cue_words
from wordlattice.service.catalog import Catalog
from wordlattice.service.operations.base import Operation, Plan, Rendered, Task
from wordlattice.service.operations.decode import recognition
from wordlattice.service.operations.options import RecognitionOptions
from wordlattice.service.service import Service

Granularity = Literal["word", "segment"]
_EVENTS = "text/event-stream"
_TEXT_TYPES = {"text": "text/plain", "srt": "text/plain", "vtt": "text/vtt"}
MEDIA_TYPES = [*dict.fromkeys(_TEXT_TYPES.values()), _EVENTS]
_LEAST_CONFIDENCE = 1e-6
_OPENAI_MODEL = re.compile(r"whisper-1|gpt-[\w.-]*transcribe[\w.-]*")
_LANGUAGE = re.compile(r"([a-z]{2})([-_].*)?")


class Form(NamedTuple):
    """What a reply is to hold."""

    format: str
    granularities: Sequence[Granularity]
    logprobs: bool
    as_events: bool
    language: str


class TranscriptionUsage(TypedDict):
    """The length of the audio, rounded up."""

    type: Literal["duration"]
    seconds: int


class TranscriptionLogprob(TypedDict):
    """A word's log confidence."""

    token: str
    bytes: list[int]
    logprob: float


class TranscriptionWord(TypedDict):
    """A word with its times."""

    word: str
    start: float
    end: float


class TranscriptionSegment(TypedDict):
    """A subtitle cue, with the fields that Whisper's segments have."""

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


def _render(result: Result, form: Form) -> Rendered:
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


class TranscriptionOptions(BaseModel):
    """The fields of OpenAI's request.

    Other fields are ignored, since clients send those of other servers and of OpenAI's other models.
    """

    model_config = ConfigDict(frozen=True)

    model: str | None = Field(None, description="A loaded model's name. OpenAI's own names mean the default model.")
    response_format: Literal["json", "text", "srt", "verbose_json", "vtt"] = Field("json", description="Of the reply.")
    timestamp_granularities: list[Granularity] = Field(
        [], fail_fast=True, description="With `verbose_json`; `segment` by default."
    )
    keywords: list[str] = Field(
        [], fail_fast=True, description="Words or phrases to favour, known to the model or not."
    )
    language: str | None = Field(None, description="An ISO 639-1 code. It picks the model of that name, if one is.")
    include: list[Literal["logprobs"]] = Field(
        [], fail_fast=True, description="With `json`: each word's log confidence."
    )
    stream: bool = Field(False, description="Reply with server-sent events.")
    prompt: str | None = Field(None, description="Has no effect; use `keywords`.")
    temperature: float = Field(0, ge=0, le=1, description="Has no effect: nothing is sampled.")

    @model_validator(mode="after")
    def _fit_the_format(self) -> "TranscriptionOptions":
        if "word" in self.timestamp_granularities and self.response_format != "verbose_json":
            raise ValueError("timestamp_granularities needs response_format=verbose_json")
        if self.include and self.response_format != "json":
            raise ValueError("include=logprobs needs response_format=json")
        return self


def _model_name(catalog: Catalog, options: TranscriptionOptions) -> str:
    """A model named like a language, as `en` is, is taken to be for that language."""
    language = _language_of(options.language)
    wanted = options.model
    if not wanted or (wanted not in catalog.recognizers and _OPENAI_MODEL.fullmatch(wanted)):
        wanted = language if language in catalog.recognizers else None
    name = str(catalog.get(wanted).model.name)
    if language and _language_of(name) not in (None, language):
        raise InvalidInput(f"language is {quoted(options.language)}, but the model is {quoted(name)}; see /v1/models")
    return name


def _language_of(name: str | None) -> str | None:
    return match[1] if (match := _LANGUAGE.fullmatch((name or "").lower())) else None


def _transcribe(service: Service, task: Task[TranscriptionOptions]) -> Plan[Rendered]:
    options, name = task.options, _model_name(service.catalog, task.options)
    own = RecognitionOptions.model_validate({"model": name, "hints": options.keywords})
    language = _language_of(name) or _language_of(options.language) or "unknown"
    granularities = options.timestamp_granularities or ["segment"]
    form = Form(options.response_format, granularities, bool(options.include), options.stream, language)
    return recognition(service, own, task.input).then(lambda result: _render(result, form))


class _Transcribing(Operation[TranscriptionOptions]):
    @property
    def input_names(self) -> str:
        return "`file`"


TRANSCRIBE = _Transcribing(
    name="transcribe",
    description="Transcribe one recording, as OpenAI's route of this name does.",
    options=TranscriptionOptions,
    inputs=("audio",),
    plan=_transcribe,
    reply=Transcription,
    media_types=MEDIA_TYPES,
)
