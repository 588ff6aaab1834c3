"""Finds what a model folder has for making new graphs: its lexicon and its topology."""

from collections.abc import Callable
from functools import cache, lru_cache, partial
from pathlib import Path

from wordlattice.compiler.graph_compiler import Compiler
from wordlattice.compiler.lexicon import Dictionary, read_dictionaries, transducer_entries
from wordlattice.compiler.topology.base import Topology
from wordlattice.compiler.topology.ctc import CtcTopology
from wordlattice.compiler.topology.kaldi import TiedTopology
from wordlattice.compiler.topology.monophone import MonophoneTopology
from wordlattice.core.errors import InvalidInput
from wordlattice.core.sniff import FST_MAGIC
from wordlattice.core.text import errors_name_file, quoted, read_model_file
from wordlattice.fst.io_binary import parse_binary_fst
from wordlattice.kaldi.phones import read_labels
from wordlattice.kaldi.system import KaldiSystem
from wordlattice.models.config import LEXICON_FILE, MANIFEST_FILE, Manifest, read_manifest
from wordlattice.units.units import Units, for_spelling


def find_lexicon(folder: Path, units: Units, system: KaldiSystem | None) -> Callable[[], Compiler] | None:
    """Find the lexicon of a built model or a Kaldi folder. Returns a function that reads it at its first call."""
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
    if units.unspaced:
        return partial(spelling_compiler, units)
    return cache(kaldi) if system and system.layout.beside_model("tree") and kaldi_lexicon_file(system) else None


@lru_cache(16)
def spelling_compiler(units: Units) -> Compiler:
    """Make the compiler that spells words in these units.

    A prebuilt graph's units don't say which are markers such as `<s>`, so those are found again.
    """
    return Compiler.spelling(for_spelling(units))


def make_topology(manifest: Manifest, units: Units, system: KaldiSystem | None) -> Topology:
    """Make the topology that a model's graph was built with."""
    silence, prob, loops = manifest.silence, manifest.silence_probability, manifest.loop_probabilities
    try:
        if system:
            phone = {name: phone for phone, name in system.phones.items()}[silence] if silence else 0
            return TiedTopology(system, phone, prob, manifest.self_loop_scale, manifest.transition_scale)
        if units.topology == "ctc":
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
    """Find the file that has a Kaldi system's pronunciations."""
    names = ("align_lexicon.int", "L.fst", "L_disambig.fst")
    return next(filter(None, map(system.layout.beside_graph, names)), None) if system.words else None


def kaldi_dictionary(system: KaldiSystem) -> Dictionary:
    """Read a Kaldi system's pronunciations.

    Neither of its sources is read for probabilities, so a word's pronunciations cost the same.
    """
    path, words, phones = kaldi_lexicon_file(system), system.words or {}, system.phones
    dictionary: Dictionary = {}
    with errors_name_file(path or system.layout.folder):
        if path and system.lexicon is None and not (data := read_model_file(path)).startswith(FST_MAGIC):
            raise InvalidInput("it is not an OpenFst binary file")
        for word, labels in system.lexicon or (transducer_entries(parse_binary_fst(data)) if path else ()):
            if word and word in words and (sounds := tuple(phones[label] for label in labels if label in phones)):
                dictionary.setdefault(words[word], {})[sounds] = 1.0
    return dictionary
