"""The options of requests. Each model here adds to the one before."""

from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    field_validator,
)

from wordlattice.audio.resample import MAX_RATE, MIN_RATE
from wordlattice.core.limits import MAX_NBEST
from wordlattice.core.text import decode_text
from wordlattice.decoder.options import SearchOverrides
from wordlattice.grammar.parse import grammar_text
from wordlattice.lattice.word_index import MIN_POSTERIOR
from wordlattice.recognizer.lattice_formats import LatticeFormat
from wordlattice.recognizer.transcript_formats import TranscriptFormat
from wordlattice.scores.validate import ScoresKind
from wordlattice.service.operations.base import CHOICES_FILE, LINES_FILE, FromFile, OnlyFor
from wordlattice.service.operations.formats import ALSO
from wordlattice.units.symbols import Symbols, parse_symbols
from wordlattice.units.vocabulary_files import parse_unit_names

Part = Literal["nbest", "lattice", "index", "path", "confusions", "adaptation"]
Format = Literal["json", TranscriptFormat, LatticeFormat]
Channel = Annotated[
    Annotated[int, Field(ge=0)] | Literal["all"],
    WithJsonSchema({"oneOf": [{"type": "integer", "minimum": 0}, {"type": "string", "enum": ["all"]}]}),
]
AUDIO, SCORES, NOT_AUDIO = OnlyFor({"audio"}), OnlyFor({"scores"}), OnlyFor({"scores", "lattice"})
LATTICE, NOT_LATTICE = OnlyFor({"lattice"}), OnlyFor({"audio", "scores"})


class MatrixOptions(BaseModel):
    """The options of a request that takes scores."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    model: str | None = Field(None, description="A loaded model's name. Optional when there is a default.")
    scores_kind: Annotated[ScoresKind | None, SCORES] = Field(
        None, description="What the scores are. It is never guessed."
    )
    key: Annotated[str | None, NOT_AUDIO] = Field(None, description="Which entry of a Kaldi archive to read.")
    frame_shift: Annotated[float | None, NOT_AUDIO] = Field(
        None, ge=1e-4, le=10, description="Seconds per frame, if neither a model nor the input says."
    )


class InputOptions(MatrixOptions):
    """The options of a request that takes audio too, or CTC scores with no model."""

    channel: Annotated[Channel | None, AUDIO] = Field(
        None,
        description="One channel, from 0; or, to decode or index, `all` for each by itself. By default they are mixed.",
    )
    track: Annotated[int | None, AUDIO] = Field(
        None, ge=0, description="One audio track of the file, from 0. By default, the one that it marks as default."
    )
    sample_rate: Annotated[int | None, AUDIO] = Field(
        None, ge=MIN_RATE, le=MAX_RATE, description="The rate of headerless 16-bit PCM."
    )
    units: Annotated[list[str], SCORES, FromFile(parse_unit_names)] = Field(
        [], fail_fast=True, description="The score columns' names, to decode CTC scores with no model."
    )
    blank: Annotated[str | None, NOT_AUDIO] = Field(
        None, description="With `units` or a CTC lattice: the blank's name, or its number (-1 is the last)."
    )
    separators: Annotated[list[str], NOT_AUDIO] = Field(
        [], fail_fast=True, description="With `units` or a character lattice: the symbols that end a word."
    )

    @field_validator("channel", mode="wrap")
    @classmethod
    def _name_both_forms(cls, value: Any, check: ValidatorFunctionWrapHandler) -> Any:
        try:
            return check(value)
        except ValidationError:
            raise ValueError("it must be a channel's number, counted from 0, or `all`") from None


class RecognitionOptions(SearchOverrides, InputOptions):
    """The options of a request that recognises words."""

    language: str | None = Field(
        None,
        pattern=r"^[A-Za-z]{2,3}([-_][A-Za-z0-9]{1,8}){0,4}$",
        description="The language that is spoken, such as `de` or `pt-BR`. It picks a model, or checks the one named.",
    )
    hints: Annotated[list[str], NOT_LATTICE, LINES_FILE] = Field(
        [], fail_fast=True, description="Words or phrases to favour, known to the model or not."
    )
    phrases: Annotated[list[str], NOT_LATTICE, CHOICES_FILE] = Field(
        [], fail_fast=True, description="Recognise only one of these."
    )
    grammar: Annotated[str | None, NOT_LATTICE, FromFile(grammar_text)] = Field(
        None, description="Recognise only this grammar's sentences: the text of SRGS (ABNF or XML) or JSGF."
    )
    min_fit: Annotated[float | None, NOT_LATTICE] = Field(
        None, ge=0, le=1, description="With `phrases` or `grammar`: speech that fits less well is `no_match`."
    )
    rescore: str | None = Field(None, description="The name of one of the model's extra language models.")
    symbols: Annotated[Symbols | None, LATTICE, FromFile(parse_symbols), WithJsonSchema({"type": "string"})] = Field(
        None, description="The words of a Kaldi lattice's labels: lines of a symbol and its number."
    )

    @field_validator("symbols", mode="before")
    @classmethod
    def _parse_table(cls, value: Any) -> Any:
        return parse_symbols(value.encode()) if isinstance(value, str) else value


class DecodeOptions(RecognitionOptions):
    """The options of decoding, with those that shape its reply."""

    include: list[Part] = Field([], fail_fast=True, description="Further parts of the reply. Commas may separate them.")
    nbest: int | None = Field(None, ge=1, le=MAX_NBEST, description="How many word sequences to list; 10 by default.")
    format: Format = Field("json", description="The reply's format: JSON, a transcript, or the lattice.")
    also: list[Format] = Field([], fail_fast=True, description=ALSO)
    adaptation: Annotated[str | None, AUDIO, FromFile(decode_text)] = Field(
        None, description="For a Kaldi model: the `adaptation` of the reply to this speaker's last recording."
    )

    index_spans: Literal["merged", "word", "character"] = Field(
        "merged",
        description="`merged`: a word's best span absorbs those that overlap it. `word`: one per start and end. "
        "`character`: one per segmentation of its characters.",
    )
    index_size: int | None = Field(None, ge=0, le=2**31, description="Keep only so many of the best entries.")
    index_min_posterior: float = Field(MIN_POSTERIOR, ge=0, le=1, description="Drop entries below this posterior.")
    index_best_only: bool = Field(False, description="Keep one entry for each word.")

    @field_validator("include", "also", mode="before")
    @classmethod
    def _split_at_commas(cls, value: Any) -> Any:
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
            return value
        return list(dict.fromkeys(part.strip() for item in items for part in item.split(",") if part.strip()))
