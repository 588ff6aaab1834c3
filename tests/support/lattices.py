"""Lattices as files."""

from wordlattice.decoder.options import SearchOverrides
from wordlattice.recognizer.lattice_input import LatticeOptions, read_lattice
from wordlattice.units.symbols import parse_symbols

KALDI = "utt\n0 1 1 1,2,4_4_5\n0 1 2 0.5,3,4_6_6\n1 2 0 0,0.25,7\n2 3 3 1.5e-1,-2,8_8\n3 0.5,0,9\n\n"


def digits(shared, name, key, **options):
    folder = shared / "reference/kaldi-digits"
    symbols = parse_symbols((folder / "model/words.txt").read_bytes())
    reading = LatticeOptions(symbols, search=SearchOverrides(acoustic_scale=0.1), **options)
    return read_lattice(folder / "expected" / name, reading, key=key)


def table(path):
    return {key: rest for key, *rest in map(str.split, path.read_text().splitlines())}
