"""Model folders with OpenFst graphs."""

from support.folders import write_model

NUMBERS = "0 1 1 0 0.5\n1 1 1 0 0.25\n1 2 2 1 1\n0 2 2 2 3\n2 0 0 0 0.125\n2 0.75\n"
WORDS, UNITS = "<eps> 0\none 1\ntwo 2\n", "x\ny\n"


def folder(tmp_path, graph, words=WORDS, units=UNITS, **settings):
    files = {"g.fst": graph, "words.txt": words or "", "units.txt": units}
    settings = {"word_labels": "end", "words": words and "words.txt"} | settings
    return write_model(tmp_path / "model", files, graph="g.fst", units="units.txt", **settings)
