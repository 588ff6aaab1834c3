"""A `Result` from a lattice that was made elsewhere, of words or of characters."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from wordlattice.core.arrays import Doubles, Flags, Ints
from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.lazy import lazy
from wordlattice.core.limits import Limits
from wordlattice.core.sniff import sniff
from wordlattice.core.text import quoted
from wordlattice.decoder.options import SearchOptions, SearchOverrides
from wordlattice.lattice.characters.collapse import collapsed
from wordlattice.lattice.characters.entries import MOST_ENTRIES, best_entries
from wordlattice.lattice.characters.lattice import REPEAT, Characters, from_lattice
from wordlattice.lattice.characters.overlaps import Occurrences, merged_posteriors
from wordlattice.lattice.io.detect import read_raw_lattice
from wordlattice.lattice.io.json import read_json
from wordlattice.lattice.io.kaldi import frame_units
from wordlattice.lattice.io.raw import RawLattice, as_lattice
from wordlattice.lattice.lattice import Lattice, Scales, pruned, pruned_to_fit, step_counts
from wordlattice.lattice.nbest import best_paths
from wordlattice.lattice.state_lattice import MOST_STEPS, as_state_lattice
from wordlattice.lattice.word_align.build import Vocabulary, word_lattice
from wordlattice.lattice.word_index import MIN_POSTERIOR, WordSpans, ranked
from wordlattice.models.model import DEFAULT_FRAME_SHIFT, Model
from wordlattice.recognizer.records import Hypothesis, IndexEntry, UnitRun
from wordlattice.recognizer.result import Result, pruning_notices
from wordlattice.units.blank import usual_blank
from wordlattice.units.symbols import Symbols
from wordlattice.units.units import Units, usual_marks

LatticeSource = bytes | Mapping[str, Any] | str | PathLike[str] | RawLattice
_FAINTEST = 1e-7  # a confidence has six places
_CANDIDATE_SHARE = 0.01
"""Merged entries are built around the best exact ones, down to this share of the least posterior wanted."""


@dataclass(frozen=True, slots=True)
class LatticeOptions:
    """How to read a lattice. Scales that aren't given are the file's own, else the model's, else 1, 1 and 0."""

    symbols: Symbols | None = None  # the words of a Kaldi lattice's labels; by default the model's
    separators: Sequence[str] = ()  # for a lattice of characters: those that end a word
    search: SearchOverrides = field(default_factory=SearchOverrides)  # only the scales and `lattice_beam` apply
    frame_shift: float | None = None
    model: Model | None = None
    limits: Limits = field(default_factory=Limits)
    blank: str | None = None  # for a lattice of CTC units, frame by frame; by default one that has a usual name


def read_lattice(source: LatticeSource, options: LatticeOptions | None = None, *, key: str | None = None) -> Result:
    """Read a lattice from a file's bytes or path, or our JSON as a dict. `key` picks an entry of a Kaldi archive."""
    options = options or LatticeOptions()
    raw = as_raw_lattice(source, options, key)
    model = options.model
    lattice, labels = scaled_lattice(raw, options)
    stated = [shift for shift in (raw.frame_shift, model and model.frame_shift, options.frame_shift) if shift]
    if stated and not math.isclose(min(stated), max(stated)):
        raise InvalidInput(f"the lattice, the model and frame_shift must agree, but they say {stated}")
    shift = stated[0] if stated else DEFAULT_FRAME_SHIFT
    frames, beam = int(lattice.frame[-1]), lattice.beam
    if options.separators or options.blank is not None:
        if _names(raw, options) is None:
            raise InvalidInput("the lattice's characters are numbers; send their table as `symbols`")
        return character_result(*_characters(lattice, raw, options), shift)
    if model and model.units.phonetics and len(lattice.runs):
        lattice = _word_aligned(lattice, labels, model)
    if raw.names is not None:
        labels = {word: label for label, word in options.symbols.items()} if options.symbols else {}
    return Result(
        model, lattice, frames, shift, frames * shift, warnings=pruning_notices(lattice.beam, beam), labels=labels
    )


def as_raw_lattice(lattice: LatticeSource, options: LatticeOptions, key: str | None = None) -> RawLattice:
    """Parse a lattice from any source, within the limits."""
    if isinstance(lattice, str | PathLike):
        lattice = Path(lattice).read_bytes()
    if not isinstance(lattice, bytes):
        return lattice if isinstance(lattice, RawLattice) else read_json(lattice)
    most = options.limits.max_text_bytes
    if len(lattice) > most and sniff(lattice) != "fst":
        raise TooLarge(f"a lattice as text is limited to {most} bytes; prune it first")
    return read_raw_lattice(
        lattice, key, options.frame_shift or (options.model.frame_shift if options.model else None), most
    )


def scaled_lattice(raw: RawLattice, options: LatticeOptions) -> tuple[Lattice, dict[str, int]]:
    """The lattice with its scales and pruning applied, and the labels that its words had."""
    model, given = options.model, options.search
    for name in ("beam", "max_active", "min_active"):
        if getattr(given, name) is not None:
            raise InvalidInput(f"`{name}` doesn't apply to a lattice; `lattice_beam` prunes it")
    own = raw.scales or (model.search.scales if model else Scales())
    scales = given.over(SearchOptions(acoustic_scale=own[0], graph_scale=own[1], word_penalty=own[2])).scales
    lattice, labels = as_lattice(raw, _names(raw, options), scales, options.limits.max_frames)
    return lattice if given.lattice_beam is None else pruned(lattice, given.lattice_beam), labels


def _names(raw: RawLattice, options: LatticeOptions) -> Mapping[int, str] | Sequence[str] | None:
    if raw.names is not None or options.symbols or not options.model:
        return options.symbols if raw.names is None else raw.names
    return options.model.vocabulary.names


def _characters(lattice: Lattice, raw: RawLattice, options: LatticeOptions) -> tuple[Lattice, list[int]]:
    """A lattice of characters with no CTC blanks or repeats left, and the separators among its words."""
    names, words, blank = _names(raw, options), lattice.words, options.blank
    table = names if isinstance(names, Mapping) else dict(enumerate(names or ()))
    if blank is None:
        column = usual_blank(words[1:]) if (lattice.end_frame - lattice.start_frame).max() <= 1 else None
        if column is None:
            return lattice, _separator_words(lattice, raw, options)
        blank = words[1 + column]
    elif blank not in table.values():
        label = max(table, default=0) if blank == "-1" else int(blank[:11]) if blank.isdecimal() else None
        if label is None or (label and label not in table):
            raise InvalidInput(f"the blank {quoted(blank)} is neither one of the lattice's symbols nor a label")
        blank = table.get(label, "")
    index = words.index(blank) if blank in words else 0
    found = (
        _separator_words(lattice, raw, options) if options.separators else usual_marks(Units(words, index)).separators
    )
    separators = [word for word in found if word]
    return collapsed(lattice, index, separators), separators


def _separator_words(lattice: Lattice, raw: RawLattice, options: LatticeOptions) -> list[int]:
    """Find the separators among a lattice's words.

    A separator need not occur in this lattice, but a symbol table must have it.
    """
    names = _names(raw, options) if raw.names is None else None
    known = set(names.values() if isinstance(names, Mapping) else names or ())
    for separator in options.separators if raw.names is None else ():
        if separator not in known and (known or not separator.isdecimal()):
            cause = "not in the" if known else "no number, and there is no"
            raise InvalidInput(f"the separator {quoted(separator)} is {cause} symbol table")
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
    return word_lattice(as_state_lattice(lattice, unit, output), model.units, Vocabulary(names))


@dataclass(frozen=True, eq=False)
class CharacterResult(Result):
    """The result of a character lattice. Its index and confidences come from the characters, and so are exact.

    `lattice` holds the words, as many as fit its budget; `spelled` is the lattice as it came.
    """

    spelled: Lattice = field(kw_only=True)
    separators: Sequence[int] = field(kw_only=True)

    @lazy
    def characters(self) -> Characters:
        """The lattice as it came."""
        return from_lattice(self.spelled, self.separators)

    @lazy
    def listed(self) -> Flags:
        """[word] False, as every word is spelled out."""
        return np.zeros(len(self.lattice.words), np.bool_)

    def index(
        self,
        *,
        merged: bool = True,
        min_posterior: float = MIN_POSTERIOR,
        best_only: bool = False,
        size: int | None = None,
    ) -> list[IndexEntry]:
        """Every word between separators with its times, most probable first, with exact posteriors."""
        entries = best_entries(
            self.characters,
            by_character=False,
            min_posterior=min_posterior * (_CANDIDATE_SHARE if merged else 1),
            best_only=best_only and not merged,
            size=_candidates(size, 2) if merged else size,
        )
        texts, start, end, posterior = entries.words(self.characters), entries.start, entries.end, entries.posterior
        if merged and texts:
            table: dict[str, int] = {}
            word = np.array([table.setdefault(text, len(table) + 1) for text in texts], np.int32)
            found = Occurrences.grouped(["", *table], word, start, end, posterior)
            leader, sums = found.leader, np.bincount(found.span_of, posterior)
            likeliest, posterior = (
                np.argsort(-sums)[: None if best_only else _candidates(size, 1.3)],
                np.full(len(sums), -1.0),
            )
            posterior[likeliest] = merged_posteriors(self.characters, found, likeliest)
            order = ranked(word, WordSpans(leader, posterior, found.span_of), min_posterior, best_only, size)
            leader, posterior = leader[order], posterior[order]
            texts, start, end = [texts[entry] for entry in leader.tolist()], start[leader], end[leader]
        return list(map(IndexEntry, *self._entry_columns(texts, start, end, posterior)))

    def path(self) -> list[UnitRun]:
        """The best path's characters."""
        lattice = self.spelled
        runs: list[UnitRun] = []
        for arc in best_paths(lattice, 1)[0].tolist():
            name, end = lattice.words[lattice.word[arc]], int(lattice.end_frame[arc])
            if name == REPEAT:
                runs[-1] = replace(runs[-1], end_frame=end)
            elif name:
                runs.append(UnitRun(name, int(lattice.start_frame[arc]), end))
        return runs

    @lazy
    def spans(self) -> WordSpans:
        """The word lattice's spans, with the posteriors that the characters give them."""
        found = self._found
        posterior = merged_posteriors(self.characters, found, np.arange(len(found.leader)))
        return WordSpans(found.leader, posterior, found.span_of)

    @lazy
    def _kept(self) -> float:
        """The share of all path probability that the word lattice holds."""
        return math.exp(min(self.spelled.alpha_beta[1][0] - self.lattice.alpha_beta[1][0], 0))

    @lazy
    def _found(self) -> Occurrences:
        lattice = self.lattice
        found = Occurrences.grouped(
            lattice.words, lattice.word, lattice.start_frame, lattice.end_frame, lattice.posterior
        )
        return found._replace(posterior=np.maximum(found.posterior * self._kept, _FAINTEST))

    def _word_confidences(self, arcs: Ints) -> Doubles:
        return merged_posteriors(self.characters, self._found, self._found.span_of[arcs])

    def hypothesis(self, path: Ints) -> Hypothesis:
        """A path's hypothesis.

        Its confidence is a share of all paths, and not only of those that the word lattice kept.
        """
        hypothesis = super().hypothesis(path)
        hypothesis.confidence = int(hypothesis.confidence * self._kept * 1e8) / 1e8
        hypothesis.cost.graph = round(hypothesis.cost.graph - float(self.lattice.lm_cost[path].sum()), 4) + 0.0
        return hypothesis


def _candidates(size: int | None, factor: float) -> int | None:
    return size and min(1000 + round(factor * size), MOST_ENTRIES)


def character_result(spelled: Lattice, separators: Sequence[int], frame_shift: float) -> Result:
    """Join a lattice's characters into words.

    `separators` are indexes into the lattice's words.
    """
    lattice = pruned_to_fit(_with_penalty_as_cost(spelled), MOST_STEPS, by_frames=True)
    units = Units(lattice.words, None, tuple(separators), silence=(0,))
    repeats = _repeats(lattice)
    output = -(np.isin(lattice.word, [0, *separators], invert=True) & ~repeats).astype(np.int32)
    tokens = as_state_lattice(lattice, np.repeat(np.where(repeats, -1, lattice.word), step_counts(lattice)), output)
    words = word_lattice(tokens, units, Vocabulary({}))
    words = replace(words, runs=words.runs[:0], last_run=np.full(len(words.word), -1))
    frames, warnings = int(lattice.frame[-1]), pruning_notices(words.beam, spelled.beam)
    return CharacterResult(
        model=None,
        lattice=words,
        frames=frames,
        frame_shift=frame_shift,
        duration=frames * frame_shift,
        warnings=warnings,
        spelled=spelled,
        separators=separators,
    )


def _repeats(lattice: Lattice) -> Flags:
    """[arc] Whether it is more frames of the character before it."""
    return (lattice.word == len(lattice.words) - 1) & (lattice.words[-1] == REPEAT)


def _with_penalty_as_cost(lattice: Lattice) -> Lattice:
    """The penalty is for each character, so a word arc must carry it: in `graph_cost`, with `lm_cost` as its share."""
    scales = lattice.scales
    if scales.graph == 0 != scales.word_penalty:
        lattice, scales = replace(lattice, graph_cost=0 * lattice.graph_cost), scales._replace(graph=1.0)
    penalty = np.where((lattice.word > 0) & ~_repeats(lattice), scales.word_penalty / (scales.graph or 1), 0.0)
    scales = scales._replace(word_penalty=0.0)
    return replace(lattice, graph_cost=lattice.graph_cost + penalty, lm_cost=penalty, scales=scales)


def separator_names(listed: str, symbols: Symbols | None) -> list[str]:
    """Read separators that are given as labels or symbols with spaces between them."""
    names = []
    for item in listed.split():
        if item == "0":
            raise InvalidInput("label 0 is epsilon, which can't be a separator")
        if symbols and item.isdecimal() and int(item[:11]) not in symbols:
            raise InvalidInput(f"the separator {quoted(item)} is not a label of the symbol table")
        names.append(symbols[int(item)] if symbols and item.isdecimal() else item)
    return names


def index_lines(
    key: str, content: Any, options: LatticeOptions, size: int, *, by_character: bool, best_only: bool
) -> str:
    """Write a character lattice's word index as `kaldi-lattice-word-index` prints it.

    Each line has the key, the natural log of a posterior, a word's characters and its frames.
    """
    raw = as_raw_lattice(content, options)
    lattice, _ = scaled_lattice(raw, options)
    characters = from_lattice(*_characters(lattice, raw, options))
    found = best_entries(characters, by_character=by_character, min_posterior=0, best_only=best_only, size=size)
    starts = found.split(found.frame) if by_character else found.start[:, None].tolist()
    rows = zip(np.log(found.posterior).tolist(), found.words(characters, " "), starts, found.end.tolist(), strict=True)
    return "".join(f"{key} {log:.7g} {word} {' '.join(map(str, at))} {end}\n" for log, word, at, end in rows)
