"""The words that a model being built can say: from its lexicons, by guessing, or by their spelling."""

from collections.abc import Iterable

from wordlattice.building.base_model import BaseSystem
from wordlattice.building.recipe import Recipe
from wordlattice.compiler.g2p import G2p
from wordlattice.compiler.graph_compiler import Compiler
from wordlattice.compiler.lexicon import Dictionary, known_phone, read_dictionaries
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import errors_name_file, read_model_file
from wordlattice.fst.fst import GARBAGE
from wordlattice.lm.ngrams import SENTENCE_END, SENTENCE_START, UNKNOWN
from wordlattice.models.load_lexicon import kaldi_dictionary, make_topology, spelling_compiler

MARKS = ("", SENTENCE_START, SENTENCE_END, UNKNOWN, GARBAGE)
"""No words of the language, so never missed."""


class Pronouncer:
    """The lexicon of a model that is being built, with G2P for the words that it lacks."""

    def __init__(self, base: BaseSystem, recipe: Recipe) -> None:
        self._topology = make_topology(base.manifest, base.units, base.system)
        self.dictionary = read_dictionaries(recipe.lexicon or base.lexicon, self._topology.phones)
        if base.system and not self.dictionary:
            self.dictionary = kaldi_dictionary(base.system)
        self.guessed: Dictionary = {}
        self._g2p = None
        if recipe.g2p:
            with errors_name_file(recipe.g2p):
                self._g2p = G2p(read_model_file(recipe.g2p))
        self.spells = not (self.dictionary or self._g2p)
        if self.spells and base.manifest.topology != "ctc":
            raise InvalidInput("this acoustic model reads phones, and has no lexicon of its own; give --lexicon")
        if self.spells:
            self.compiler, letters = spelling_compiler(base.units), "".join(base.units.alphabet)
        else:
            self.compiler, letters = Compiler.pronouncing(self._topology, self.dictionary), ""
        self._has_two_cases = self.spells and letters not in (letters.lower(), letters.upper())
        self._is_upper = 2 * sum(map(str.isupper, self.dictionary)) > len(self.dictionary)

    def say(self, word: str) -> str | None:
        """A word of a text as the model will write it, or None if it has no pronunciation yet."""
        form = self.compiler.form(word)
        return form and self.recase(form) if self.spells else form

    def recase(self, word: str) -> str:
        """Bring a word to the letter case of the lexicon."""
        return word if self._has_two_cases else word.upper() if self._is_upper else word.lower()

    def complete(self, words: Iterable[str]) -> list[str]:
        """Guess what the lexicon lacks, and return the words that still can't be said."""
        lacking = [word for word in words if not self.compiler.form(word) and word.lower() not in MARKS]
        for word in lacking if self._g2p else ():
            guess = self._g2p.guess(word) if self._g2p and word.split() == [word] else ()
            if (phones := tuple(known_phone(phone, self._topology.phones) for phone in guess)) and all(phones):
                self.guessed[word] = self.dictionary[word] = {phones: 1.0}
        if self.guessed:
            self.compiler = Compiler.pronouncing(self._topology, self.dictionary)
        return sorted(word for word in lacking if word not in self.guessed)
