"""OpenAI's transcription request, and a result as its route would give it."""

import math
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from itertools import chain
from typing import Any, Literal, NamedTuple, NotRequired

import orjson
from pydantic import BaseModel, ConfigDict, Field, model_validator
from typing_extensions import TypedDict

from wordlattice.core.errors import InvalidInput, Notice
from wordlattice.decoder.transducer.decoder import TransducerDecoder
from wordlattice.decoder.transducer.scripts import SCRIPTS
from wordlattice.models.model import Model, primary_language
from wordlattice.recognizer.emissions import Emissions
from wordlattice.recognizer.recognizer import Recognizer
from wordlattice.recognizer.records import Word
from wordlattice.recognizer.result import Result
from wordlattice.recognizer.transcript_formats import TRANSCRIPTS, Transcript, cue_words
from wordlattice.service.catalog import Catalog
from wordlattice.service.operations.base import Operation, Plan, Rendered, Task
from wordlattice.service.operations.decode import recognition
from wordlattice.service.operations.inputs import observe
from wordlattice.service.operations.options import RecognitionOptions
from wordlattice.service.service import Service
from wordlattice.text.scripts import join_words, separator

Granularity = Literal["word", "segment"]
EVENTS = "text/event-stream"
_TEXT_TYPES = {"text": "text/plain", "srt": "text/plain", "vtt": "text/vtt"}
MEDIA_TYPES = [*dict.fromkeys(_TEXT_TYPES.values()), EVENTS]
_LEAST_CONFIDENCE = 1e-6
_OPENAI_MODEL = re.compile(r"whisper-1|gpt-[\w.-]*transcribe[\w.-]*")
EVENT_SINK: ContextVar[Callable[[str], object] | None] = ContextVar("event_sink", default=None)
"""Where a request with `stream` sends the events that are ready before its reply is."""


class Form(NamedTuple):
    """What a reply is to hold."""

    format: str
    granularities: Sequence[Granularity]
    logprobs: bool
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


def _text(words: Sequence[Word]) -> str:
    return join_words(word.word for word in words)


def _logprobs(words: Sequence[Word]) -> list[TranscriptionLogprob]:
    return [{"token": word.word, "bytes": list(word.word.encode()), "logprob": _logprob(word)} for word in words]


def _logprob(word: Word) -> float:
    return round(math.log(max(word.confidence, _LEAST_CONFIDENCE)), 6)


def _segment(number: int, words: Sequence[Word]) -> TranscriptionSegment:
    text = _text(words)
    text = separator(text, text) + text  # clients join segments with nothing between them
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


def _events(results: Iterable[Result], form: Form, send: Callable[[str], object] | None = None) -> Rendered:
    """The consecutive results as server-sent events. Any `send` gets each one's at once, and the reply has the rest."""

    def event(kind: str, words: Sequence[Word], **content: Any) -> str:
        content |= {"logprobs": _logprobs(words)} if form.logprobs else {}
        return as_event({"type": f"transcript.text.{kind}"} | content)

    words: list[Word] = []
    unsent: list[str] = []
    warnings: dict[Notice, None] = {}
    for result in results:
        warnings |= dict.fromkeys(result.warnings)
        for cue in cue_words(Transcript(result.best.words, "recording", result.duration)):
            gap = separator(words[-1].word, cue[0].word) if words else ""
            (send or unsent.append)(event("delta", cue, delta=gap + _text(cue)))
            words += cue
    done = event("done", words, text=_text(words), **({"warnings": list(warnings)} if warnings else {}))
    return Rendered.text("".join(unsent) + done, EVENTS, list(warnings))


def as_event(content: Mapping[str, Any]) -> str:
    """Write one server-sent event."""
    return f"data: {orjson.dumps(content).decode()}\n\n"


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
    language: str | None = Field(None, description="An ISO 639-1 code. It picks or checks the model, and the script.")
    languages: list[str] = Field(
        [], max_length=200, fail_fast=True, description="The codes of those that may be spoken."
    )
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
        if self.language and self.languages:
            raise ValueError("send either `language` or `languages`")
        return self


def own_model_name(catalog: Catalog, name: str | None) -> str | None:
    """The name of the loaded model that a client means. None stands for the default, as OpenAI's own names do."""
    return None if not name or (name not in catalog.recognizers and _OPENAI_MODEL.fullmatch(name)) else name


def _choose(catalog: Catalog, options: TranscriptionOptions) -> tuple[Model, list[str]]:
    """The model that knows the most of the languages that may be spoken, and which of those it knows."""
    name = own_model_name(catalog, options.model)
    wanted = list(dict.fromkeys(map(primary_language, [options.language] if options.language else options.languages)))
    found, refusal = [], None
    for language in list[str | None](wanted) or [None]:
        try:
            model = catalog.choose(name, ["audio"], language).model
            found.append((model, [code for code in wanted if not model.lack((), code)]))
        except InvalidInput as error:
            refusal = refusal or error
    if refusal and not found:
        raise refusal
    return max(found, key=lambda pair: len(pair[1]))


def _transcribe(service: Service, task: Task[TranscriptionOptions]) -> Plan[Rendered]:
    options, (model, languages) = task.options, _choose(service.catalog, task.options)
    in_one_script = len({SCRIPTS.get(code) for code in languages}) == 1
    language = languages[0] if in_one_script else None
    own = RecognitionOptions.model_validate({"model": model.name, "hints": options.keywords, "language": language})
    spoken = languages or model.languages
    granularities = options.timestamp_granularities or ["segment"]
    form = Form(
        options.response_format, granularities, bool(options.include), spoken[0] if len(spoken) == 1 else "unknown"
    )
    plan = recognition(service, own, task.input)
    if not options.stream:
        return plan.then(lambda result: _render(result, form))
    if not isinstance(model.decoder, TransducerDecoder):
        return plan.then(lambda result: _events([result], form))
    recognizer, read = observe(service, own, task.input, language=language)
    return Plan(plan.model, lambda: _events(_by_window(recognizer, read(), own), form, EVENT_SINK.get()))


def _by_window(recognizer: Recognizer, emissions: Emissions, options: RecognitionOptions) -> Iterator[Result]:
    """Yield the result of each window of a transducer, and then an empty one with the recording's warnings."""
    for window in chain(emissions.read(), [None]):
        if window is None:
            part = replace(emissions, blocks=[], counted=True)
        else:
            part = Emissions([window], emissions.frame_shift, len(window) * emissions.frame_shift, counted=True)
        yield recognizer.decode(replace(part, language=options.language), hints=options.hints)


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
