"""The options of a decoding request."""

from typing import Any, Literal

from pydantic import ConfigDict, Field, field_validator

from wordlattice.acoustics.audio import MAX_RATE, MIN_RATE
from wordlattice.acoustics.scores import ScoresKind
from wordlattice.core.limits import MAX_NBEST
from wordlattice.lattice.index import MIN_POSTERIOR
from wordlattice.search.options import SearchOverrides

Part = Literal["nbest", "lattice", "index", "path"]
Format = Literal["json", "text", "srt", "vtt", "ctm"]

LISTS = frozenset({"include", "hints", "units", "separators"})
AUDIO_OPTIONS = frozenset({"channel", "sample_rate"})
SCORES_OPTIONS = frozenset({"scores_kind", "key", "frame_shift", "units", "blank", "separators"})


class DecodeOptions(SearchOverrides):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    model: str | None = Field(None, description="A loaded model's name. Optional when there is a default.")
    include: list[Part] = Field([], description="Further parts of the reply. Commas may separate them.")
    nbest: int | None = Field(None, ge=1, le=MAX_NBEST, description="How many word sequences to list; 10 by default.")
    format: Format = Field("json", description="The reply's format. All but `json` hold the best path only.")
    hints: list[str] = Field([], description="Words or phrases to favour, known to the model or not.")

    index_spans: Literal["merged", "word"] = Field(
        "merged",
        description="`merged`: a word's best span absorbs those that overlap it. `word`: one per start and end.",
    )
    index_size: int | None = Field(None, ge=0, le=2**31, description="Keep only so many of the best entries.")
    index_min_posterior: float = Field(MIN_POSTERIOR, ge=0, le=1, description="Drop entries below this posterior.")
    index_best_only: bool = Field(False, description="Keep one entry for each word.")

    channel: int | None = Field(None, ge=0, description="One channel, from 0. By default channels are mixed.")
    sample_rate: int | None = Field(None, ge=MIN_RATE, le=MAX_RATE, description="The rate of headerless 16-bit PCM.")

    scores_kind: ScoresKind | None = Field(None, description="What the scores are. It is never guessed.")
    key: str | None = Field(None, description="Which entry of a Kaldi archive to decode.")
    frame_shift: float | None = Field(None, ge=1e-4, le=10, description="Seconds per frame, if the model has none.")
    units: list[str] = Field([], description="The score columns' names, to decode CTC scores with no model.")
    blank: str | None = Field(None, description="With `units`: the blank's name, or its column (-1 is the last).")
    separators: list[str] = Field([], description="With `units`: the units that end a word.")

    @field_validator("include", mode="before")
    @classmethod
    def _split_at_commas(cls, value: Any) -> Any:
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
            return value
        return list(dict.fromkeys(part.strip() for item in items for part in item.split(",") if part.strip()))
