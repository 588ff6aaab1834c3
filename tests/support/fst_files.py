"""Model folders with OpenFst graphs."""

import kaldifst

from support.folders import write_model

NUMBERS = "0 1 1 0 0.5\n1 1 1 0 0.25\n1 2 2 1 1\n0 2 2 2 3\n2 0 0 0 0.125\n2 0.75\n"
WORDS, UNITS = "<eps> 0\none 1\ntwo 2\n", "x\ny\n"
NAMES = "0 1 x {0} 0.5\n1 1 x {0} 0.25\n1 2 y one 1\n0 2 y two 3\n2 0 {0} {0} 0.125\n2 0.75\n"


def folder(tmp_path, graph, words=WORDS, units=UNITS, **settings):
    files = {"g.fst": graph, "words.txt": words or "", "units.txt": units}
    settings = {"word_labels": "end", "words": words and "words.txt"} | settings
    return write_model(tmp_path / "model", files, graph="g.fst", units="units.txt", **settings)


def binary(tmp_path, text=NUMBERS, const=False, inputs=None, outputs=None):
    fst = kaldifst.compile(text)
    for attribute, names in (("input_symbols", inputs), ("output_symbols", outputs)):
        if names:
            setattr(fst, attribute, kaldifst.SymbolTable.from_str("".join(f"{n} {i}\n" for i, n in enumerate(names))))
    (kaldifst.StdConstFst(fst) if const else fst).write(str(tmp_path / "written.fst"))
    return (tmp_path / "written.fst").read_bytes()
