"""Every tokenizer's units give the same words: with no lexicon, an n-gram model, a built graph and a grammar."""

import unicodedata

import numpy as np
import pytest

from support.folders import arpa_text, write_model
from support.vocabularies import spikes
from wordlattice import Aligner, KeywordStore, Recognizer
from wordlattice.building.builder import build_model
from wordlattice.building.recipe import Recipe
from wordlattice.core.errors import InvalidInput, ModelError
from wordlattice.recognizer.transcript_formats import Transcript, as_srt
from wordlattice.scoring.wer import Evaluation


def arpa(words):
    return arpa_text({("<s>",): (-99, 0), ("</s>",): (-1, None)} | {(word,): (-1, 0) for word in words})


# The tokens that are emitted, further units, and each word with its first token.
CONVENTIONS = {
    "bytes": ("▁se <0xC3> <0xB1> or ▁s e", "<0x41> <0x00> ▁ ▁or", {"señor": 0, "se": 4}),
    "subword-nmt": ("morn@@ ing good morn", "ing@@ good@@", {"morning": 0, "good": 2, "morn": 3}),
    "end-of-word": ("morn ing</w> good</w> morn</w>", "ing good", {"morning": 0, "good": 2, "morn": 3}),
    "wordpiece": ("morn ##ing good ing", "##good [CLS]", {"morning": 0, "good": 2, "ing": 3}),
    "byte-level": ("Ġse Ã ± or Ġs e", "Ġ Ċ", {"señor": 0, "se": 4}),
    "nfd-letters": ("s e n \u0303 o r | n o", "", {"señor": 0, "no": 7}),
    "nfd-units": ("s e n\u0303 o r | n o", "", {"señor": 0, "no": 6}),
    "jamo": (" ".join(unicodedata.normalize("NFD", "한국|말")), "", {"한국": 0, "말": 7}),
}


def recognizer_of(kind, folder, names, words):
    files = {"units.txt": "\n".join(names), "lm.arpa": arpa(words)}
    write_model(folder / "m", files, units="units.txt", language_model={"source": "lm.arpa"})
    if kind == "static":
        build_model(folder / "b", Recipe(units=folder / "m/units.txt", lm=folder / "m/lm.arpa", static=True))
    return (
        Recognizer.for_units(names) if kind == "free" else Recognizer.load(folder / ("b" if kind == "static" else "m"))
    )


@pytest.mark.parametrize("kind", ["free", "ngram", "static"])
@pytest.mark.parametrize("convention", CONVENTIONS)
def test_words_and_their_times(convention, kind, tmp_path):
    tokens, others, words = CONVENTIONS[convention]
    names = ["<blank>", *dict.fromkeys([*tokens.split(), *others.split()])]
    best = recognizer_of(kind, tmp_path, names, words).decode_scores(spikes(tokens.split(), names)).best
    assert [(word.word, word.start_frame) for word in best.words] == [(word, 4 * at) for word, at in words.items()]


@pytest.mark.parametrize("unknown", ["[UNK]", "<unk>"])
def test_an_emitted_unknown_is_shown(unknown):
    names = ["[PAD]", "|", "a", "b", "<s>", unknown]
    scores = spikes(["a", unknown, "b", "<s>", "|", unknown], names)
    assert Recognizer.for_units(names).decode_scores(scores).best.text == f"a{unknown}b {unknown}"


SENTENCE, WORDS = "明天上午我们在图书馆开会", ["明天", "上午", "我们", "在", "图书馆", "开会"]


@pytest.mark.parametrize("more", [[], ["<space>"], ["▁", "<unk>"]])
@pytest.mark.parametrize("kind", ["free", "ngram", "static"])
def test_chinese_needs_no_separator(kind, more, tmp_path):
    names = ["<blank>", *SENTENCE, *more]
    best = recognizer_of(kind, tmp_path, names, WORDS).decode_scores(spikes(SENTENCE, names)).best
    expected = list(SENTENCE) if kind == "free" else WORDS
    assert [(word.word, word.start_frame) for word in best.words] == [(w, 4 * SENTENCE.index(w)) for w in expected]


@pytest.mark.parametrize("kind", ["free", "ngram", "static"])
def test_latin_words_among_chinese(kind, tmp_path):
    names, tokens = ["<blank>", "<space>", *"打开吧wifon"], [*"打开wifi", "<space>", *"on吧"]
    best = recognizer_of(kind, tmp_path, names, ["打开", "wifi", "on", "吧"]).decode_scores(spikes(tokens, names)).best
    assert [word.word for word in best.words] == [*("打开" if kind == "free" else ["打开"]), "wifi", "on", "吧"]


@pytest.mark.parametrize("kind", ["free", "ngram", "static", "characters"])
def test_chinese_from_scores_to_hints_hits_subtitles_alignment_and_errors(kind, tmp_path):
    names = ["<blank>", "<unk>", *SENTENCE, "管", "<space>"]
    words = [*SENTENCE, "管"] if kind == "characters" else [*WORDS, "图书管"]
    recognizer, scores = recognizer_of(kind, tmp_path, names, words), spikes(SENTENCE, names)
    result = recognizer.decode_scores(scores, frame_shift=0.05, for_index=True)
    assert result.best.text == SENTENCE
    assert as_srt(Transcript(result.best.words, "a", result.duration)).splitlines()[2] == SENTENCE
    assert Evaluation(result, SENTENCE[:-1]).best.character_errors() == (1, 11)
    store = KeywordStore(tmp_path / "index.sqlite")
    store.put("i", "a", result)
    assert [(hit.text, hit.start) for hit in store.search("i", "图书馆").hits] == [("图书馆", 1.4)]
    store.close()
    aligned = Aligner(recognizer).align_scores(scores, SENTENCE).words
    assert "".join(word.word for word in aligned) == SENTENCE and (aligned[0].start_frame, aligned[-1].end_frame) == (
        0,
        46,
    )
    scores[36:38, [names.index("馆"), names.index("管")]] = np.log([0.45, 0.53])
    assert [recognizer.decode_scores(scores, hints=hints).best.text[7:10] for hints in ([], ["图书馆"])] == [
        "图书管",
        "图书馆",
    ]


def test_chinese_punctuation_that_the_ngram_model_lacks_is_kept(tmp_path):
    names, text = ["<blank>", *SENTENCE, "\uff0c", "。"], f"{SENTENCE[:4]}\uff0c{SENTENCE[4:]}。"
    assert recognizer_of("ngram", tmp_path, names, WORDS).decode_scores(spikes(text, names)).best.text == text


def test_fairseq_blank_is_its_first_marker(tmp_path):
    files = {"dict.ltr.txt": "| 90\nA 50\nB 40\n", "lm.arpa": arpa(["abba", "ab"])}
    recognizer = Recognizer.load(
        write_model(tmp_path, files, units="dict.ltr.txt", language_model={"source": "lm.arpa"})
    )
    scores = spikes("ABBA|AB", recognizer.model.units.names)
    assert recognizer.decode_scores(scores).best.text == "abba ab"


@pytest.mark.parametrize(
    ("names", "blank", "true"), [("<pad> <s> a b c |", None, 1), ("_ a b c | x", 0, 5), ("x a b c | _", -1, 0)]
)
def test_scores_that_contradict_the_blank(names, blank, true):
    names = names.split()
    scores = np.repeat(spikes("abc|cab", names, true), [1, 0, 1, 1] * 7, axis=0)
    with pytest.raises(InvalidInput, match=f"column {true}, '{names[true]}', wins 14, so it is probably the blank"):
        Recognizer.for_units(names, blank=blank).decode_scores(scores)


@pytest.mark.parametrize("blank", [-1, "-1", 3])
def test_an_unlisted_blank_in_a_folder_and_a_build(blank, tmp_path):
    scores = spikes("ab b", [" ", "a", "b", ""], 3)
    write_model(tmp_path / "m", {"units.txt": "  0\na 1\nb 2", "lm": arpa(["ab", "b"])}, units="units.txt", blank=blank)
    build_model(tmp_path / "b", Recipe(units=tmp_path / "m/units.txt", lm=tmp_path / "m/lm", blank=str(blank)))
    assert [Recognizer.load(tmp_path / name).decode_scores(scores).best.text for name in "mb"] == ["ab b"] * 2


@pytest.mark.parametrize("blank", ["<blk>", "%"])
def test_a_ctc_graph_with_no_blank_stated(blank, tmp_path):
    names = [blank, "|", *"abcde"]
    write_model(tmp_path, {"units.txt": "\n".join(names), "lm": arpa(["abc", "de", "bead"])})
    build_model(tmp_path / "b", Recipe(units=tmp_path / "units.txt", lm=tmp_path / "lm", blank=blank, static=True))
    write_model(tmp_path / "b", {}, graph="TLG.fst", words="words.txt", units="units.txt", word_separator="|")
    if blank == "%":
        with pytest.raises(ModelError, match="CTC graph whose blank is column 0"):
            Recognizer.load(tmp_path / "b")
    else:
        words = Recognizer.load(tmp_path / "b").decode_scores(spikes("abc|de", names)).best.words
        assert [(word.word, word.start_frame, word.end_frame) for word in words] == [("abc", 0, 10), ("de", 16, 22)]


def test_the_topology_alone_is_no_graph(tmp_path):
    files = {"tokens.txt": "<blk> 0\n▁a 1\nb 2\n#0 3\n", "H.txt": "0 0 1 0\n0 1 2 2\n1 1 2 0\n1 0 1 0\n0\n1\n"}
    write_model(tmp_path, files, graph="H.txt", words="tokens.txt", units="tokens.txt", word_labels="start")
    with pytest.raises(ModelError, match="leave `graph` and `words` out"):
        Recognizer.load(tmp_path)
