import json

import pytest

from support.page_steps import (
    MARKUP,
    choose,
    download,
    drop,
    has_markup,
    last_played,
    press,
    run_curl,
    settle,
    texts,
    try_sample,
    visit,
)


def test_the_sample_aligns_plays_and_downloads(page, sample):
    visit(page, "align")
    try_sample(page)
    written = page.get_by_role("textbox", name="Transcript").input_value().split()
    reply = json.loads(download(page, "json")[1])
    assert texts(page, ".word.shaded") == written == texts(page, ".box.spoken .label")
    press(page, "9,")
    assert last_played(page) == pytest.approx((reply["words"][4]["start"], reply["words"][4]["end"]))
    assert texts(page, ".details q") == ["nine"] and [unit[0] for unit in texts(page, ".units li")] == list("NINE")
    name, subtitles = download(page, "srt")
    assert name == "speech.srt" and subtitles.decode().split()[4:] == written
    assert run_curl(page, sample.parent)[1] == reply


def test_a_transcript_with_markup_is_text_and_words_that_were_not_said_are_marked(page, sample):
    written = f"The <b>meeting</b> starts at nine in the large room.\n{MARKUP} purple elephants"
    visit(page, "align")
    page.get_by_role("textbox", name="Transcript").fill(written)
    choose(page, {"a.wav": sample.read_bytes()})
    assert texts(page, ".transcript p") == written.splitlines()
    assert texts(page, ".absent") == [MARKUP, "purple", "elephants"]
    assert not has_markup(page)


def test_a_dropped_text_is_the_transcript_and_speech_that_it_lacks_is_counted_and_marked(page, sample):
    visit(page, "align")
    choose(page, {"a.wav": sample.read_bytes()})
    box = page.get_by_role("textbox", name="Transcript")
    drop(page, box, "said.txt", "\ufeffThe meeting starts\r\n")
    assert box.input_value() == "The meeting starts\n" and texts(page, ".chosen strong") == ["a.wav"]
    press(page, "Align")
    settle(page)
    assert texts(page, ".summary")[0].startswith("3 of 3 words found · 1 passage (1.")
    assert texts(page, ".transcript p")[0].endswith(" s of speech not in the transcript")
    assert b"not_in_transcript" in download(page, "textgrid")[1]
