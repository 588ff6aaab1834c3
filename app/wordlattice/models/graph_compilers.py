"""Finds what a model folder has for making new graphs: its lexicon and its topology."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from wordlattice.compiler.compose_lexicon import FILLER
from wordlattice.compiler.graph_compiler import Compiler
from wordlattice.compiler.intersect import AS_FILLER, LookAhead, intersect
from wordlattice.compiler.lexicon import Dictionary, read_dictionaries, transducer_entries
from wordlattice.compiler.topology.base import Topology
from wordlattice.compiler.topology.ctc import CtcTopology
from wordlattice.compiler.topology.kaldi import TiedTopology
from wordlattice.compiler.topology.monophone import MonophoneTopology
from wordlattice.core.arrays import Flags
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import errors_name_file, quoted, read_model_file
from wordlattice.fst.decoding_graph import tied
from wordlattice.fst.fst import GARBAGE, Acceptor, to_graph
from wordlattice.fst.io_binary import MAGIC, parse_binary_fst
from wordlattice.kaldi.phones import read_labels
from wordlattice.kaldi.system import KaldiSystem
from wordlattice.lattice.word_align.build import Vocabulary
from wordlattice.models.config import LEXICON_FILE, MANIFEST_FILE, Manifest, read_manifest
from wordlattice.models.model import Model, SearchSpace
from wordlattice.units.transitions import Pronunciations
from wordlattice.units.units import Units, in_words, spelling_units

MAX_ARCS = 10_000_000


def find_compiler(folder: Path, units: Units, system: KaldiSystem | None) -> Callable[[], Compiler] | None:
    """For a built model or a Kaldi folder with a lexicon, which is read at the first call."""
    manifest = read_manifest(folder)

    def built() -> Compiler:
        assert manifest is not None
        if LEXICON_FILE not in manifest.files:
            return spelling_compiler(units)
        with errors_name_file(folder / MANIFEST_FILE):
            topology = make_topology(manifest, units, system)
        return Compiler.pronouncing(topology, read_dictionaries([folder / LEXICON_FILE], topology.phones))

    def kaldi() -> Compiler:
        assert system is not None
        return Compiler.pronouncing(make_topology(kaldi_settings(system), units, system), kaldi_dictionary(system))

    if manifest:
        return cache(built)
    return cache(kaldi) if system and system.layout.beside_model("tree") and kaldi_lexicon_file(system) else None


@lru_cache(16)
def spelling_compiler(units: Units) -> Compiler:
    """A prebuilt graph's units don't say which are markers such as `<s>`, so those are found again."""
    assert units.blank is not None
    separators = [units.names[unit] for unit in units.separators]
    return Compiler.spelling(spelling_units(units.names, units.names[units.blank], separators, units.word_start))


def make_topology(manifest: Manifest, units: Units, system: KaldiSystem | None) -> Topology:
    silence, prob, loops = manifest.silence, manifest.silence_probability, manifest.loop_probabilities
    try:
        if system:
            phone = {name: phone for phone, name in system.phones.items()}[silence] if silence else 0
            return TiedTopology(system, phone, prob, manifest.self_loop_scale, manifest.transition_scale)
        if units.blank is not None:
            return CtcTopology(units, silence, prob)
        if len(loops) != len(units.names) or not 0 <= min(loops) <= max(loops) < 1:
            raise InvalidInput(f"each of the {len(units.names)} units needs a loop probability from 0 to under 1")
        return MonophoneTopology(units.names, loops, silence, prob)
    except KeyError:
        raise InvalidInput(f"the model has no phone {quoted(silence)} for silence") from None


def kaldi_settings(system: KaldiSystem) -> Manifest:
    """What `prepare_lang.sh` and `mkgraph.sh` would use."""
    listed = [phones[0] for word, phones in system.lexicon or () if word == 0]
    phones = read_labels(system.layout.beside_graph("optional_silence.int")) or listed or system.optional_silence
    silence = system.phones.get(phones[0]) if phones else None
    return Manifest(topology="kaldi", silence=silence, self_loop_scale=1 if system.transitions.is_chain else 0.1)


def kaldi_lexicon_file(system: KaldiSystem) -> Path | None:
    names = ("align_lexicon.int", "L.fst", "L_disambig.fst")
    return next(filter(None, map(system.layout.beside_graph, names)), None) if system.words else None


def kaldi_dictionary(system: KaldiSystem) -> Dictionary:
    """Neither of its sources is read for probabilities, so a word's pronunciations cost the same."""
    path, words, phones = kaldi_lexicon_file(system), system.words or {}, system.phones
    dictionary: Dictionary = {}
    with errors_name_file(path or system.layout.folder):
        if path and system.lexicon is None and not (data := read_model_file(path)).startswith(MAGIC):
            raise InvalidInput("it is not an OpenFst binary file")
        for word, labels in system.lexicon or (transducer_entries(parse_binary_fst(data)) if path else ()):
            if word and word in words and (sounds := tuple(phones[label] for label in labels if label in phones)):
                dictionary.setdefault(words[word], {})[sounds] = 1.0
    return dictionary


@dataclass(frozen=True, slots=True)
class LexiconCompiler:
    original: Model
    compiler: Compiler

    def form(self, word: str) -> str | None:
        """The word as the lexicon or the units have it, whatever its letter case; None if it can't be said."""
        return self.compiler.form(word)

    def model(self, acceptor: Acceptor) -> Model:
        """The model with only these sentences. Its labels are the acceptor's. Raises `TooLarge` past MAX_ARCS."""
        fst, system = self.compiler.graph(acceptor, MAX_ARCS), self.original.kaldi
        graph = to_graph(fst, fst.arcs["input"] - 1, fst.arcs["output"])
        if system:
            graph = tied(graph, np.append(system.transitions.table["column"], system.transitions.pdfs))
        space = SearchSpace(graph, Vocabulary(dict(enumerate(acceptor.words))))
        return replace(self.original, search_space=space, units=self._units(acceptor))

    def warm_up(self) -> None:
        """Compile or load the kernels."""
        self.model(Acceptor.of(("", GARBAGE, FILLER), [0, 1, 1], [1, 2, 2], [1, 2, 0], [0, 0, 0], [np.inf, 0, 0]))

    def _units(self, acceptor: Acceptor) -> Units:
        """Where no unit shows the edge of a word, the pronunciations must, or else the labels."""
        units, system, topology = self.original.units, self.original.kaldi, self.compiler.topology
        if system and units.phonetics and not system.positions:
            spoken = (entry for entry in enumerate(acceptor.words) if entry[1] not in ("", FILLER))
            words = [(label, phones) for label, word in spoken for phones, _ in self.compiler.readings(word)]
            pauses = [(0, (phone,)) for phone in (*topology.gap.symbols, *topology.filler)]
            return replace(units, phonetics=replace(units.phonetics, pronunciations=Pronunciations.of(words + pauses)))
        return units if system or units.separators or units.word_start else replace(units, word_labels="end")


def wording_of(model: Model) -> LexiconCompiler | None:
    """None for a prebuilt graph that has no lexicon, unless its units spell."""
    if model.compiler:
        return LexiconCompiler(model, model.compiler())
    spells = model.units.blank is not None and not model.units.word_labels
    return LexiconCompiler(model, spelling_compiler(model.units)) if spells else None


class IntersectCompiler:
    """The graph's own costs and limits on word order stay. Threads may share it."""

    def __init__(self, original: Model) -> None:
        self.original, names = original, original.search_space.vocabulary.names
        numbered = names.items() if isinstance(names, Mapping) else enumerate(names)
        self._labels: dict[str, int] = {word: label for label, word in numbered}
        self._folded = {word.casefold(): word for word in self._labels}
        self._look_ahead = LookAhead.of(original.search_space.graph, _between_words(original))

    def warm_up(self) -> None:
        """Compile or load the kernels."""
        self.model(Acceptor.of(("", FILLER), [0], [0], [1], [0], [0]))

    def form(self, word: str) -> str | None:
        """The word as the graph writes it, whatever its letter case; None if it doesn't."""
        return word if word in self._labels else self._folded.get(word.casefold())

    def model(self, acceptor: Acceptor) -> Model:
        """The model with only these sentences. Each word is FILLER or has a `form`."""
        units, phonetics = self.original.units, self.original.units.phonetics
        words = [AS_FILLER if word == FILLER else self._labels[self.form(word) or word] for word in acceptor.words[1:]]
        filler = len(phonetics.transitions if phonetics else units.names)
        fst = intersect(
            self.original.search_space.graph, self._look_ahead, acceptor, np.array([0, *words]), filler, MAX_ARCS
        )
        graph = to_graph(fst, fst.arcs["input"] - 1, fst.arcs["output"])
        if phonetics:
            graph = tied(graph, np.append(phonetics.transitions["column"], len(units.names)))
            units = replace(units, phonetics=replace(phonetics, pronunciations=None))  # those go by the old labels
        return replace(self.original, search_space=SearchSpace(graph, Vocabulary(acceptor.words)), units=units)


restriction_of = lru_cache(16)(IntersectCompiler)


def _between_words(model: Model) -> Flags:
    """[state] Whether it starts or ends, follows silence or a separator, or is on the outer side of a label."""
    graph, units = model.search_space.graph, model.units
    rests, arcs = np.arange(len(graph.states)) == graph.start, graph.arcs
    silent = np.append(~in_words(units), False)
    if units.blank is not None:  # it comes inside words too
        silent[units.blank] = False
    rests[arcs["target"][silent[graph.units if len(graph.units) else arcs["column"]]]] = True
    rests[graph.finals["state"]] = True
    labelled = np.flatnonzero(arcs["output"])
    if units.word_labels == "end":
        rests[arcs["target"][labelled]] = True
    elif units.word_labels == "start" and not units.phonetics:
        rests[graph.states["end"].searchsorted(labelled, "right")] = True
    return rests
