import gzip
import itertools
import math
import re

import numpy as np
import pytest

from support.folders import arpa_text, peak, toy_model
from support.ngrams import random_ngrams
from support.oracles import backoff_log10
from wordlattice.core.arrays import readonly
from wordlattice.core.errors import InvalidInput
from wordlattice.lm import arpa
from wordlattice.lm.arpa import parse_arpa
from wordlattice.lm.backoff_fsa import text_costs
from wordlattice.lm.ngrams import compile_ngrams
from wordlattice.lm.sphinx import MAGIC, parse_sphinx


def sentence_costs(automaton, symbols):
    return text_costs(automaton, readonly(symbols), readonly([0, len(symbols)]))


def scorer(data):
    model = parse_arpa(data)
    automaton, label = compile_ngrams(model), {word: number for number, word in enumerate(model.words)}
    return lambda words: sentence_costs(automaton, np.array([label[word] for word in words], np.int32)) / -math.log(10)


@pytest.mark.parametrize("seed", range(25))
def test_scores_follow_the_backoff_rule(seed):
    rng = np.random.default_rng(seed)
    ngrams = random_ngrams(rng, "abc", order=1 + seed % 5)
    score = scorer(arpa_text(ngrams).encode())
    for _ in range(30):
        padded = ("<s>", *rng.choice(list("abc"), rng.integers(8)).tolist(), "</s>")
        expected = [backoff_log10(ngrams, padded[:at], padded[at]) for at in range(1, len(padded))]
        assert score(padded[1:-1]) == pytest.approx(expected, abs=1e-5)


CLEAN = arpa_text(random_ngrams(np.random.default_rng(0), "abc", 3) | {("<s>",): (-99, -0.5)})
QUIRKS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "BOM": lambda text: "\ufeff" + text,
    "trailing spaces": lambda text: text.replace("\n", " \n"),
    "spaces for tabs": lambda text: text.replace("\t", "  "),
    "padded counts": lambda text: re.sub(r"ngram (\d)=", r"ngram  \1=     ", text),
    "no blank lines": lambda text: text.replace("\n\n", "\n"),
    "a preamble": lambda text: "Made by a toolkit, with 3 = its order\n\n" + text,
    "an empty order": lambda text: text.replace("\n\n\\1", "\nngram 4=0\n\n\\1").replace("\\end", "\\4-grams:\n\\end"),
    "-inf": lambda text: text.replace("-99\t", "-inf\t"),
    "other ways to write numbers": lambda text: re.sub(r"(-\d\.\d+)", lambda m: f"{float(m[1]):+.20E}", text).replace(
        "-99", "-Infinity"
    ),
    "upper-case marks": lambda text: text.replace("s>", "S>"),
    "a count that is too low": lambda text: re.sub(r"ngram 2=\d+", "ngram 2=1", text),
}


@pytest.mark.parametrize("quirk", QUIRKS)
def test_a_toolkits_quirks_change_no_score(quirk):
    assert scorer(QUIRKS[quirk](CLEAN).encode())("abcabba") == pytest.approx(scorer(CLEAN.encode())("abcabba"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN[: len(CLEAN) // 2], r"cut short: it ends at line \d+"),
        (re.sub(r"ngram 2=\d+", "ngram 2=999", CLEAN), "line 3 promises 999 2-grams"),
        (CLEAN.replace("-99\t", "x\t"), "line 7: 'x' is not a number"),
        (CLEAN.replace("\\2-grams:\n", "\\2-grams:\n-1 a zebra\n"), "line 14: .* not among the unigrams"),
        (CLEAN.replace("\\2-grams:\n", "\\2-grams:\n-1 a\n"), "line 14: a 2-gram is"),
        (CLEAN.replace("-99\t", "-1e\t"), "line 7: '-1e' is not a number"),
        (CLEAN.replace("\t-0.5\n", "\t-0,5\n"), "line 7: '-0,5' is not a number"),
        (CLEAN.replace("-99\t", "nan\t"), "line 7: 'nan' is not a number"),
        ("the cat sat\n", "not an ARPA file"),
        ("", "not an ARPA file"),
    ],
)
def test_a_damaged_file_is_refused_with_its_line(text, message):
    with pytest.raises(InvalidInput, match=message):
        parse_arpa(text.encode())


def test_a_file_read_in_pieces_is_the_same(monkeypatch):
    whole = scorer(CLEAN.encode())("abcabba")
    monkeypatch.setattr(arpa, "_PIECE_BYTES", 7)
    assert scorer(CLEAN.replace("\n", "\r\n").encode())("abcabba") == pytest.approx(whole)


def test_a_gzipped_model_loads(load, tmp_path):
    lm = toy_model(tmp_path) / "lm.arpa"
    lm.write_bytes(gzip.compress(lm.read_bytes()))
    assert load(tmp_path).decode_scores(peak("C A T")).best.text == "cat"


def test_a_damaged_sphinx_file_is_refused():
    with pytest.raises(InvalidInput, match="cut short"):
        parse_sphinx(MAGIC + b"\x03" + b"\x01" * 100)


def test_the_sphinx_trigram_scores_as_pocketsphinx_does():
    import pocketsphinx

    path = pocketsphinx.get_model_path("en-us/en-us.lm.bin")
    theirs = pocketsphinx.NGramModel.readfile(path)
    with open(path, "rb") as file:  # noqa: PTH123
        model = parse_sphinx(file.read())
    words = ["<s>", "the", "zebra", "sat", "on", "one", "of", "the", "mats", "</s>"]
    costs = sentence_costs(compile_ngrams(model), np.array([model.words.index(w) for w in words[1:-1]], np.int32))
    expected = [-theirs.prob(words[max(0, at - 2) : at + 1][::-1]) * math.log(1.0001) for at in range(1, len(words))]
    assert costs == pytest.approx(expected, abs=1e-3)


def listed_ngrams(text):
    ngrams, length = {}, 0
    for fields in map(str.split, text[text.rindex("\\data\\") :].splitlines()):
        if fields and fields[0].startswith("\\"):
            length = int(fields[0][1]) if fields[0][1].isdigit() else 0
        elif fields and length:
            backoff = float(fields[-1]) if len(fields) > length + 1 else None
            ngrams[tuple(fields[1 : length + 1])] = float(fields[0]), backoff
    return ngrams


def tidied_for_kenlm(ngrams):
    """KenLM wants both sentence marks, every part of every n-gram, and no back-off on the longest n-grams."""
    ngrams, order = {("<s>",): (-99, None), ("</s>",): (0, None)} | ngrams, max(map(len, ngrams))
    for gram in list(ngrams):
        for start, end in itertools.combinations(range(len(gram) + 1), 2):
            ngrams.setdefault(gram[start:end], (backoff_log10(ngrams, gram[start : end - 1], gram[end - 1]), None))
    return arpa_text({gram: (p, b if len(gram) < order else None) for gram, (p, b) in ngrams.items()})


def test_every_sample_scores_as_in_kenlm(shared, tmp_path):
    kenlm = pytest.importorskip("kenlm", reason="KenLM isn't installed; it needs a C++ compiler")
    files = [path for path in (shared / "samples").rglob("*") if path.suffix in (".arpa", ".lm")]
    assert len(files) >= 9
    rng = np.random.default_rng(0)
    for path in files:
        ngrams = listed_ngrams(path.read_text("utf-8"))
        (tmp_path / "tidy.arpa").write_text(tidied_for_kenlm(ngrams), "utf-8")
        theirs, ours, grams = kenlm.Model(str(tmp_path / "tidy.arpa")), scorer(path.read_bytes()), list(ngrams)
        for _ in range(200):
            picked = (word for at in rng.integers(len(grams), size=3) for word in grams[at])
            words = [word for word in picked if word.lower() not in ("<s>", "</s>", "<unk>")]
            expected = [score for score, _, _ in theirs.full_scores(" ".join(words))]
            assert ours(words) == pytest.approx(expected, abs=1e-4), (path.name, words)
