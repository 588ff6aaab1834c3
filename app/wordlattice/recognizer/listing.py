"""The word index of a character lattice as lines of text, without the rest of a result."""

from typing import Any

import numpy as np

from wordlattice.core.errors import InvalidInput
from wordlattice.core.symbols import Symbols
from wordlattice.core.text import shown
from wordlattice.lattice.characters.entries import best_entries
from wordlattice.lattice.characters.lattice import from_lattice
from wordlattice.recognizer.posted import LatticeOptions, as_draft, scaled_lattice, separator_words


def separator_names(listed: str, symbols: Symbols | None) -> list[str]:
    """From labels or symbols with spaces between them."""
    names = []
    for item in listed.split():
        if item == "0":
            raise InvalidInput("label 0 is epsilon, which can't be a separator")
        if symbols and item.isdecimal() and int(item[:11]) not in symbols:
            raise InvalidInput(f"the separator {shown(item)} is not a label of the symbol table")
        names.append(symbols[int(item)] if symbols and item.isdecimal() else item)
    return names


def index_lines(
    key: str, content: Any, options: LatticeOptions, size: int, *, by_character: bool, best_only: bool
) -> str:
    """Each line has the key, the natural log of a posterior, a word's characters and its frames."""
    draft = as_draft(content, options)
    lattice, _ = scaled_lattice(draft, options)
    characters = from_lattice(lattice, separator_words(lattice, draft, options))
    found = best_entries(characters, by_character=by_character, min_posterior=0, best_only=best_only, size=size)
    starts = found.split(found.frame) if by_character else found.start[:, None].tolist()
    rows = zip(np.log(found.posterior).tolist(), found.words(characters, " "), starts, found.end.tolist(), strict=True)
    return "".join(f"{key} {log:.7g} {word} {' '.join(map(str, at))} {end}\n" for log, word, at, end in rows)
