"""Search spaces that spell words in CTC units: with an n-gram model applied on the fly, or with none."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from wordlattice.compiler.prefix_tree.ctc_expand import ctc_graph
from wordlattice.compiler.prefix_tree.oov import any_spelling, likely_spelling, spelling_costs, spelling_model
from wordlattice.compiler.prefix_tree.plain_reading import plain_reading
from wordlattice.compiler.prefix_tree.tree import lexicon_tree, marks_tree, union
from wordlattice.core.arrays import Doubles
from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.limits import MAX_UNIT_PAIRS
from wordlattice.core.text import errors_name_file
from wordlattice.decoder.options import NGRAM_SEARCH, PIECE_SEARCH, SearchOptions
from wordlattice.decoder.search_space import SearchSpace
from wordlattice.fst.decoding_graph import Graph
from wordlattice.lattice.word_align.build import Vocabulary
from wordlattice.lm.backoff_fsa import BackoffFsa
from wordlattice.lm.files import read_ngrams
from wordlattice.lm.ngrams import SENTENCE_END, SENTENCE_START, UNKNOWN, NGrams, compile_ngrams
from wordlattice.lm.unigrams import Unigrams
from wordlattice.models.cache import load_json, map_arrays, prepared, save_arrays, save_json
from wordlattice.units.units import SILENT, Units

_CASES: dict[str, Callable[[str], str]] = {"lower": str.lower, "upper": str.upper, "mixed": str}
_MARKERS = (SENTENCE_START, SENTENCE_END, UNKNOWN)
_LEAST_SPELLABLE_SHARE = 0.2
_MOST_LETTERS = 500
_LAYOUT = 3  # of what `ngram_space` prepares


def lexicon_free_space(units: Units) -> SearchSpace:
    """Any spelling at all. Its best path is greedy CTC decoding."""
    _require_letters(units)
    letters = sum(map(bool, units.spellings))
    if letters * (len(units.names) - letters) > MAX_UNIT_PAIRS:
        raise TooLarge(
            f"letters times markers and separators may be at most {MAX_UNIT_PAIRS}; there are too many units"
        )
    graph = ctc_graph(any_spelling(units, label=1), units, np.flatnonzero(units.roles == SILENT).tolist())
    return SearchSpace(graph, Vocabulary({}, spelled_label=1), open_vocabulary=True)


def are_pieces(units: Units) -> bool:
    """Whether CTC units are word pieces or ideographs, and not the letters of an alphabet."""
    lengths = [len(spelling) for spelling in units.spellings if spelling]
    return len(lengths) > _MOST_LETTERS or sum(lengths) > 1.5 * len(lengths)


def ngram_search(units: Units) -> SearchOptions:
    """The search options that suit an n-gram model on these units."""
    return PIECE_SEARCH if are_pieces(units) else NGRAM_SEARCH


def ngram_space(lm_file: Path, unknown_word_cost: float, units: Units, cache: Path) -> SearchSpace:
    """The model's words, and at `unknown_word_cost` any other. Those take the letter case of the known ones.

    Capitals and punctuation that the units have and the model lacks are kept as they were spelled.
    """

    def build(folder: Path) -> None:
        ngrams = read_ngrams(lm_file)
        labels, spellings = _spell_vocabulary(ngrams, units)
        costs, known = ngrams.unigram_costs()[labels], "".join(ngrams.words[label] for label in labels)
        case = "lower" if known.islower() else "upper" if known.isupper() else "mixed"
        if case == "mixed" and "".join(units.spellings).isupper():
            case = "lower"
        plain = plain_reading(units, spellings, costs, _CASES[case])
        tree = lexicon_tree(list(map(plain.fold, spellings)), np.array(labels), costs, units, plain.pieces)
        if plain.marks is not None:
            tree = union(tree, marks_tree(plain.marks))
        if unknown_word_cost < math.inf:
            tree = union(tree, likely_spelling(units, spellings, len(ngrams.words), unknown_word_cost))
        assert units.blank is not None
        save_arrays(folder, ctc_graph(tree, units, [units.blank], plain.marks))
        save_arrays(folder, compile_ngrams(ngrams))
        save_arrays(folder, Unigrams.of(spellings, costs))
        folds, as_spelled = plain.fold is not str, plain.fold is not str or plain.marks is not None
        save_json(folder, "words", {"names": ngrams.words, "case": "mixed" if folds else case, "spelled": as_spelled})

    _require_letters(units)
    with errors_name_file(lm_file):
        folder = prepared(cache, "language-model", [lm_file], (units, unknown_word_cost, _LAYOUT), build)
        words = load_json(folder, "words")
        vocabulary = Vocabulary(words["names"], len(words["names"]), _CASES[words["case"]], words["spelled"])
        graph, lm, unigrams = map_arrays(folder, Graph), map_arrays(folder, BackoffFsa), map_arrays(folder, Unigrams)
    return SearchSpace(graph, vocabulary, lm, unigrams, unknown_word_cost < math.inf)


def unknown_word_costs(
    known: list[str], unknown_word_cost: float, units: Units, cache: Path
) -> Callable[[Sequence[str]], Doubles]:
    """What the `ngram_space` with these words charges for spelling each of some others, apart from backing off."""

    def build(folder: Path) -> None:
        np.save(folder / "costs.npy", spelling_model(units, _spellings(known, units).values()))

    with errors_name_file(cache):
        table = np.load(prepared(cache, "spelling-model", [], (units, known), build) / "costs.npy")

    def costs(words: Sequence[str]) -> Doubles:
        spellings = list(map(units.spell, words))
        found = unknown_word_cost + spelling_costs(units, table, [spelling or "" for spelling in spellings])
        return np.where(list(map(bool, spellings)), found, np.inf)

    return costs


def _spellings(words: Sequence[str], units: Units) -> dict[int, str]:
    return {
        label: spelling
        for label, word in enumerate(words)
        if word.lower() not in _MARKERS and (spelling := units.spell(word))
    }


def _require_letters(units: Units) -> None:
    if not units.alphabet:
        raise InvalidInput("no unit spells anything: there are only blanks, separators and markers")


def _spell_vocabulary(ngrams: NGrams, units: Units) -> tuple[list[int], list[str]]:
    """The labels of the words that the units can spell, and their spellings."""
    spelled, probability = _spellings(ngrams.words, units), np.exp(-ngrams.unigram_costs())
    probability[[word.lower() in _MARKERS for word in ngrams.words]] = 0
    if not probability[list(spelled)].sum() > _LEAST_SPELLABLE_SHARE * probability.sum():
        raise InvalidInput(f"the units can spell only {len(spelled)} of its {len(ngrams.words) - 1} words")
    return list(spelled), list(spelled.values())
