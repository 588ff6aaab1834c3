"""Loads the language models in a model's `rescore` folder."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from wordlattice.core.errors import InvalidInput, ModelError
from wordlattice.core.text import errors_name_file
from wordlattice.fst.fst import Acceptor
from wordlattice.kaldi.layout import first_file
from wordlattice.lm.backoff_fsa import NEUTRAL, BackoffFsa, pack
from wordlattice.lm.files import read_ngrams
from wordlattice.lm.ngrams import SENTENCE_END
from wordlattice.lm.scoring import LanguageModel
from wordlattice.models.acceptors import read_acceptor
from wordlattice.models.cache import load_json, map_arrays, prepared, save_arrays, save_json
from wordlattice.models.config import ModelConfig
from wordlattice.models.load_ngram import unknown_word_costs
from wordlattice.models.model import Model
from wordlattice.models.rescoring import Rescoring

FOLDER = "rescore"
_FILE = re.compile(r"([^.].*?)\.(arpa|lm|lm\.bin)(\.gz)?", re.IGNORECASE)


def load_rescoring(folder: Path, config: ModelConfig, model: Model, cache: Path) -> Rescoring | None:
    """Load a model's extra language models and its own one; None if it has no extra one."""
    files: dict[str, Path] = {}
    for path in sorted((folder / FOLDER).glob("*")):
        if (match := _FILE.fullmatch(path.name)) and files.setdefault(match[1], path) != path:
            raise ModelError(f"{path}: {files[match[1]].name} has the same name; rename one")
    if not files:
        return None
    others = {name: _ngram_model(path, cache) for name, path in files.items()}
    if config.language_model:
        words = list(map(str, model.search_space.vocabulary.names))
        spelling = unknown_word_costs(words, config.language_model.unknown_word_cost, model.units, cache)
        return Rescoring(LanguageModel(words, model.search_space.lm), False, spelling, others)
    if model.search_space.open_vocabulary:  # it has no language model
        return Rescoring(LanguageModel([""], NEUTRAL), False, None, others)
    return Rescoring(_graphs_own(folder, config, model, cache), True, None, others)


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
    if arpa := first_file(*(path for name in ("lm.arpa", "lm.arpa.gz") for path in (folder / name, beside(name)))):
        return _ngram_model(arpa, cache)
    raise ModelError(
        f"{folder / FOLDER}: rescoring must take the graph's own language model off first; "
        f"copy the G.fst or the lm.arpa that it was built from into {folder}"
    )


def _backoff_model(acceptor: Acceptor) -> LanguageModel:
    """An n-gram model's acceptor has one epsilon arc from each state but the root, and no two arcs alike."""
    count, is_backoff = len(acceptor.final), acceptor.arcs["label"] == 0
    backoffs, arcs = acceptor.arcs[is_backoff], acceptor.arcs[~is_backoff]
    parent, cost = np.arange(count, dtype=np.int32), np.zeros(count)
    parent[backoffs["source"]], cost[backoffs["source"]] = backoffs["target"], backoffs["cost"]
    root = parent
    for _ in range(count.bit_length()):
        root = root[root]
    distinct = len(np.unique(arcs["source"].astype(np.int64) << 32 | arcs["label"]))
    if len(backoffs) != count - 1 or (root != root[0]).any() or distinct < len(arcs):
        raise InvalidInput("it is not a back-off n-gram model, so lattices from its graph can't be rescored")
    state, ends = np.arange(count, dtype=np.int32), np.flatnonzero(acceptor.final < np.inf)
    state[[0, root[0]]] = root[0], 0
    end = len(acceptor.words)
    source, target = state[np.append(arcs["source"], ends)], np.append(state[arcs["target"]], np.zeros_like(ends))
    entries = source, np.append(arcs["label"], np.full(len(ends), end)), np.append(arcs["cost"], acceptor.final[ends])
    automaton = pack(state[0], end, (*entries, target), (cost[state], state[parent[state]]))
    return LanguageModel([*acceptor.words, SENTENCE_END], automaton)
