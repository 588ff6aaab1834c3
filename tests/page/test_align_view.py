import json

import pytest

from support.page_steps import (
    MARKUP,
    choose,
    download,
    has_markup,
    last_played,
    press,
    run_curl,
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
