"""Files that other programs wrote, from the reference data. Each gives its result, or a message with the cause."""

import math
import re

import pytest
from test_grammars import read_grammar

from wordlattice import LatticeOptions, Recognizer, read_lattice
from wordlattice.compiler.lexicon import read_dictionaries
from wordlattice.core.errors import InvalidInput, ModelError
from wordlattice.core.limits import Limits
from wordlattice.grammar.sentences import SentenceTester
from wordlattice.lattice.io.detect import lattice_entries
from wordlattice.lm.files import read_ngrams
from wordlattice.models.acceptors import read_acceptor
from wordlattice.scores.read import parse_matrix
from wordlattice.scoring.references import parse_transcripts


@pytest.mark.parametrize(
    ("name", "sentence"),
    [
        ("pocketsphinx/cards.gram", "ace of spades"),
        ("pocketsphinx/goforward.gram", "go backward two meters"),
        ("pocketsphinx/polite.gram", "oh mighty computer"),
        ("sphinx4/dialog.gram", "withdraw one point two"),
        ("sphinx4/digits.grxml", "one oh nine"),
        ("sphinx4/weights.gram", "one"),
    ],
)
def test_grammars_of_cmus_decoders(name, sentence, shared):
    judge = SentenceTester(read_grammar((shared / "samples/grammars" / name).read_bytes()))
    assert judge(sentence.split()).cost < judge([*sentence.split(), "spades"]).cost == math.inf


@pytest.mark.parametrize(("pattern", "count", "cause"), [("*/*.fsg", 7, "Sphinx FSG"), ("*/test.gram", 2, "fetched")])
def test_grammars_that_are_refused(pattern, count, cause, shared):
    paths = list((shared / "samples/grammars").glob(pattern))
    assert len(paths) == count
    for path in paths:
        with pytest.raises(ModelError, match=cause):
            read_acceptor(path)


def test_every_language_model_has_the_ngrams_that_it_promises(shared):
    paths = [path for path in (shared / "samples").rglob("*") if path.suffix in (".arpa", ".lm")]
    assert len(paths) == 12
    for path in paths:
        promised = list(map(int, re.findall(rb"(?m)^ngram +\d= *(\d+)", path.read_bytes())))
        assert [len(order.cost) for order in read_ngrams(path).orders] == promised, path.name


def test_lexicons(shared):
    yesno = read_dictionaries([shared / "samples/kaldi/yesno/data/local/dict/lexicon.txt"], None)
    assert yesno == {"<SIL>": {("SIL",): 1}, "YES": {("Y",): 1}, "NO": {("N",): 1}}
    assert read_dictionaries([shared / "samples/ctc/flashlight/words.lst"], None)["you"] == {tuple("you|"): 1}


def test_logits_as_json(shared):
    matrix = parse_matrix((shared / "samples/ctc/pyctcdecode/libri_logits.json").read_bytes(), Limits())
    best = Recognizer.for_units([*" abcdefghijklmnopqrstuvwxyz'", "<blank>"]).decode_scores(matrix, kind="logits").best
    assert best.text.startswith("i have a good deal of will you remember")


def test_bare_floats_are_no_matrix(shared):
    with pytest.raises(InvalidInput, match=r"not \.npy or a Kaldi matrix"):
        parse_matrix((shared / "samples/ctc/flashlight/emission.bin").read_bytes(), Limits())


def test_a_recipes_gzipped_lattices_say_its_transcripts(shared, load):
    recipe = shared / "samples/kaldi/punjabi"
    said, model = parse_transcripts((recipe / "data/test/text").read_bytes()), load(recipe / "exp/tri1").model
    entries = lattice_entries((recipe / "exp/tri1/decode/lat.4.gz").read_bytes())
    heard = {key: read_lattice(read(), LatticeOptions(model=model)).best.text for key, read in entries}
    assert len(heard) == 80
    assert heard.items() <= said.items()
