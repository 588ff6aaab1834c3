"""Graphs built for Kaldi systems, against those that Kaldi built."""

import re
import shutil
import subprocess

import pytest

from support.commands import failure, output
from wordlattice.decoder.options import SearchOptions
from wordlattice.fst.fst import GARBAGE, Acceptor
from wordlattice.recognizer.recognizer import Recognizer


def table(path):
    return {key: rest.strip() for key, _, rest in (line.partition(" ") for line in path.read_text().splitlines())}


def timed(result):
    return [(word.word, word.start_frame, word.end_frame) for word in result.best.words]


@pytest.fixture(scope="module")
def digits(shared):
    return shared / "reference/kaldi-digits"


@pytest.mark.parametrize(
    ("base", "expected", "language", "scale"),
    [
        ("kaldi-digits/model", "kaldi-digits/expected", ("--lm", "lm.arpa"), 0.1),
        ("kaldi-digits/model-lda", "kaldi-digits/expected-lda", ("--grammar", "G.fst"), 0.1),
        ("kaldi-nnet3/model", "kaldi-nnet3/expected", ("--lm", "lm.arpa"), 1),
    ],
)
def test_a_built_hclg_gives_kaldis_words_times_and_costs(digits, load, tmp_path, base, expected, language, scale):
    base, expected, sources = digits.parent / base, digits.parent / expected, digits / "model"
    output("build", tmp_path, "--base", base, "--lexicon", sources / "lexicon.txt", language[0], sources / language[1])
    ours, theirs, words = load(tmp_path), load(base), table(expected / "best.txt")
    options = SearchOptions(beam=60, acoustic_scale=scale)
    for key, cost in table(expected / "best.graph_cost").items():
        result, own = (one.decode_audio(base.parent / f"wav/{key}.wav", options=options) for one in (ours, theirs))
        assert result.best.text == words[key] and timed(result) == timed(own)
        assert result.best.cost.graph == pytest.approx(float(cost), abs=0.05)
    assert len(ours.model.search_space.graph.states) < 1.25 * len(theirs.model.search_space.graph.states)


def test_kaldis_own_tools_decode_and_align_with_a_built_graph(digits, kaldi_tool, tmp_path):
    output("build", tmp_path, "--base", digits / "model", "--lm", digits / "model/lm.arpa")

    def tool(name, *arguments):
        return subprocess.run([kaldi_tool(name), *arguments], cwd=tmp_path, capture_output=True, check=True).stdout

    assert re.search(rb"^accessible +y\ncoaccessible +y", tool("fstinfo", "HCLG.fst"), re.MULTILINE)
    scores = f"ark:{digits}/expected/loglikes.ark"
    tool("latgen-faster-mapped", "--beam=60", "--acoustic-scale=0.1", "final.mdl", "HCLG.fst", scores, "ark:lat")
    tool("lattice-1best", "--acoustic-scale=0.1", "ark:lat", "ark:best")
    tool("lattice-align-words", "phones/word_boundary.int", "final.mdl", "ark:best", "ark:aligned")
    names = {label: word for word, label in table(tmp_path / "words.txt").items()}
    rows = [
        [*row[:4], names[row[4]]]
        for row in map(str.split, tool("nbest-to-ctm", "ark:aligned", "-").decode().splitlines())
    ]
    assert rows == [line.split() for line in (digits / "expected/words.ctm").read_text().splitlines()]


def test_phones_without_word_positions_and_a_lexicon_that_is_only_l_fst(shared, load, tmp_path):
    yesno, base = shared / "samples/kaldi/yesno", tmp_path / "base"
    output(
        "build",
        tmp_path / "m",
        "--base",
        yesno,
        "--grammar",
        yesno / "data/lang/G.fst",
        "--words",
        yesno / "exp/mono/graph/words.txt",
    )
    shutil.copytree(tmp_path / "m", base, ignore=shutil.ignore_patterns("build.json", "align_lexicon.int"))
    shutil.copyfile(yesno / "data/lang/L_disambig.fst", base / "L_disambig.fst")
    shutil.copyfile(yesno / "exp/mono/graph/words.txt", base / "words.txt")
    loop = Acceptor.of(["", "NO", "YES"], [0, 0], [0, 0], [1, 2], [1.1, 1.1], [1.1])
    theirs, ours, new = (
        load(yesno / "exp/mono"),
        load(tmp_path / "m"),
        Recognizer(load(base).model.restricted_to(loop)),
    )
    for file in sorted(yesno.glob("waves_yesno/*.wav"))[:4]:
        own, result = theirs.decode_audio(file), ours.decode_audio(file)
        assert len(own.best.words) >= 8 and timed(result) == timed(own) == timed(new.decode_audio(file))
        assert result.best.cost.graph == pytest.approx(own.best.cost.graph, abs=0.05)


def test_garbage_takes_the_place_of_a_word(digits, load):
    model = load(digits / "model").model
    acceptor = Acceptor.of(
        ["", "three", GARBAGE, "six"], range(3), range(1, 4), range(1, 4), [0] * 3, [float("inf")] * 3 + [0]
    )
    words = Recognizer(model.restricted_to(acceptor)).decode_audio(digits / "wav/utt01.wav").best.words
    middle = (digits / "expected/words.ctm").read_text().splitlines()[1].split()
    assert [word.word for word in words] == ["three", GARBAGE, "six"]
    assert words[1].start < float(middle[2]) + float(middle[3]) / 2 < words[1].end


def test_a_bare_tree_and_model_need_their_phones(digits, load, tmp_path):
    (tmp_path / "bare").mkdir()
    shutil.copyfile(digits / "model/final.mdl", tmp_path / "bare/final.mdl")
    build = ("build", tmp_path / "m", "--base", tmp_path / "bare", "--lexicon", digits / "model/lexicon.txt")
    assert "no `tree`" in failure(*build)
    shutil.copyfile(digits / "model/tree", tmp_path / "bare/tree")
    assert "--phones" in failure(*build)
    output(*build, "--phones", digits / "model/phones.txt")
    assert output("decode", "-m", tmp_path / "m", digits / "expected/loglikes.ark").startswith("utt01 three nine six\n")
