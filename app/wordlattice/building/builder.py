"""`build_model`: from a recipe to a model folder."""

import logging
import math
import shutil
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from wordlattice.building.base_model import BaseSystem
from wordlattice.building.find_base import find_base
from wordlattice.building.graphs import write_graph
from wordlattice.building.install import seal, staging
from wordlattice.building.lexicon import MARKS, Pronouncer
from wordlattice.building.recipe import Recipe
from wordlattice.building.text import sentences_of
from wordlattice.compiler.lexicon import dictionary_text
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import errors_name_file, quoted, read_model_file
from wordlattice.fst.fst import Acceptor
from wordlattice.lm.files import read_ngrams
from wordlattice.lm.mixing import mix
from wordlattice.lm.ngrams import NGrams
from wordlattice.lm.training import Training, train
from wordlattice.lm.writing import write_arpa
from wordlattice.models.acceptors import read_acceptor
from wordlattice.models.cache import default_cache
from wordlattice.models.config import (
    CALIBRATION_FILE,
    LEXICON_FILE,
    MODEL_FILE,
    CalibrationConfig,
    read_config,
    toml_text,
)

log = logging.getLogger(__name__)

MISSING_FILE, GUESSED_FILE, LM_FILE = "missing.txt", "guessed.txt", "lm.arpa"
_LEAST_UNKNOWN_COST = 3.0
_LEAST_SAID = 0.25  # of an n-gram model's unigram probability


@dataclass(frozen=True, slots=True)
class Built:
    """What a build reports."""

    words: int
    missing: list[str]  # words that have no pronunciation, and were left out
    guessed: list[str]  # those that the G2P model pronounced
    arcs: int | None  # None if the n-gram model runs on the fly


def build_model(folder: str | PathLike[str], recipe: Recipe, *, overwrite: bool = False) -> Built:
    """Build a model from a recipe, and write it as a folder.

    Logs each step. `overwrite` replaces even those files of an earlier build that have been edited since.
    """
    with staging(Path(folder), overwrite) as partial:
        log.info("reading the acoustic model and the lexicon")
        base = find_base(recipe, default_cache())
        pronouncer, units, arcs = Pronouncer(base, recipe), base.units, None
        on_the_fly = pronouncer.spells and units.marks_words and (recipe.text or recipe.lm)
        if recipe.static or not on_the_fly:
            recipe.refuse(("unknown_word_cost",), "is for an n-gram model on the fly; a graph has no other words")
        language, unknown_cost = _language(recipe, pronouncer)
        if base.lm and isinstance(language, NGrams):
            log.info("mixing in the base's n-gram model")
            language = mix([language, read_ngrams(base.lm)], [1 - recipe.base_weight, recipe.base_weight])
        missing = pronouncer.complete(language.words)
        with errors_name_file(Path(folder)):
            if isinstance(language, NGrams):
                _check_coverage(language, missing)
                write_arpa(language, partial / LM_FILE)
            if on_the_fly and not recipe.static:
                base.settings["language_model"] = {"source": LM_FILE, "unknown_word_cost": unknown_cost}
            else:
                arcs = write_graph(partial, language, pronouncer.compiler, base)
                _drop_confidence(base)
            source = ", ".join(path.name for path in recipe.text or filter(None, [recipe.lm, recipe.grammar]))
            texts = {
                MODEL_FILE: toml_text({"description": f"Built from {source or 'a lexicon'}", **base.settings}),
                LEXICON_FILE: dictionary_text(pronouncer.dictionary),
                GUESSED_FILE: dictionary_text(pronouncer.guessed),
                MISSING_FILE: "".join(f"{word}\n" for word in missing),
            }
            _write_files(partial, base.files | {name: text for name, text in texts.items() if text})
            seal(partial, base.manifest)
    words = sum(word.lower() not in MARKS for word in language.words)
    return Built(words - len(missing), missing, list(pronouncer.guessed), arcs)


def _language(recipe: Recipe, pronouncer: Pronouncer) -> tuple[NGrams | Acceptor, float | None]:
    """And the cost of other words: the rarer a new word is in a text, the more."""
    cost = recipe.unknown_word_cost
    if recipe.text:
        log.info("training a %d-gram model", recipe.order)
        texts = []
        for path in recipe.text:
            with errors_name_file(path):
                texts.append(sentences_of(read_model_file(path), pronouncer.say, pronouncer.recase, recipe.ids))
        if cost is None and not recipe.base_weight:
            cost = round(max(-math.log(min(text.novelty for text in texts)), _LEAST_UNKNOWN_COST), 1)
        return train(b"".join(text.text for text in texts), Training(recipe.order, recipe.smoothing)), cost
    if recipe.lm:
        log.info("reading the n-gram model")
        return read_ngrams(recipe.lm), cost
    if recipe.grammar:
        log.info("reading the grammar")
        return read_acceptor(recipe.grammar, recipe.words), cost
    words = ["", *(word for word in pronouncer.dictionary if word.lower() not in (*MARKS, "<eps>"))]
    loop = np.zeros(len(words) - 1)
    return Acceptor.of(words, loop, loop, np.arange(1, len(words)), loop + math.log(len(words)), [0]), cost


def _check_coverage(model: NGrams, missing: list[str]) -> None:
    """Most words missing means a lexicon for another language, or units that don't spell."""
    probs = dict(zip(model.words, np.exp(-model.unigram_costs()).tolist(), strict=True))
    whole = sum(prob for word, prob in probs.items() if word.lower() not in MARKS)
    if whole - sum(probs[word] for word in missing) <= _LEAST_SAID * whole:
        examples = ", ".join(map(quoted, sorted(missing, key=lambda word: -probs[word])[:5]))
        raise InvalidInput(f"most of its words have no pronunciation, such as {examples}; give a --lexicon for them")


def _drop_confidence(base: BaseSystem) -> None:
    """A base's word times hold for any search, but its confidences and scales were fitted to another kind."""
    if isinstance(path := base.files.get(CALIBRATION_FILE), Path):
        calibration = read_config(path, CalibrationConfig).model_dump(exclude={"confidence", "search"})
        base.files[CALIBRATION_FILE] = toml_text(calibration)


def _write_files(folder: Path, files: dict[str, Path | str]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        if isinstance(content, Path):
            shutil.copyfile(content, folder / name)
        else:
            (folder / name).write_bytes(content.encode())
