import re

import numpy as np
import pytest

from wordlattice.recognizer.records import Word
from wordlattice.recognizer.transcript_formats import Transcript, as_ctm, as_srt, as_text, as_textgrid, as_vtt
from wordlattice.recognizer.turns import by_turns


def words(*timed):
    return [Word(word, start, end, 0, 0, 0.5) for word, start, end in timed]


def said(speech, recording="r", **more):
    return Transcript(speech, recording, 4000, **more)


SPEECH = words(("good", 0.2, 0.5), ("morning", 0.5, 1.3), ("yes", 3659.9996, 3660.4))


def test_each_format():
    assert as_text(said(SPEECH)) == "good morning yes\n"
    assert as_ctm(said(SPEECH, "my call")).splitlines()[0] == "my_call 1 0.200 0.300 good 0.5000"
    srt = "1\n00:00:00,200 --> 00:00:01,300\ngood morning\n\n2\n01:01:00,000 --> 01:01:00,400\nyes\n\n"
    assert as_srt(said(SPEECH)) == srt
    assert as_vtt(said(SPEECH[:2])) == "WEBVTT\n\n00:00:00.200 --> 00:00:01.300\ngood morning\n\n"
    assert [write(said([])) for write in (as_text, as_ctm, as_srt, as_vtt)] == ["\n", "", "", "WEBVTT\n\n"]


def test_words_stay_text():
    odd = words(("<b>&-->{\\an8}", 0, 1), ("a\u2028\u2028b c", 1, 2))
    assert as_vtt(said(odd)).splitlines()[3] == "&lt;b&gt;&amp;--&gt;{\\an8} a b c"
    assert not set("<>{}") & set(as_srt(said(odd)).splitlines()[2])
    assert [len(line.split()) for line in as_ctm(said(odd, ";;a\nb")).splitlines()] == [6, 6]


@pytest.mark.parametrize("seed", range(10))
def test_cues_are_readable_and_break_at_pauses(seed):
    rng = np.random.default_rng(seed)
    gaps = rng.choice([0, 0.1, 0.3, 1.5], 300, p=[0.8, 0.1, 0.06, 0.04])
    ends = np.cumsum(gaps + 0.3)
    speech = words(*((f"{n}" + "x" * rng.integers(8), end - 0.3, end) for n, end in enumerate(ends)))
    cues = [cue.split("\n")[1:] for cue in as_srt(said(speech)).strip().split("\n\n")]
    assert " ".join(line for cue in cues for line in cue[1:]) == " ".join(word.word for word in speech)
    assert all(len(cue) <= 3 and max(map(len, cue[1:])) <= 42 for cue in cues)
    times = [time for cue in cues for time in cue[0].split(" --> ")]
    assert times == sorted(times)
    assert {speech[n].word for n in np.flatnonzero(gaps > 1)} <= {cue[1].split()[0] for cue in cues}


def test_a_line_break_begins_a_cue():
    assert as_vtt(said(SPEECH[:2], breaks={1})).split("\n")[3::3] == ["good", "morning"]


def praat_values(text):
    """Praat reads a text file as its free-standing numbers and quoted strings, and passes over the rest."""
    found = re.findall(r'"(?:[^"]|"")*"|(?<!\S)[\d.]+(?!\S)', text)
    return [value[1:-1].replace('""', '"') if value[0] == '"' else float(value) for value in found]


def test_a_textgrid_covers_the_recording_and_loses_no_word():
    speech = words(('"so"', 0.2, 0.5), ("brief", 0.5, 0.5), ("a\nb", 0.5, 1), ("last", 4000, 4000))
    missing = words(("not", 1, 1), ("said", 1, 1))
    assert praat_values(as_textgrid(said(speech, phones=[(0, 0.5, "s")], missing=missing))) == [
        *("ooTextFile", "TextGrid", 0, 4000, 3),
        *("IntervalTier", "words", 0, 4000, 4, 0, 0.2, "", 0.2, 0.5, '"so"', 0.5, 1, "brief a b", 1, 4000, "last"),
        *("IntervalTier", "phones", 0, 4000, 2, 0, 0.5, "s", 0.5, 4000, ""),
        *("TextTier", "not_in_audio", 0, 4000, 1, 1, "not said"),
    ]
    assert praat_values(as_textgrid(said([])))[4:] == [1, "IntervalTier", "words", 0, 4000, 1, 0, 4000, ""]


def evenly(parts, start=0.0, step=0.25):
    return words(*((part, start + n * step, start + (n + 1) * step) for n, part in enumerate(parts)))


def cue_lines(speech):
    return [cue.split("\n")[2:] for cue in as_srt(said(speech)).strip().split("\n\n")]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Hello, Dr. O'Neil.", "Is it J. K. Smith?", '"Yes!"', "So do I.", "It costs 3.50 or so."],
        ["Wir kommen z. B. am 3. oder 4.", "Gut."],
        ["\u0414\u0430.", "\u00bfQu\u00e9 tal?", "Bien\u2026", "Vale."],
    ],
)
def test_cues_break_at_sentences(sentences):
    assert cue_lines(evenly(" ".join(sentences).split())) == [[sentence] for sentence in sentences]


def test_a_long_sentence_breaks_at_its_comma():
    first, second = "When the long meeting in the large room was over,", "everyone who had come went home by the train."
    assert [" ".join(lines) for lines in cue_lines(evenly(f"{first} {second}".split()))] == [first, second]


@pytest.mark.parametrize("length", range(18, 48))
def test_unspaced_text_has_no_spaces_and_lines_of_half_as_many_characters(length):
    text = ("明天上午我们在图书馆开会" * 4)[:length] + "。" + "好的。"
    speech = evenly(text, step=0.1)
    cues = cue_lines(speech)
    lines = [line for cue in cues for line in cue]
    assert as_text(said(speech)) == text + "\n" and "".join(lines) == text and cues[-1] == ["好的。"]
    assert all(len(line) <= 21 and line[0] != "。" for line in lines)


def test_channels_run_by_turns_and_talking_at_once_is_not_interleaved():
    caller = evenly(["my", "card", "is", "lost"], 1) + evenly(["thanks"], 5)
    agent = evenly(["hello"]) + evenly(["oh", "no"], 1.3) + evenly(["blocked"], 3)
    call = said(by_turns([caller, agent]))
    assert as_text(call) == "hello\nmy card is lost\noh no blocked\nthanks\n"
    assert as_vtt(call).split("\n")[3::3] == [
        f"<v Channel {channel}>{text}"
        for channel, text in [(1, "hello"), (0, "my card is lost"), (1, "oh no"), (1, "blocked"), (0, "thanks")]
    ]
    rows = [line.split() for line in as_ctm(call).splitlines()]
    assert [(row[1], row[4]) for row in rows] == [("1", w.word) for w in caller] + [("2", w.word) for w in agent]
    assert {"Channel 0 - words", "Channel 1 - words"} <= set(praat_values(as_textgrid(call)))


def test_ctm_names_the_one_channel_that_was_decoded():
    assert as_ctm(said(SPEECH, channel=1)).startswith("r 2 0.200")
