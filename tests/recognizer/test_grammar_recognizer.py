"""Decoding under phrases and grammars."""

import itertools
import math
import re

import numpy as np
import pytest
from typer.testing import CliRunner

from support.folders import LETTERS, codes, npy, peak, toy_model
from support.graphs import model_of
from support.oracles import ctc_words
from support.servers import running_server
from wordlattice import Recognizer
from wordlattice.cli.main import app
from wordlattice.core.errors import InvalidInput
from wordlattice.decoder.options import SearchOptions
from wordlattice.models.bundled import bundled_graphs
from wordlattice.recognizer.grammar import GrammarRecognizer, letters_in
from wordlattice.scores.read import parse_matrix
from wordlattice.service.grammars import GrammarCache

JSGF = "#JSGF V1.0; grammar g; public <a> = {};"
DIGITS = "zero one two three four five six seven eight nine".split()  # noqa: SIM905


def spoken(text):
    return peak(["_", *(frame for letter in text.upper().replace(" ", "|") for frame in (letter, "_"))])


def only(recognizer, *phrases):
    return GrammarRecognizer.of_phrases(recognizer, phrases)


def under(recognizer, rule):
    return GrammarRecognizer.of_grammar(recognizer, JSGF.format(rule))


@pytest.mark.parametrize("seed", range(8))
def test_each_sentence_costs_its_best_alignment_and_its_weight(seed):
    units, chances = ["<pad>", "|", "a", "b"], {"a": 3 / 8, "a b": 3 / 8, "bb": 1 / 8, "ab": 1 / 8}
    scores = np.log(np.random.default_rng(seed).dirichlet(np.full(4, 9), 6))
    best = {}
    for columns in itertools.product(range(4), repeat=6):
        text = " ".join(word for word, _, _ in ctc_words([units[column] for column in columns]))
        if text in chances:
            best[text] = min(best.get(text, math.inf), -scores[range(6), columns].sum() - math.log(chances[text]))
    restricted = under(Recognizer.for_units(units), "/3/ a [b] | (bb | ab)")
    result = restricted.decode_scores(scores, options=SearchOptions(beam=99, lattice_beam=99))
    assert {found.text: found.cost.total for found in result.nbest()} == pytest.approx(best, abs=1e-3)


def test_a_listed_phrase_comes_back_as_it_was_written(toy):
    result = only(toy, "Call André!", "call Zorb", "text twenty-one").decode_scores(spoken("call andre"))
    assert (result.best.text, codes(result)) == ("Call André", [])
    assert result.best.confidence > 0.95 and min(word.confidence for word in result.best.words) > 0.95
    assert only(toy, "yes", "twenty-one").decode_scores(spoken("twenty one")).best.text == "twenty one"


@pytest.mark.parametrize("speech", ["cat", "the cat sat", "", "yes no", "yes in the hat"])
def test_unrelated_speech_is_no_match(toy, speech):
    result = only(toy, "YES", "NO").decode_scores(spoken(speech))
    assert (result.best.text, result.best.confidence, codes(result)) == ("", 0, ["no_match"])
    assert result.index() == result.character_index() == result.path() == [] and len(result.nbest()) == 1


def test_two_phrases_that_sound_alike_share_the_confidence(toy):
    result = only(toy, "cat", "cap").decode_scores(peak(["C", "A", {"T": 0.5, "P": 0.5}]))
    assert [found.confidence for found in result.nbest()] == pytest.approx([0.5, 0.5], abs=0.03)
    assert [entry.confidence for entry in result.index()] == pytest.approx([0.5, 0.5], abs=0.03)


def test_a_doubtful_word_lowers_its_own_confidence(toy):
    best = only(toy, "turn right").decode_scores(spoken("turn rabht")).best
    assert best.text == "turn right" and best.confidence < 0.8
    assert best.words[0].confidence > 0.95 > 0.8 > best.words[1].confidence


def test_words_are_never_paired_as_the_grammar_forbids(toy):
    result = only(toy, "CALL MOM", "TEXT DAD").decode_scores(spoken("call dad"))
    assert (result.best.text, codes(result)) == ("", ["no_match"])
    assert re.search("the nearest is '(CALL MOM|TEXT DAD)'", result.warnings[0].message)


@pytest.mark.parametrize("scores", [peak("C A L _ L"), spoken("call"), peak("C A L _ L" + " _" * 30)])
def test_half_a_phrase_is_marked_incomplete(toy, scores):
    result = only(toy, "CALL MOM", "TEXT DAD").decode_scores(scores)
    assert (result.best.text, result.best.confidence) == ("CALL", 0)
    assert codes(result) == ["no_final_state", "no_match"]


def test_silence_matches_a_grammar_that_allows_it(toy):
    for scores in (spoken(""), peak("_")):
        assert codes(under(toy, "[yes]").decode_scores(scores)) == []
        assert codes(under(toy, "yes").decode_scores(scores)) == ["no_match"]


def test_garbage_takes_any_words(toy):
    result = under(toy, "<GARBAGE> help <GARBAGE>").decode_scores(spoken("do help me now"))
    assert re.fullmatch(r"\[unk\] help( \[unk\])+", result.best.text) and codes(result) == []


def test_unknown_words_are_named_and_their_phrases_left_out(toy):
    result = only(toy, "cat", "qzx9 cat", "a & b").decode_scores(spoken("cat"))
    assert result.best.text == "cat" and codes(result) == ["unknown_words"]
    assert "qzx9" in result.warnings[0].message and "&" in result.warnings[0].message
    with pytest.raises(InvalidInput, match="can't produce: qzx9"):
        only(toy, "qzx9")


def test_hints_work_within_a_grammar(toy):
    restricted, scores = only(toy, "cat", "cap"), peak(["C", "A", {"T": 0.7, "P": 0.3}])
    assert [restricted.decode_scores(scores, hints=hints).best.text for hints in ([], ["CAP"])] == ["cat", "cap"]


def test_word_pieces_take_a_grammar():
    units = ["<pad>", "▁ca", "▁m", "▁", "ll", "om", "l", "o", "m"]
    restricted = only(Recognizer.for_units(units), "call mom", "mom")
    assert restricted.decode_scores(peak("▁ca ll _ ▁m o m", units)).best.text == "call mom"


def test_a_built_hmm_takes_any_word_of_its_lexicon(load, tmp_path):
    units = ["sil", "y", "eh", "s", "n", "ow", "g"]
    files = {"units": "\n".join(units), "lexicon": "yes y eh s\nno n ow\ngo g ow\n", "text": "yes\nno\n"}
    command = ["build", str(tmp_path / "model"), "--states", "1"]
    for name, content in files.items():
        (tmp_path / name).write_text(content)
        command += [f"--{name}", str(tmp_path / name)]
    assert CliRunner().invoke(app, command, catch_exceptions=False).exit_code == 0
    restricted = only(load(tmp_path / "model"), "go yes", "no", "stop")
    for frames, text, more in (("sil g ow y eh s", "go yes", []), ("sil y eh s sil", "", ["no_match"])):
        result = restricted.decode_scores(np.repeat(peak(frames, units), 4, axis=0))
        assert (result.best.text, codes(result)) == (text, ["unknown_words", *more])


def test_a_graph_with_no_lexicon_keeps_to_the_phrases(load, sample):
    demo = load(bundled_graphs() / "demo")
    scores = parse_matrix((sample.parent / "demo-scores.csv").read_bytes(), demo.limits, None, demo.model.units.names)
    said = demo.decode_scores(scores).best.text
    assert only(demo, said, "no no", "maybe").decode_scores(scores).best.text == said
    assert codes(only(demo, "no no", "[unk]").decode_scores(scores)) == ["unknown_words", "no_match"]


def test_the_cache_drops_the_grammar_used_longest_ago(toy):
    cache = GrammarCache(600_000)
    first, second = (cache.restrict(toy, [word], None) for word in "ab")
    assert cache.restrict(toy, ["a"], None) is first
    cache.restrict(toy, ["c"], None)
    assert cache.restrict(toy, ["a"], None) is first and cache.restrict(toy, ["b"], None) is not second
    assert cache.restrict(toy, [], None) is toy


def test_a_kaldi_model_takes_a_grammar_and_refuses_other_digits(shared, load):
    folder = shared / "reference/kaldi-digits"
    recognizer, found, refused = load(folder / "model"), 0, 0
    said = dict(line.lower().split(maxsplit=1) for line in (folder / "text").read_text().splitlines())
    right = only(recognizer, *said.values())
    for key, text in said.items():
        found += right.decode_audio(folder / f"wav/{key}.wav").best.text == text
        others = under(recognizer, f"({' | '.join(set(DIGITS) - set(text.split()))})+")
        refused += "no_match" in codes(others.decode_audio(folder / f"wav/{key}.wav"))
    assert found >= 11 and refused >= 10, (found, refused)


def test_the_card_phrases_decode_without_error(shared, en):
    folder = shared / "speech/pocketsphinx/cards"
    restricted = GrammarRecognizer.of_grammar(en, (folder / "cards.gram").read_bytes())
    said = re.findall(r"<s> (.*?) +</s> \((\d+)\)", (folder / "cards.transcription").read_text())
    assert len(said) == 5
    for text, name in said:
        result = restricted.decode_audio(folder / f"{name}.wav")
        assert (result.best.text, codes(result)) == (text, [])
    assert codes(restricted.decode_audio(next((folder.parent / "librivox").glob("*.wav")))) == ["no_match"]


def test_requests_carry_phrases_and_grammars(tmp_path):
    toy_model(tmp_path / "graphs/toy")
    with running_server(tmp_path, "--graphs", tmp_path / "graphs") as client:

        def post(files=None, speech="call mom", **fields):
            return client.post("/v1/decode", files={"scores": npy(spoken(speech)), **(files or {})}, data=fields)

        grammar = JSGF.format("(call | text) (mom | dad)")
        for reply in (
            post(phrases=["call mom", "text dad"]),
            post({"phrases": b"\xef\xbb\xbfcall mom\r\n\r\ntext dad\r\n"}),
            post(grammar=grammar),
            post({"grammar": grammar.encode("utf-16")}),
            post(grammar=grammar, units=LETTERS),
            client.post("/v1/decode", json={"scores": spoken("call mom").tolist(), "grammar": grammar}),
        ):
            assert (reply.json()["text"], reply.json()["warnings"]) == ("call mom", [])
        for speech in ("a hat", "call"):
            missed = post(speech=speech, grammar=grammar, include="nbest,lattice,index,path,confusions").json()
            assert "no_match" in [warning["code"] for warning in missed["warnings"]] and missed["confidence"] == 0
        for form in ("text", "srt", "ctm", "textgrid", "kaldi", "slf", "dot", "svg"):
            assert post(speech="a hat", grammar=grammar, format=form).status_code == 200, form
        assert post(speech="a hat").json()["text"] == "a hat"
        for fields, message in (
            ({"grammar": JSGF.format("x <a> y | z")}, "not finite-state"),
            ({"grammar": "#ABNF 1.0;\nlanguage en; public $a = $<other.gram>;"}, "never fetched"),
            ({"grammar": "#ABNF 1.0;\nlanguage en; public $a = (x<9999>)<9999>;"}, "over 300000"),
            ({"grammar": grammar, "phrases": ["x"]}, "not both"),
            ({"phrases": [" "]}, "blank"),
        ):
            reply = post(**fields)
            assert reply.status_code == 422 and message in reply.json()["detail"]


def test_the_threshold_of_no_match_can_be_set(toy):
    commands, scores = GrammarRecognizer.of_phrases(toy, ["the cat"]), peak("A | D D O G | R U N S")
    assert codes(commands.decode_scores(scores)) == ["no_match"]
    assert commands.with_min_fit(0).decode_scores(scores).best.text == "the cat"
    assert codes(commands.with_min_fit(1).decode_scores(peak("T H E | C A T"))) == ["no_match"]
    assert commands.decode_scores(peak("T H E | C A T")).best.text == "the cat"


@pytest.mark.parametrize(
    ("word", "letters"), [("room", 4), ("café", 4), ("кот", 3), ("한국어", 8), ("图书", 6), ("かな", 4)]
)
def test_a_words_length_goes_by_its_sounds_in_any_script(word, letters):
    assert letters_in(word) == letters


def test_a_large_vocabulary_that_imitates_unclear_speech_does_not_reject_it(load, tmp_path):
    """The graph's rare words fit better than those that were said, but cost nearly as much as they gain."""
    arcs = [(0, 0, 0, "said", 2), (0, 0, 1, "rare", 12), (0, 0, 2, "other", 12)]
    scores = [[-14, 0, -40]] * 3
    commands = GrammarRecognizer.of_phrases(load(model_of(tmp_path, arcs, {0: 0})), ["said said said", "other " * 3])
    assert commands.decode_scores(scores).best.text == "said said said"
    assert codes(commands.decode_scores([[-40, 0, -40]] * 3)) == ["no_match"]
