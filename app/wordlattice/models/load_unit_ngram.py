"""The search space of an n-gram model over letters or pieces: any spelling, scored unit by unit."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import errors_name_file, read_model_file
from wordlattice.decoder.options import SearchOptions
from wordlattice.decoder.search_space import SearchSpace
from wordlattice.fst.decoding_graph import SPELL_SCORED
from wordlattice.lm.backoff_fsa import BackoffFsa
from wordlattice.lm.files import read_ngrams
from wordlattice.lm.ngrams import compile_ngrams
from wordlattice.lm.over_units import by_unit, find_coding
from wordlattice.models.cache import load_json, map_arrays, prepared, save_arrays, save_json
from wordlattice.models.config import LanguageModelConfig
from wordlattice.models.load_ngram import lexicon_free_space
from wordlattice.units.units import SEPARATOR, Units

UNIT_NGRAM_SEARCH = SearchOptions(beam=12, lattice_beam=8, max_active=2000, min_active=0, graph_scale=0.5)


def unit_ngram_space(lm_file: Path, config: LanguageModelConfig, units: Units, cache: Path) -> SearchSpace | None:
    """Load an n-gram model over these units; None if it is one over words."""
    stated = config.over == "units" or config.token_offset is not None

    def build(folder: Path) -> None:
        is_over_units = stated or _has_few_words(lm_file, len(units.names))
        if is_over_units:
            ngrams = read_ngrams(lm_file)
            found, offset = find_coding(ngrams, units)
            if is_over_units := stated or found:
                offset = offset if config.token_offset is None else config.token_offset
                save_arrays(folder, compile_ngrams(by_unit(ngrams, units, offset)))
        save_json(folder, "is_over_units", is_over_units)

    if config.over == "words":
        return None
    with errors_name_file(lm_file):
        folder = prepared(cache, "language-model-of-units", [lm_file], (units, stated, config.token_offset), build)
        if not load_json(folder, "is_over_units"):
            return None
        if "unknown_word_cost" in config.model_fields_set:
            raise InvalidInput("it is a model of units and spells every word, so leave `unknown_word_cost` out")
        return replace(_scored_spellings(units), lm=map_arrays(folder, BackoffFsa))


def _has_few_words(lm_file: Path, units: int) -> bool:
    """A look at an ARPA file's header, which spares parsing a model of words twice."""
    match = re.search(rb"ngram\s+1\s*=\s*(\d{1,12})", read_model_file(lm_file)[: 1 << 16])
    return match is not None and int(match[1]) <= 2 * units + 100


def _scored_spellings(units: Units) -> SearchSpace:
    """The graph of any spelling, with each new unit shown to the language model. Further separators are free.

    It is made as for a script without spaces, which puts word labels on epsilon arcs and leaves the separators' free.
    """
    space = lexicon_free_space(replace(units, unspaced=True))
    arcs, between_words = space.graph.arcs.copy(), space.graph.states[space.graph.start]
    parts_words = np.append(units.roles == SEPARATOR, False)[arcs["column"]]
    parts_words[between_words["first"] : between_words["end"]] = False
    arcs["output"][(arcs["output"] < 0) | parts_words] = SPELL_SCORED
    arcs.flags.writeable = False
    return replace(space, graph=space.graph._replace(arcs=arcs))
