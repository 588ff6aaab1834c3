"""The fuzzer's targets under seeded damage, which needs no atheris, and the kinds of fault that fuzzing has found."""

import random
import struct

import numpy as np
import pytest

from fuzzing.mutating import mutated
from fuzzing.targets import targets
from wordlattice.core.errors import WordlatticeError

TRIES = {"graph": 20, "lookahead": 20, "ngram": 4, "gmm": 10, "chain": 8, "network": 2}
TRIES |= {"lattice": 50, "scores/matrix": 50, "audio": 30, "grammar": 40, "text": 50}
LONG = 2_000_000  # a pattern that goes back over so long a field takes hours


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    with targets(tmp_path_factory.mktemp("fuzzing")) as made:
        yield made


@pytest.mark.parametrize(("group", "tries"), TRIES.items())
def test_a_damaged_file_gives_a_sound_result_or_our_error(group, tries, table):
    verdicts = set()
    for name, target in table.items():
        if name.startswith(group):
            assert target.accepts(target.seed), name
            chance = random.Random(name)
            verdicts |= {target.accepts(mutated(target.seed, chance)) for _ in range(tries)}
    assert verdicts == {True, False}


def real(number):
    return struct.pack("<f", number)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("lattice/words:2", b"logmass=0.5", b"logmass=inf", "line 6 .* too large a `logmass=`"),
        ("lattice/words:2", b"tscale=0.5", b"tscale=inf", "a time that is negative or too large"),
        ("lattice/words:2", b"prscale=2", b"prscale=inf", "a cost that is NaN"),
        ("grammar/rules:0", b"/3/", b"/" + LONG * b"9" + b"x/", "a weight or probability is a number"),
        ("graph/g.fst:0", None, b"0 0 1 " + LONG * b"9" + b"x\n0", "is not in the table"),
        ("gmm/conf/mfcc.conf:0", b"ceps=2", b"ceps=2" + LONG * b" " + b"x", "option num_ceps"),
        ("network/export:0", b"input=norm", b"input=norm" + LONG * b" " + b"x", "descriptor .* is malformed"),
        ("scores/matrix:7", real(8), real(np.inf), "cut short or damaged"),
        ("gmm/final.mat:0", b"0.25", b"3e38", r"final.mat: the matrix .* beyond 1e\+15"),
        ("gmm/final.mat:1", real(0.25), b"\1\0\x80\x7f", "final.mat: the matrix .* NaN"),
        ("gmm/final.mdl:0", b"<INV_VARS> [ \n0.25", b"<INV_VARS> [ \n1e-320", "final.mdl: the mixture"),
        ("gmm/final.mdl:0", b"<WEIGHTS> [ 0.25", b"<WEIGHTS> [ inf", "final.mdl: the mixture"),
        ("gmm/final.mdl:1", b"\xff" * 4 + bytes(4), b"\xff" * 8, "its topology is damaged"),
        ("gmm/conf/decode.config:0", b"11.0", b"11,5", "option beam is '11,5'"),
        ("chain/final.mdl:0", b"-0.7", b"nan", "its transition model has a number that is NaN"),
        ("chain/final.mdl:0", b"-0.7", b"0.7", "a probability above 1"),
        ("chain/tree:0", b"2 1 ToPdf", b"822083586 1 ToPdf", "tree: its context has 822083586 phones"),
        ("chain/phones/align_lexicon.int:0", None, b"\n", "align_lexicon.int: it holds no words"),
        ("network/ivector/final.ie:0", b"10.0", b"nan", "final.ie: the extractor has a number that is NaN"),
        ("network/ivector/global_cmvn.stats:0", b"10.0", b"1e-320", "global_cmvn.stats: it counts no frames"),
        ("network/ivector/online_cmvn.conf:0", b"=5", b"=" + b"9" * 19, "option cmn_window"),
        ("network/conf/online.conf:0", b"mfcc.conf", b"x" * 300, "which the folder lacks"),
        ("network/export:0", b"<BiasParams> [ 0.25", b"<BiasParams> [ nan", "node 'tdnn': .* NaN"),
        ("network/export:0", b"<NumBlocks> 2", b"<NumBlocks> 99999", "it takes 99999 values"),
        ("network/export:0", b"<HeightOut> 2", b"<HeightOut> 2147483647", "the HeightOut of a .* from 0 to"),
        ("network/export:0", b"dim=2", b"dim=2147483647", "the dim of 'input' .* from 0 to"),
        ("network/export:0", b"[ -3 0 ]", b"F", r"numbers between \[ and \]"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named_by_the_reader(name, old, new, message, table):
    seed, run = table[name]
    with pytest.raises(WordlatticeError, match=message):
        run(new if old is None else seed.replace(old, new, 1))


def test_a_sphinx_model_with_a_weight_that_is_no_number_is_refused(table):
    seed, run = table["ngram/sphinx:0"]
    with pytest.raises(WordlatticeError, match="cut short or damaged"):
        run(seed[:48] + real(np.nan) + seed[52:])
