"""Lattices as files."""

from wordlattice.decoder.options import SearchOverrides
from wordlattice.recognizer.lattice_input import LatticeOptions, read_lattice
from wordlattice.units.symbols import parse_symbols

KALDI = "utt\n0 1 1 1,2,4_4_5\n0 1 2 0.5,3,4_6_6\n1 2 0 0,0.25,7\n2 3 3 1.5e-1,-2,8_8\n3 0.5,0,9\n\n"
WORDS = {1: "cat", 2: "cap", 3: "sat"}
SLF = """VERSION=1.0
base=10 lmscale=2
N=4 L=4
I=0 t=0.00 W=!NULL
I=1 t=0.30 W=cat
I=2 t=0.30 W="c\\303\\241p it"
I=3 t=0.50 W='em
J=0 S=0 E=1 a=-1 l=-1
J=1 S=0 E=2 a=-2 l=-0.25
J=2 S=1 E=3 a=-1
J=3 S=2 E=3 a=-1
"""


def digits(shared, name, key, **options):
    folder = shared / "reference/kaldi-digits"
    symbols = parse_symbols((folder / "model/words.txt").read_bytes())
    reading = LatticeOptions(symbols, search=SearchOverrides(acoustic_scale=0.1), **options)
    return read_lattice(folder / "expected" / name, reading, key=key)


def table(path):
    return {key: rest for key, *rest in map(str.split, path.read_text().splitlines())}
