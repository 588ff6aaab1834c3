"""Loads the language models in a model's `rescore` folder."""

import logging
import re
from collections.abc import Callable
from pathlib import Path

from wordlattice.core.errors import InvalidInput, ModelError
from wordlattice.core.text import COMPRESSED_SUFFIXES, errors_name_file
from wordlattice.fst.fst import Acceptor
from wordlattice.kaldi.layout import first_file
from wordlattice.lm.backoff_fsa import NEUTRAL, BackoffFsa, from_acceptor
from wordlattice.lm.const_arpa import ConstArpa
from wordlattice.lm.files import read_ngrams
from wordlattice.lm.ngrams import SENTENCE_END
from wordlattice.lm.scoring import LanguageModel
from wordlattice.models.acceptors import read_acceptor
from wordlattice.models.cache import load_json, map_arrays, prepared, save_arrays, save_json
from wordlattice.models.config import ModelConfig
from wordlattice.models.load_ngram import unknown_word_costs
from wordlattice.models.model import Model
from wordlattice.models.rescoring import Rescoring, SecondPass

log = logging.getLogger(__name__)

FOLDER, CONST_ARPA = "rescore", "G.carpa"
_FILE = re.compile(r"([^.].*?)\.(arpa|lm|lm\.bin)(\.gz|\.bz2|\.xz)?", re.IGNORECASE)


def load_rescoring(folder: Path, config: ModelConfig, model: Model, cache: Path) -> Rescoring | None:
    """Load a model's extra language models and its own one; None if it has no extra one."""
    files: dict[str, Path] = {}
    for path in sorted((folder / FOLDER).glob("*")):
        if (match := _FILE.fullmatch(path.name)) and files.setdefault(match[1], path) != path:
            raise ModelError(f"{path}: {files[match[1]].name} has the same name; rename one")
        if not (match or path.name in ("G.fst", CONST_ARPA) or path.name.startswith(".")):
            log.warning("%s is not applied: it is not named as an n-gram model is", path)
    second_pass = None
    if (carpa := folder / FOLDER / CONST_ARPA).is_file():
        with errors_name_file(carpa):
            if not (model.kaldi or config.graph):
                raise InvalidInput("it knows words by the labels of a graph, and this model has none")
            second_pass = SecondPass(ConstArpa.open(carpa), model.vocabulary.labels, model.search_space)
    if not (files or second_pass):
        return None
    others = {name: _ngram_model(path, cache) for name, path in files.items()}
    if config.language_model and model.search_space.unigrams is None:
        raise ModelError(f"{folder / FOLDER}: rescoring replaces a model of words, and this one's is over units")
    if config.language_model:
        words = list(map(str, model.search_space.vocabulary.names))
        spelling = unknown_word_costs(words, config.language_model.unknown_word_cost, model.units, cache)
        return Rescoring(LanguageModel(words, model.search_space.lm), False, spelling, others)
    if model.search_space.open_vocabulary:  # it has no language model
        return Rescoring(LanguageModel([""], NEUTRAL), False, None, others)
    in_graph = model.search_space.lm is NEUTRAL
    return Rescoring(_graphs_own(folder, config, model, cache), in_graph, None, others, second_pass)


def _cached(files: list[Path], read: Callable[[], LanguageModel], cache: Path) -> LanguageModel:
    def build(entry: Path) -> None:
        save_arrays(entry, (made := read()).automaton)
        save_json(entry, "words", made.words)

    with errors_name_file(files[0]):
        entry = prepared(cache, "rescoring-model", files, (), build)
        return LanguageModel(load_json(entry, "words"), map_arrays(entry, BackoffFsa))


def _ngram_model(path: Path, cache: Path) -> LanguageModel:
    return _cached([path], lambda: LanguageModel.of(read_ngrams(path)), cache)


def _graphs_own(folder: Path, config: ModelConfig, model: Model, cache: Path) -> LanguageModel:
    layout = model.kaldi.layout if model.kaldi else None
    beside = layout.beside_graph if layout else lambda name: None
    if fst := first_file(folder / FOLDER / "G.fst", folder / "G.fst", beside("G.fst")):
        words = first_file(folder / config.words if config.words else None, beside("words.txt"))
        return _cached([fst, *filter(None, [words])], lambda: _backoff_model(read_acceptor(fst, words)), cache)
    names = [f"lm.arpa{suffix}" for suffix in ("", *COMPRESSED_SUFFIXES)]
    if arpa := first_file(*(path for name in names for path in (folder / name, beside(name)))):
        return _ngram_model(arpa, cache)
    raise ModelError(
        f"{folder / FOLDER}: rescoring must take the graph's own language model off first; "
        f"copy the G.fst or the lm.arpa that it was built from into {folder}"
    )


def _backoff_model(acceptor: Acceptor) -> LanguageModel:
    arcs = (acceptor.arcs["source"], acceptor.arcs["label"], acceptor.arcs["cost"], acceptor.arcs["target"])
    if (found := from_acceptor(0, acceptor.final, arcs, len(acceptor.words))) is None:
        raise InvalidInput("it is not a back-off n-gram model, so lattices from its graph can't be rescored")
    return LanguageModel([*acceptor.words, SENTENCE_END], found[0])
