"""A model folder's settings: `model.toml`, `calibration.toml`, and the `build.json` of a built model."""

import tomllib
from pathlib import Path
from typing import Any, Literal, TypeVar

import orjson
from pydantic import Field, StrictInt, model_validator

from wordlattice.acoustic.runtime.openvino import Precision
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import decode_text, errors_name_file
from wordlattice.core.validation import SettingsTable, check
from wordlattice.decoder.options import SearchOverrides
from wordlattice.features.mel import Fbank
from wordlattice.lattice.confidence import Calibration
from wordlattice.lattice.word_times import Timing
from wordlattice.models.tuning import Tuning
from wordlattice.scores.validate import ScoresKind
from wordlattice.units.units import WordLabels

MODEL_FILE, CALIBRATION_FILE = "model.toml", "calibration.toml"
_WORD_MARKS = ("word_separator", "word_start", "word_end", "word_join")
_NOT_FOR_TRANSITIONS = {"blank", *_WORD_MARKS, "word_labels", "silence", "language_model"}
MANIFEST_FILE, LEXICON_FILE, FORMAT = "build.json", "lexiconp.txt", 1
FrontEnd = Literal["waveform", "fbank", "icefall", "wenet", "nemo"]
TopologyName = Literal["ctc", "hmm", "kaldi"]


class ObservationConfig(SettingsTable):
    """The [observation] table of `model.toml`."""

    source: str
    revision: str | None = None
    precision: Precision | None = None
    provider: str | None = None  # one of ONNX Runtime's, in place of OpenVINO
    int8: bool = False  # for a checkpoint
    # A checkpoint states the rest itself.
    features: FrontEnd | None = None  # by default what the file shows, or else the waveform
    sample_rate: int = Field(16000, ge=1000, le=192_000)
    normalize: bool = False
    output: ScoresKind | None = None
    output_name: str | None = None
    fbank: Fbank = Fbank()


class LanguageModelConfig(SettingsTable):
    """The [language_model] table of `model.toml`."""

    source: str
    unknown_word_cost: float = Field(3.0, ge=-100, allow_inf_nan=True)
    over: Literal["words", "units"] | None = None  # by default, whichever its vocabulary shows
    token_offset: int | None = Field(None, ge=0, le=1 << 19)  # it writes unit k as the character k + token_offset


class ModelConfig(SettingsTable):
    """What `model.toml` may say."""

    description: str = ""
    languages: list[str] = Field([])  # ISO 639 codes; empty if they aren't stated
    graph: str | None = None
    words: str | None = None
    units: str | None = None
    labels: Literal["columns", "names", "transitions"] | None = None
    transition_model: str | None = None
    frame_shift: float | None = Field(None, ge=1e-4, le=10)
    blank: StrictInt | str | None = None
    word_separator: StrictInt | str | list[StrictInt | str] = Field([])
    word_start: str | None = None
    word_end: str | None = None
    word_join: str | None = None
    word_labels: WordLabels | None = None
    silence: list[str] = Field([])
    scores_kind: ScoresKind | None = None
    search: SearchOverrides = SearchOverrides()
    tuning: Tuning = Tuning()
    observation: ObservationConfig | None = None
    language_model: LanguageModelConfig | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> "ModelConfig":
        if self.labels == "transitions":
            if stated := self.model_fields_set & _NOT_FOR_TRANSITIONS:
                raise ValueError(f"`{min(stated)}` doesn't apply to a Kaldi model, whose own files say that")
            return self
        if self.transition_model:
            raise ValueError('`transition_model` goes with labels = "transitions"')
        if self.graph and self.language_model:
            raise ValueError("a `graph` holds its own language model; give either it or [language_model]")
        if self.word_labels == "start" and any(getattr(self, name) for name in _WORD_MARKS):
            raise ValueError('`word_labels = "start"` is for graphs with neither `word_separator` nor `word_start`')
        if sum(map(bool, (self.word_start, self.word_end, self.word_join))) > 1:
            raise ValueError("give only one of `word_start`, `word_end` and `word_join`")
        if not self.graph and (self.words or self.labels or self.word_labels or self.silence):
            raise ValueError("`words`, `labels`, `word_labels` and `silence` describe a `graph`, and there is none")
        return self


class CalibrationConfig(SettingsTable):
    """What `calibration.toml` may say."""

    version: Literal[1] = 1
    search: SearchOverrides | None = None  # for what `model.toml` leaves open
    confidence: Calibration | None = None
    timing: Timing | None = None


Config = TypeVar("Config", bound=SettingsTable)


def read_config(path: Path, kind: type[Config], **defaults: Any) -> Config:
    """Read and check a TOML file. Raises `ModelError`, naming it."""
    with errors_name_file(path):
        try:
            return check(kind, defaults | tomllib.loads(decode_text(path.read_bytes())), "setting")
        except ValueError as error:
            raise InvalidInput(f"it is not valid TOML: {error}") from None


def write_calibration(path: Path, config: CalibrationConfig) -> None:
    """Write `calibration.toml`, replacing the old one only once it is whole."""
    partial = path.with_suffix(".partial")
    partial.write_text("# Written by `wordlattice calibrate`.\n" + toml_text(config.model_dump()), "utf-8")
    partial.replace(path)


def toml_text(settings: dict[str, Any]) -> str:
    """Write settings as TOML. Dictionaries become tables, and None is left out."""
    tables = {name: value for name, value in settings.items() if isinstance(value, dict)}
    lines = [f"{key} = {_toml(value)}" for key, value in settings.items() if key not in tables and value is not None]
    for name, table in tables.items():
        lines += ["", f"[{name}]", *(f"{key} = {_toml(value)}" for key, value in table.items() if value is not None)]
    return "\n".join(lines) + "\n"


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return str(value) if isinstance(value, float) else orjson.dumps(value).decode()


class Manifest(SettingsTable):
    """`build.json`, which marks a folder that `wordlattice build` wrote and says how its graph was made."""

    version: int = FORMAT
    topology: TopologyName
    silence: str | None = None  # the phone that may come between words
    silence_probability: float = Field(0.5, ge=0, lt=1)
    loop_probabilities: list[float] = Field([])  # of each unit of a monophone model
    self_loop_scale: float = Field(1, ge=0, le=1e3)
    transition_scale: float = Field(1, ge=0, le=1e3)
    files: dict[str, str] = Field({})  # each one's checksum, by its path in the folder


def read_manifest(folder: Path) -> Manifest | None:
    """Read a built model's manifest; None for any other folder."""
    if not (path := folder / MANIFEST_FILE).is_file():
        return None
    with errors_name_file(path):
        try:
            values = orjson.loads(decode_text(path.read_bytes()))
        except orjson.JSONDecodeError as error:
            raise InvalidInput(f"it is not valid JSON: {error}") from None
        if not isinstance(values, dict) or values.get("version") != FORMAT:
            raise InvalidInput(f"this wordlattice reads built models of format version {FORMAT}; build the model again")
        return check(Manifest, values, "setting")
