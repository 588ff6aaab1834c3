"""A `Result` from a lattice that was made elsewhere."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.limits import Limits
from wordlattice.core.symbols import Symbols
from wordlattice.core.text import shown
from wordlattice.lattice.editing import MOST_STEPS, as_tokens, pruned, pruned_to_fit, step_counts
from wordlattice.lattice.formats import kaldi_binary
from wordlattice.lattice.formats.draft import Draft, as_lattice
from wordlattice.lattice.formats.kaldi import frame_units
from wordlattice.lattice.formats.native import read_json
from wordlattice.lattice.formats.reading import read_draft
from wordlattice.lattice.lattice import Lattice, Scales
from wordlattice.lattice.words import Vocabulary, word_lattice
from wordlattice.models.model import DEFAULT_FRAME_SHIFT, Model
from wordlattice.recognizer.characters import character_result
from wordlattice.recognizer.result import Result, pruning_notices
from wordlattice.recognizer.vocabulary import word_table
from wordlattice.search.options import SearchOptions, SearchOverrides

LatticeSource = bytes | Mapping[str, Any] | str | PathLike[str] | Draft


@dataclass(frozen=True, slots=True)
class LatticeOptions:
    """How to read a lattice. Scales that aren't given are the file's own, else the model's, else 1, 1 and 0."""

    symbols: Symbols | None = None  # the words of a Kaldi lattice's labels; by default the model's
    separators: Sequence[str] = ()  # for a lattice of characters: those that end a word
    search: SearchOverrides = field(default_factory=SearchOverrides)  # only the scales and `lattice_beam` apply
    frame_shift: float | None = None
    model: Model | None = None
    limits: Limits = field(default_factory=Limits)


def read_lattice(source: LatticeSource, options: LatticeOptions | None = None, *, key: str | None = None) -> Result:
    """From a file's bytes or path, or our JSON as a dict. `key` picks an entry of a Kaldi archive."""
    options = options or LatticeOptions()
    draft = as_draft(source, options, key)
    model = options.model
    lattice, labels = scaled_lattice(draft, options)
    stated = [shift for shift in (draft.frame_shift, model and model.frame_shift, options.frame_shift) if shift]
    if stated and not math.isclose(min(stated), max(stated)):
        raise InvalidInput(f"the lattice, the model and frame_shift must agree, but they say {stated}")
    shift = stated[0] if stated else DEFAULT_FRAME_SHIFT
    frames, beam = int(lattice.frame[-1]), lattice.beam
    if options.separators:
        if _names(draft, options) is None:
            raise InvalidInput("the lattice's characters are numbers; send their table as `symbols`")
        return character_result(lattice, separator_words(lattice, draft, options), shift)
    if model and model.units.phonetics and len(lattice.runs):
        lattice = _word_aligned(lattice, labels, model)
    if draft.names is not None:
        labels = {word: label for label, word in options.symbols.items()} if options.symbols else {}
    return Result(model, lattice, frames, shift, frames * shift, warnings=pruning_notices(lattice, beam), labels=labels)


def as_draft(lattice: LatticeSource, options: LatticeOptions, key: str | None = None) -> Draft:
    if isinstance(lattice, str | PathLike):
        lattice = Path(lattice).read_bytes()
    if not isinstance(lattice, bytes):
        return lattice if isinstance(lattice, Draft) else read_json(lattice)
    most = options.limits.max_text_bytes
    if len(lattice) > most and not kaldi_binary.ENTRY.match(lattice):
        raise TooLarge(f"a lattice as text is limited to {most} bytes; prune it first")
    return read_draft(lattice, key, options.frame_shift or (options.model.frame_shift if options.model else None), most)


def scaled_lattice(draft: Draft, options: LatticeOptions) -> tuple[Lattice, dict[str, int]]:
    """The lattice with its scales and pruning applied, and the labels that its words had."""
    model, given = options.model, options.search
    for name in ("beam", "max_active", "min_active"):
        if getattr(given, name) is not None:
            raise InvalidInput(f"`{name}` doesn't apply to a lattice; `lattice_beam` prunes it")
    own = draft.scales or (model.search.scales if model else Scales())
    scales = given.over(SearchOptions(acoustic_scale=own[0], graph_scale=own[1], word_penalty=own[2])).scales
    lattice, labels = as_lattice(draft, _names(draft, options), scales, options.limits.max_frames)
    return lattice if given.lattice_beam is None else pruned(lattice, given.lattice_beam), labels


def _names(draft: Draft, options: LatticeOptions) -> Mapping[int, str] | Sequence[str] | None:
    if draft.names is not None or options.symbols or not options.model:
        return options.symbols if draft.names is None else draft.names
    return word_table(options.model)


def separator_words(lattice: Lattice, draft: Draft, options: LatticeOptions) -> list[int]:
    """A separator need not occur in this lattice, but a symbol table must have it."""
    names = _names(draft, options) if draft.names is None else None
    known = set(names.values() if isinstance(names, Mapping) else names or ())
    for separator in options.separators if draft.names is None else ():
        if separator not in known and (known or not separator.isdecimal()):
            cause = "not in the" if known else "no number, and there is no"
            raise InvalidInput(f"the separator {shown(separator)} is {cause} symbol table")
    return [word for word, text in enumerate(lattice.words) if word and text in options.separators]


def _word_aligned(lattice: Lattice, labels: Mapping[str, int], model: Model) -> Lattice:
    """A Kaldi lattice's words moved to where its transition ids say that they are."""
    assert model.units.phonetics is not None
    if (highest := lattice.runs["unit"].max()) >= len(model.units.phonetics.transitions):
        raise InvalidInput(f"the lattice has transition id {highest + 1}, so it isn't from the model {model.name!r}")
    lattice = pruned_to_fit(lattice, MOST_STEPS, by_frames=True)
    counts = step_counts(lattice)
    unit = np.full(counts.sum(), -1, np.int32)
    unit[np.repeat(lattice.end_frame > lattice.start_frame, counts)] = frame_units(lattice)
    output = np.array([0, *(labels[word] for word in lattice.words[1:])], np.int32)[lattice.word]
    names = {label: word for word, label in labels.items()}
    return word_lattice(as_tokens(lattice, unit, output), model.units, Vocabulary(names))
