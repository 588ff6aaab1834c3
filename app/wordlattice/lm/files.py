"""Reads an n-gram model from a file in any of the formats."""

from pathlib import Path

from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import blame, read_model_file
from wordlattice.lm import sphinx
from wordlattice.lm.arpa import parse_arpa
from wordlattice.lm.ngrams import NGrams


def read_ngrams(path: Path) -> NGrams:
    """ARPA or Sphinx's binary format, gzipped or not. Raises `ModelError`, naming the file."""
    with blame(path):
        data = read_model_file(path)
        if data.startswith(b"mmap lm "):
            raise InvalidInput("it is a KenLM binary file; use the ARPA file that it was built from")
        return sphinx.parse_sphinx(data) if data.startswith(sphinx.MAGIC) else parse_arpa(data)
