"""Subtitles, TextGrids and unspaced text as transcripts."""

import pytest

from support.folders import LETTERS, arpa_text, peak, write_model
from wordlattice import Aligner, Recognizer
from wordlattice.building.builder import build_model
from wordlattice.building.recipe import Recipe
from wordlattice.core.errors import InvalidInput
from wordlattice.text.scripts import segment_by_lexicon
from wordlattice.text.tokenize import tokenize

SRT = """1
00:00:10,000 --> 00:00:12,000 X1:1 X2:2 Y1:3 Y2:4
{\\an8}<i>Good morning.
How are</i> you?

2
00:00:12,500 --> 00:00:13,000
[BELL RINGS]

3
00:00:14,000 --> 00:00:15,000
PILOT: <font color="#ff0000">Fine</font>, thanks.

"""
VTT = """WEBVTT - a talk
Kind: captions

STYLE
::cue { color: red }

NOTE checked by
the editor

first
00:10.000 --> 00:12.000 line:0
<v Ann Lee>Good morning.</v>
How <00:11.000><c.loud>are</c> you?

00:14.000 --> 00:15.000
<v Bob>Fine,&nbsp;thanks.

"""
WORDS = ["Good", "morning.", "How", "are", "you?", "Fine,", "thanks."]


def aligned(transcript, said="GOOD MORNING HOW ARE YOU * FINE THANKS"):
    """A letter takes 0.02 s, and a star is a pause of 3 s."""
    tokens = [token for word in said.split() for token in ("_" * 300 if word == "*" else "_".join(word) + "_|_")]
    return Aligner(Recognizer.for_units(LETTERS)).align_scores(2 * peak(tokens), transcript)


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff\r\n" + text.replace("\n", "\r\n").rstrip()])
def test_subrip_keeps_its_cues_and_markup(saved):
    result = aligned(saved(SRT))
    assert [(word.word, word.status) for word in result.words] == [(word, "aligned") for word in WORDS]
    assert result.write("srt") == (
        SRT.replace("00:00:10,000 --> 00:00:12,000", "00:00:00,000 --> 00:00:01,000")
        .replace("00:00:12,500 --> 00:00:13,000", "00:00:02,188 --> 00:00:03,188")
        .replace("00:00:14,000 --> 00:00:15,000", "00:00:03,500 --> 00:00:03,710")
    )
    assert "00:00:02.188 --> 00:00:03.188\n[BELL RINGS]" in result.write("vtt")


def test_webvtt_gives_only_its_spoken_text_and_keeps_the_rest():
    result = aligned(VTT)
    assert [(word.word, word.status) for word in result.words] == [(word, "aligned") for word in WORDS]
    assert [word.line for word in result.words] == [12, 12, 13, 13, 13, 16, 16]
    assert result.write("vtt") == (
        VTT.replace("00:10.000 --> 00:12.000", "00:00:00.000 --> 00:00:01.000")
        .replace("<00:11.000>", "<00:00:00.500>")
        .replace("00:14.000 --> 00:15.000", "00:00:03.500 --> 00:00:03.710")
    )
    assert "Good morning.\nHow are you?\n\n2\n00:00:03,500" in result.write("srt")


def short_textgrid(**tiers):
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", 0, 9, "<exists>", len(tiers)]
    for name, spans in tiers.items():
        lines += ['"IntervalTier"', f'"{name}"', 0, 9, len(spans)]
        lines += [part for start, end, text in spans for part in (start, end, f'"{text}"')]
    return "\r\n".join(map(str, lines))


def test_a_textgrid_gives_its_words_or_its_speakers_in_turn():
    assert tokenize(aligned(VTT).write("textgrid")).words == WORDS
    ann, bob = [(0, 2, "Good morning."), (2, 5, ""), (5, 9, "Fine, thanks.")], [(2, 5, "How are you?")]
    assert tokenize(short_textgrid(Ann=ann, Bob=bob, phones=[(0, 9, "g")])).words == WORDS


@pytest.mark.parametrize(
    ("transcript", "message"),
    [
        (VTT.replace("00:14.000", "00:1x.000"), "line 15"),
        (SRT.replace("00:00:12,500", "00:00:12,5x0"), "line 7"),
        (short_textgrid(said=[(0, 9, "hallo")], english=[(0, 9, "hello")]), "'said', 'english' cover the same time"),
        ('File type = "ooTextFile"\nObject class = "Sound"\n', "damaged TextGrid"),
        ("[Script Info]\nTitle: a talk", "format can't be read"),
        ('{"words": []}', "format can't be read"),
    ],
)
def test_what_could_be_misread_is_refused(transcript, message):
    with pytest.raises(InvalidInput, match=message):
        tokenize(transcript)


def test_chinese_is_aligned_by_character_unless_it_comes_in_words():
    said = "明天上午十点我们在图书馆开会"
    units = ["<pad>", *dict.fromkeys(said)]
    aligner, scores = Aligner(Recognizer.for_units(units)), 2 * peak(list("_".join(said)), units)
    text = "明天上午10点\uff0c我们在「图书馆」开会。"
    result = aligner.align_scores(scores, text, language="zh")
    words = [*"明天上午", "10", "点\uff0c", *"我们在", "「图", "书", "馆」", "开", "会。"]
    assert [(word.word, word.start_frame) for word in result.words] == list(zip(words, range(0, 28, 2), strict=True))
    assert result.write("text") == text + "\n" and not result.warnings
    result = aligner.align_scores(scores, "明天 上午 十点 我们 在 图书馆 开会")
    assert [word.start_frame for word in result.words] == [0, 4, 8, 12, 16, 18, 24]


def test_a_built_model_aligns_unspaced_text(tmp_path):
    words = ["我们", "在", "图书馆"]
    names, grams = ["<pad>", *"".join(words)], {(word,): (-1, 0) for word in ("<s>", "</s>", *words)}
    write_model(tmp_path, {"units.txt": "\n".join(names), "lm.arpa": arpa_text(grams)})
    build_model(tmp_path / "built", Recipe(units=tmp_path / "units.txt", lm=tmp_path / "lm.arpa", static=True))
    result = Aligner.load(tmp_path / "built").align_scores(2 * peak(list("_".join(names[1:])), names), "".join(words))
    assert [(word.word, word.start_frame) for word in result.words] == list(
        zip(names[1:], range(0, 12, 2), strict=True)
    )


@pytest.mark.parametrize(
    ("units", "said", "starts"),
    [("morn@@ ing señor", "señor morn@@ ing", [0, 1]), ("▁se <0xC3> <0xB1> or ▁morning", None, [0, 4])],
)
def test_pieces_of_other_conventions(units, said, starts):
    names = ["<pad>", *units.split()]
    result = Aligner(Recognizer.for_units(names)).align_scores(2 * peak(said or units, names), "Señor, morning!")
    assert [(word.spoken, word.start_frame) for word in result.words] == list(
        zip(["señor", "morning"], starts, strict=True)
    )


def test_a_lexicon_cuts_unspaced_text_into_its_words():
    lexicon = {"研究", "研究生", "生命", "起源", "的"}
    assert segment_by_lexicon("研究生命的起源吗", lexicon.__contains__) == ["研究", "生命", "的", "起源", "吗"]


def test_a_word_may_be_said_by_its_neighbours():
    result = aligned("It was $5 million on 4 May.", "IT WAS FIVE MILLION DOLLARS ON THE FOURTH OF MAY")
    assert [word.spoken for word in result.words[2:6]] == ["FIVE", "MILLION DOLLARS", "ON", "THE FOURTH OF"]
