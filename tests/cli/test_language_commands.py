"""`wordlattice lm` and `wordlattice grammar`."""

import bz2
import gzip
import json
import lzma
import math
import shutil

import pytest
from typer.testing import CliRunner

from wordlattice.cli.main import app
from wordlattice.compiler.arpa_to_fst import ngram_acceptor
from wordlattice.core.errors import WordlatticeError
from wordlattice.fst.determinize import determinize
from wordlattice.grammar.sentences import SentenceTester
from wordlattice.lm.files import read_ngrams

CARDS = "#JSGF V1.0; grammar g; public <card> = <rank> [of] (clubs | hearts); <rank> = /3/ ace | /1/ two;"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ala.txt").write_text("ala ma kota\nala ma psa\njan ma kota\n")
    (tmp_path / "cards.gram").write_text(CARDS)

    def run(command, *more, stdin=None, status=0):
        result = CliRunner().invoke(app, [*command.split(), *more], stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.stdout

    return run


def test_train_then_prob_perplexity_and_sample(run):
    run("lm train ala.txt --smoothing witten-bell --backoff --min-counts 1,1,2 -o ala.arpa.gz")
    assert run("lm prob ala.arpa.gz ala ma").startswith("P(ma | ala) = 0.6667 ")
    assert run("lm prob ala.arpa.gz", "jan ma psa").startswith("P(psa | jan ma) = 0.2 ")
    listing = run("lm perplexity ala.arpa.gz - --per-word --lower", stdin="Jan ma zebre\n").splitlines()
    assert listing[:3] == ["jan\t-0.698970", "ma\t-0.301030", "zebre\tOOV"]
    assert listing[4] == "1 sentences, 3 words, 1 OOVs"
    totals = json.loads(run("lm perplexity ala.arpa.gz - --json", stdin="jan ma psa"))
    assert (totals["ppl"], totals["ppl1"]) == pytest.approx((0.01**-0.25, 0.01 ** (-1 / 3)), rel=1e-5)
    drawn = run("lm sample ala.arpa.gz -n 50 --seed 1")
    assert drawn == run("lm sample ala.arpa.gz -n 50 --seed 1") and drawn.count("\n") == 50 and "ala ma kota" in drawn


def test_several_texts_gzipped_or_piped_make_one_model(run, tmp_path):
    (tmp_path / "one.gz").write_bytes(gzip.compress(b"\xef\xbb\xbfala ma kota"))
    assert run("lm train one.gz -", stdin=b"\xef\xbb\xbfala ma psa\r\njan ma kota") == run("lm train ala.txt")
    (tmp_path / "words").write_bytes(b"ala\ta l a\r\n\r\nma m a\r\nkota\r\n")
    assert run("lm train ala.txt --vocabulary words") == run("lm train ala.txt --max-words 3")


def test_mix_takes_weights_or_tunes_them(run):
    run("lm train ala.txt -o a.arpa --order 1 --smoothing witten-bell")
    run("lm train - -o b.arpa --order 1 --smoothing witten-bell", stdin="ma")
    run("lm mix a.arpa b.arpa --weights 3,1 -o c.arpa")
    assert run("lm prob c.arpa ma").startswith(f"P(ma) = {0.75 * 4 / 18 + 0.25 * 0.5:.4f}")
    run("lm mix a.arpa b.arpa --tune ala.txt -o d.arpa")
    tuned, given = (json.loads(run(f"lm perplexity {name} ala.txt --json"))["ppl"] for name in ("d.arpa", "c.arpa"))
    assert tuned < given


def test_grammar_test_and_sample_agree(run):
    drawn = run("grammar sample cards.gram -n 200 --seed 0")
    assert len(set(drawn.splitlines())) == 8
    assert run("grammar test cards.gram", stdin=drawn).count("accepted") == 200
    assert run("grammar test cards.gram", "Ace of clubs", "ace of spades", "two", status=1).splitlines() == [
        f"accepted\tAce of clubs\tcost {-math.log(3 / 16):.4f}",
        "rejected\tace of spades\tword 3: expected clubs, hearts; got 'spades'",
        "rejected\ttwo\tword 2: expected of, clubs, hearts; got the end",
    ]
    assert set(run("grammar sample cards.gram --rule rank -n 50 --seed 0").split()) == {"ace", "two"}


@pytest.mark.parametrize(
    "fst",
    [
        "5 1 yes 0.5\n1 2 <eps> 0.25\n2 3 please 0.25\n3 1.0",
        "\ufeff0\t1\tyes\tyes\t0.5\r\n\r\n1 2 #0 <eps> 0.5\r\n2 3 please please 1\r\n3\r\n",
        "0 1 1 1 0.5\n1 2 3 3 0.5\n2 3 2 2\n3 1",
    ],
)
def test_a_text_fst_is_a_grammar(run, tmp_path, fst):
    (tmp_path / "G.txt").write_text(fst, "utf-8")
    (tmp_path / "words.txt").write_text("<eps> 0\nyes 1\nplease 2\n#0 3\n")
    assert run("grammar test G.txt", "yes please") == "accepted\tyes please\tcost 2.0000\n"
    assert run("grammar sample G.txt -n 1") == "yes please\n"


def test_kaldis_g_fst_scores_as_the_arpa_file_that_it_came_from(run, shared):
    folder = shared / "reference/kaldi-digits/model"
    judge = SentenceTester(determinize(ngram_acceptor(read_ngrams(folder / "lm.arpa"))))
    drawn = run("grammar sample -n 30 --seed 0", str(folder / "G.fst")).strip().split("\n")
    found = [float(line.split()[-1]) for line in run("grammar test", str(folder / "G.fst"), *drawn).splitlines()]
    assert found == pytest.approx([judge(line.split()).cost for line in drawn], abs=1e-3)


def test_a_drawing_keeps_words_as_text(run, tmp_path):
    (tmp_path / "odd.gram").write_text(r'#JSGF V1.0; public <a> = /3/ "\"];x\\" | /1/ "<b>&amp;";')
    assert r'[label="\"];x\\ / 0.75\n<b>&amp;amp; / 0.25"]' in run("grammar draw odd.gram")
    if not shutil.which("dot"):
        pytest.skip("Graphviz isn't installed")
    run("grammar draw odd.gram -o odd.svg")
    assert ">&lt;b&gt;&amp;amp; / 0.25<" in (tmp_path / "odd.svg").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("lm train missing.txt", "missing.txt: No such file"),
        ("lm train ala.txt -o nowhere/lm.arpa", "folder doesn't exist"),
        ("lm train ala.txt -o .", "is a folder"),
        ("lm train ala.txt -o ala.txt", "one of the inputs"),
        ("lm train ala.txt --min-counts 1,x", "numbers with commas"),
        ("lm prob ala.txt ma", "not an ARPA file"),
        ("grammar sample ala.txt", "a grammar begins with"),
        ("grammar sample cards.gram --rule rnak", "did you mean 'rank'"),
    ],
)
def test_a_mistake_is_named(run, command, message):
    with pytest.raises(WordlatticeError, match=message):
        run(command)


@pytest.mark.parametrize("command", ["lm train ala.txt", "lm mix ala.arpa ala.arpa", "grammar draw cards.gram"])
def test_no_file_is_replaced_unasked(run, tmp_path, command):
    run("lm train ala.txt -o ala.arpa")
    (tmp_path / "mine").write_text("mine")
    with pytest.raises(WordlatticeError, match="--overwrite"):
        run(f"{command} -o mine")
    assert (tmp_path / "mine").read_text() == "mine"
    run(f"{command} -o mine --overwrite")
    assert (tmp_path / "mine").read_text() == run(command)


@pytest.mark.parametrize(("suffix", "library"), [("bz2", bz2), ("xz", lzma)])
def test_models_and_texts_in_any_compression(run, tmp_path, suffix, library):
    (tmp_path / "text").write_bytes(library.compress((tmp_path / "ala.txt").read_bytes()))
    run(f"lm train text -o ala.arpa.{suffix}")
    packed = (tmp_path / f"ala.arpa.{suffix}").read_bytes()
    assert library.decompress(packed).decode() == run("lm train ala.txt")
    assert run(f"lm prob ala.arpa.{suffix} ala ma").startswith("P(ma | ala) = 0.")
    (tmp_path / "cut").write_bytes(packed[:30])
    with pytest.raises(WordlatticeError, match="damaged"):
        run("lm prob cut ala")
