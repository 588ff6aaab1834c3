import numpy as np
import pytest

from wordlattice.recognizer.records import Word
from wordlattice.recognizer.transcripts import as_ctm, as_srt, as_text, as_vtt


def words(*timed):
    return [Word(word, start, end, 0, 0, 0.5) for word, start, end in timed]


SPEECH = words(("good", 0.2, 0.5), ("morning", 0.5, 1.3), ("yes", 3659.9996, 3660.4))


def test_each_format():
    assert as_text(SPEECH, "r") == "good morning yes\n"
    assert as_ctm(SPEECH, "my call").splitlines()[0] == "my_call 1 0.200 0.300 good 0.5000"
    srt = "1\n00:00:00,200 --> 00:00:01,300\ngood morning\n\n2\n01:01:00,000 --> 01:01:00,400\nyes\n\n"
    assert as_srt(SPEECH, "r") == srt
    assert as_vtt(SPEECH[:2], "r") == "WEBVTT\n\n00:00:00.200 --> 00:00:01.300\ngood morning\n\n"
    assert [write([], "r") for write in (as_text, as_ctm, as_srt, as_vtt)] == ["\n", "", "", "WEBVTT\n\n"]


def test_words_stay_text():
    odd = words(("<b>&-->{\\an8}", 0, 1), ("a\u2028\u2028b c", 1, 2))
    assert as_vtt(odd, "r").splitlines()[3] == "&lt;b&gt;&amp;--&gt;{\\an8} a b c"
    assert not set("<>{}") & set(as_srt(odd, "r").splitlines()[2])
    assert [len(line.split()) for line in as_ctm(odd, ";;a\nb").splitlines()] == [6, 6]


@pytest.mark.parametrize("seed", range(10))
def test_cues_are_readable_and_break_at_pauses(seed):
    rng = np.random.default_rng(seed)
    gaps = rng.choice([0, 0.1, 0.3, 1.5], 300, p=[0.8, 0.1, 0.06, 0.04])
    ends = np.cumsum(gaps + 0.3)
    speech = words(*((f"{n}" + "x" * rng.integers(8), end - 0.3, end) for n, end in enumerate(ends)))
    cues = [cue.split("\n")[1:] for cue in as_srt(speech, "r").strip().split("\n\n")]
    assert " ".join(line for cue in cues for line in cue[1:]) == " ".join(word.word for word in speech)
    assert all(len(cue) <= 3 and max(map(len, cue[1:])) <= 42 for cue in cues)
    times = [time for cue in cues for time in cue[0].split(" --> ")]
    assert times == sorted(times)
    assert {speech[n].word for n in np.flatnonzero(gaps > 1)} <= {cue[1].split()[0] for cue in cues}
