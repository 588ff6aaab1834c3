"""What a model is built from."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, model_validator

from wordlattice.core.errors import InvalidInput
from wordlattice.lm.smoothing import Smoothing
from wordlattice.lm.training import MAX_ORDER
from wordlattice.models.config import TopologyName


class Recipe(BaseModel):
    """What to build a model from.

    Each field is a flag of `wordlattice build`.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    text: list[Path] = Field([], description="Text to train an n-gram model on; may be repeated.")
    lm: Path | None = Field(None, description="An n-gram model: ARPA, gzipped or not, or Sphinx's.")
    grammar: Path | None = Field(None, description="SRGS, JSGF or an OpenFst acceptor.")
    words: Path | None = Field(None, description="The symbol table of an OpenFst acceptor.")
    ids: bool = Field(False, description="Each line of the text begins with an id, as in Kaldi's text files.")
    order: int = Field(3, ge=1, le=MAX_ORDER, description="Of the n-gram model; 3 by default.")
    smoothing: Smoothing = Field("kneser-ney", description="Of the n-gram model; kneser-ney by default.")
    base_weight: float = Field(0, ge=0, lt=1, description="Mix in this share of the base's own n-gram model.")

    base: str | None = Field(
        None, description="The model or Kaldi folder whose acoustic model to use; en unless units are given."
    )
    topology: TopologyName | None = Field(None, description="By default the base's; with units, ctc if one is a blank.")
    units: Path | None = Field(None, description="The score columns' names, for a model that takes scores.")
    blank: str | None = Field(None, description="With --units: the CTC blank's name, or its column (-1 is the last).")
    word_separator: list[str] = Field([], description="With --units: a unit that ends a word, if it has no usual name.")
    frame_shift: float | None = Field(None, ge=1e-4, le=10, description="Seconds per frame, if there is no base.")

    lexicon: list[Path] = Field([], description="Pronunciations; may be repeated. By default the base's, or spellings.")
    g2p: Path | None = Field(None, description="A Phonetisaurus model, for the words that the lexicon lacks.")
    silence: str | None = Field(None, description="The phone that may come between words; sil by default.")
    silence_probability: float | None = Field(None, ge=0, lt=1, description="Its chance; 0.5 by default, 0 for never.")

    static: bool = Field(False, description="ctc: compile a graph, though the n-gram model could run on the fly.")
    unknown_word_cost: float | None = Field(
        None, ge=-100, allow_inf_nan=True, description="On the fly: the cost of any other word; inf allows none."
    )
    states: int | None = Field(None, ge=1, le=100, description="hmm: give each phone so many states, a column each.")
    loop_probability: list[Annotated[float, Field(ge=0, lt=1)]] = Field(
        [], description="hmm: a state's chance of lasting; 0.5 by default. Repeat it for each state of a phone."
    )
    loops: Path | None = Field(None, description="hmm: lines of a unit or a phone and its own loop probability.")
    phones: Path | None = Field(None, description="kaldi: phones.txt, if the folder has none.")
    self_loop_scale: float | None = Field(None, ge=0, le=1e3, description="kaldi: 1 for a chain model, else 0.1.")
    transition_scale: float | None = Field(None, ge=0, le=1e3, description="kaldi: 1 by default.")

    @model_validator(mode="after")
    def _is_consistent(self) -> "Recipe":
        if sum(map(bool, (self.text, self.lm, self.grammar))) > 1:
            raise ValueError("give only one of --text, --lm and --grammar")
        if not (self.text or self.lm or self.grammar or self.lexicon):
            raise ValueError("give --text, --lm or --grammar; or just --lexicon, for any sequence of its words")
        needs = {"text": ("ids", "order", "smoothing"), "grammar": ("words",), "units": ("blank", "word_separator")}
        for needed, names in needs.items():
            if not getattr(self, needed):
                self.refuse(names, f"goes with --{needed}")
        if not (self.text or self.lm):
            self.refuse(("base_weight",), "goes with --text or --lm")
        if self.base:
            self.refuse(("units", "frame_shift", "states"), "is for a model with no --base, which has its own")
        return self

    def refuse(self, names: tuple[str, ...], reason: str) -> None:
        """Fail if one of these was given."""
        for name in names:
            if name in self.model_fields_set:
                raise InvalidInput(f"--{name.replace('_', '-')} {reason}")
