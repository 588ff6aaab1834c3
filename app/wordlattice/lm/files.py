"""Reads an n-gram model from a file in any of the formats."""

from pathlib import Path

from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import errors_name_file, read_model_file
from wordlattice.lm import sphinx
from wordlattice.lm.arpa import parse_arpa
from wordlattice.lm.corpus import Corpus
from wordlattice.lm.filtering import filtered
from wordlattice.lm.ngrams import NGrams


def read_ngrams(path: Path, only_for: Corpus | None = None) -> NGrams:
    """Read an n-gram model from a file.

    ARPA or Sphinx's binary format, gzipped or not. Given a text, it may be right for that text only.
    """
    with errors_name_file(path):
        data = read_model_file(path)
        if data.startswith(b"mmap lm "):
            raise InvalidInput("it is a KenLM binary file; use the ARPA file that it was built from")
        if not data.startswith(sphinx.MAGIC):
            return parse_arpa(data, only_for)
        model = sphinx.parse_sphinx(data)
        return filtered(model, only_for) if only_for else model
