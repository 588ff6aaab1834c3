"""A Kaldi system without its graph or its acoustic model: HMMs, phones and words."""

import hashlib
import logging
from dataclasses import dataclass

import numpy as np

from wordlattice.core.arrays import readonly
from wordlattice.core.errors import InvalidInput, ModelError
from wordlattice.core.lazy import lazy
from wordlattice.core.text import errors_name_file, quoted
from wordlattice.kaldi.endpoints import silence_phones
from wordlattice.kaldi.io import read_object
from wordlattice.kaldi.layout import Layout
from wordlattice.kaldi.phones import POSITIONS, Lexicon, read_align_lexicon, read_labels, read_word_boundaries
from wordlattice.kaldi.transitions import TransitionModel, read_transition_model
from wordlattice.kaldi.tree import Tree, read_tree
from wordlattice.units.symbols import Symbols, parse_symbols, read_symbols
from wordlattice.units.transitions import Phonetics, Pronunciations
from wordlattice.units.units import INITIAL, LETTER, SEPARATOR, Units

log = logging.getLogger(__name__)

_KINDS = {"<DIMENSION>": "gmm", "<Nnet3>": "nnet3", "<Nnet>": "nnet2", "<SGMM>": "sgmm", "": "none"}
_ROLES = {"begin": INITIAL, "singleton": INITIAL, "nonword": SEPARATOR}


@dataclass(frozen=True, eq=False)
class KaldiSystem:
    """A Kaldi system's transition model, tree, phones and words.

    Each part is read when it is first needed, and raises `ModelError` if it doesn't fit the transition model.
    """

    layout: Layout

    @lazy
    def _head(self) -> tuple[TransitionModel, str]:
        return read_object(self.layout.model, lambda reader: (read_transition_model(reader), reader.peek()))

    @property
    def transitions(self) -> TransitionModel:
        """The transition model."""
        return self._head[0]

    @property
    def kind(self) -> str:
        """What follows the transition model in its file."""
        return _KINDS.get(self._head[1], "unknown")

    @lazy
    def words(self) -> Symbols | None:
        """All of `words.txt`, where a language has only the words that its graph writes."""
        return read_symbols(self.layout.beside_graph("words.txt"))

    @lazy
    def tree(self) -> Tree | None:
        """The decision tree, if the folder has one."""
        if (path := self.layout.beside_model("tree")) is None:
            return None
        tree = read_object(path, read_tree)
        with errors_name_file(path):
            if tree.pdf_count != self.transitions.pdfs:
                raise InvalidInput(f"it has {tree.pdf_count} pdfs, but {self._model_name} has {self.transitions.pdfs}")
        return tree

    @lazy
    def phones(self) -> Symbols:
        """The name of each phone that has an HMM; without a `phones.txt`, its number.

        Vosk never reads that file, so its models may ship one that is left over from another system.
        """
        try:
            names = self._phone_names()
        except ModelError as error:
            if not self.layout.is_vosk:
                raise
            log.warning("phones are shown by number. %s", error)
            names = {}
        return names or {phone: str(phone) for phone in sorted(self.transitions.topology)}

    def _phone_names(self) -> Symbols:
        names = Symbols()
        for path in filter(None, (self.layout.beside_model("phones.txt"), self.layout.beside_graph("phones.txt"))):
            with errors_name_file(path):
                table = parse_symbols(path.read_bytes())
                for phone in sorted(self.transitions.topology):
                    if phone not in table or table[phone].startswith("#"):
                        raise InvalidInput(f"it lacks phone {phone} of {self._model_name}; is it another system's?")
                    if names.setdefault(phone, table[phone]) != table[phone]:
                        raise InvalidInput(
                            f"it calls phone {phone} {quoted(table[phone])}, but the model's phones.txt calls it "
                            f"{quoted(names[phone])}; the graph was built for another model"
                        )
        return names

    @lazy
    def positions(self) -> dict[int, str] | None:
        """Each phone's place in its word, from `word_boundary.int` or else its name; None if phones have none."""
        if path := self.layout.beside_graph("word_boundary.int"):
            positions = read_word_boundaries(path)
            with errors_name_file(path):
                if odd := positions.keys() ^ self.phones.keys():
                    raise InvalidInput(f"only one of it and {self._model_name} has phone {min(odd)}")
            return positions
        by_ending = {ending: position for position, ending in POSITIONS.items()}
        positions = {phone: by_ending.get(name[-2:], "nonword") for phone, name in self.phones.items()}
        return positions if {"begin", "end"} <= set(positions.values()) else None

    @lazy
    def lexicon(self) -> Lexicon | None:
        """The pronunciations in `align_lexicon.int`, if the folder has that."""
        if (path := self.layout.beside_graph("align_lexicon.int")) is None:
            return None
        lexicon = read_align_lexicon(path)
        with errors_name_file(path):
            if strangers := {phone for _, phones in lexicon for phone in phones} - self.phones.keys():
                raise InvalidInput(f"it uses phone {min(strangers)}, which {self._model_name} lacks")
        return lexicon

    @lazy
    def optional_silence(self) -> list[int]:
        """The phones that may stand between words."""
        if self.positions:
            return [phone for phone, position in self.positions.items() if position == "nonword"]
        find = self.layout.beside_graph
        listed = [phone for word, phones in self.lexicon or () if word == 0 for phone in phones]
        named = [phone for phone, name in self.phones.items() if name.lower() == "sil"]
        return listed or read_labels(find("optional_silence.int") or find("silence.csl")) or named

    @lazy
    def silence(self) -> list[int]:
        """The phones of silence and noise."""
        listed = silence_phones(self.layout) or read_labels(self.layout.beside_graph("silence.csl"))
        return listed or self.optional_silence

    @property
    def index_lattice_beam(self) -> float:
        """The least lattice beam for a keyword index: that of Kaldi's scripts. Vosk's small models ship a beam of 2."""
        return 8.0 if self.transitions.is_chain else 6.0

    @lazy
    def fingerprint(self) -> str:
        """A short checksum of the model's file."""
        with errors_name_file(self.layout.model), self.layout.model.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:12]

    @lazy
    def units(self) -> Units:
        """The system's transitions as `Units`.

        Words are marked by their phones' positions, or else by their pronunciations, or else by their labels.
        """
        positions = self.positions or dict.fromkeys(self.optional_silence, "nonword")
        roles = [_ROLES.get(positions.get(phone, ""), LETTER) for phone in range(max(self.phones) + 1)]
        pronunciations = None
        if not self.positions and self.lexicon:
            pronunciations = Pronunciations.of([*self.lexicon, *((0, (phone,)) for phone in self.optional_silence)])
        return Units(
            tuple(f"pdf{number}" for number in range(self.transitions.pdfs)),
            word_labels=None if self.positions else "start",
            phonetics=Phonetics(self.transitions.table, self.phones, readonly(roles, np.uint8), pronunciations),
        )

    @property
    def _model_name(self) -> str:
        return self.layout.model.name
