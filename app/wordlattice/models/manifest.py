"""`build.json`, which marks a folder that `wordlattice build` wrote and says how its graph was made."""

from pathlib import Path
from typing import Literal

import orjson
from pydantic import BaseModel, ConfigDict, Field

from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import blame, decode_text
from wordlattice.core.validation import check

MANIFEST_FILE, LEXICON_FILE, FORMAT = "build.json", "lexiconp.txt", 1

TopologyName = Literal["ctc", "hmm", "kaldi"]


class Manifest(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    version: int = FORMAT
    topology: TopologyName
    silence: str | None = None  # the phone that may come between words
    silence_probability: float = Field(0.5, ge=0, lt=1)
    loop_probabilities: list[float] = []  # of each unit of a monophone model
    self_loop_scale: float = Field(1, ge=0, le=1e3)
    transition_scale: float = Field(1, ge=0, le=1e3)
    files: dict[str, str] = {}  # each one's checksum, by its path in the folder


def read_manifest(folder: Path) -> Manifest | None:
    if not (path := folder / MANIFEST_FILE).is_file():
        return None
    with blame(path):
        try:
            values = orjson.loads(decode_text(path.read_bytes()))
        except orjson.JSONDecodeError as error:
            raise InvalidInput(f"it is not valid JSON: {error}") from None
        if not isinstance(values, dict) or values.get("version") != FORMAT:
            raise InvalidInput(f"this wordlattice reads built models of format version {FORMAT}; build the model again")
        return check(Manifest, values, "setting")
