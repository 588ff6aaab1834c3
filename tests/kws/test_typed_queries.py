"""Queries as people type them find the words however a model wrote them."""

from contextlib import closing

import pytest

from support.folders import codes
from support.indexes import found, said
from wordlattice import KeywordStore
from wordlattice.core.errors import InvalidInput

RECORDINGS = {
    "spoken": "the refund was two hundred and fifty dollars in twenty twenty four",
    "written": "The refund: $250, in 2024.",
    "doctor": "a well known doctor o'neil sent an email about the refund",
    "dr": "Our well-known Dr. O'Neil",
    "letters": "the e mail about covid nineteen came from i b m",
    "joined": "An e-mail on COVID-19 from IBM.",
    "nine": "nine cafe tables at fifty percent",
    "9": "9 caf\xe9 tables at 50%",
    "50": "50 tables",
}


@pytest.fixture(scope="module")
def typed(tmp_path_factory):
    with closing(KeywordStore(tmp_path_factory.mktemp("typed"))) as store:
        for name, text in RECORDINGS.items():
            store.put("i", name, said(text))
        yield store


@pytest.mark.parametrize(
    ("queries", "wanted"),
    [
        (
            ["$250", "250", '"250 dollars"', '"two hundred fifty dollars"', "2024", '"twenty twenty four"'],
            "spoken written",
        ),
        (
            ["well-known", '"well known"', "known", '"Dr. O\'Neil"', '"known doctor"', '"doctor o\u2019neil"'],
            "doctor dr",
        ),
        (["e-mail", "email", '"e mail"'], "doctor joined letters"),
        (["COVID-19", "covid", '"covid nineteen"', "IBM", "ibm", '"i b m"', "I.B.M."], "joined letters"),
        (["nine", "9", "cafe", "caf\xe9", "50%", '"fifty percent"', '"9 caf* tables at 50%"'], "9 nine"),
        (["refund -dollars -2024", "refund NOT $250", 'refund -"in 2024"', "refund -(was OR in)"], "doctor"),
        (["refund NOT well-known", "refund -well-known"], "spoken written"),
    ],
)
def test_written_and_spoken_forms_meet_once_in_each_place(typed, queries, wanted):
    for query in queries:
        page = typed.search("i", query)
        assert (sorted(hit.recording for hit in page.hits), page.warnings) == (wanted.split(), []), query


def test_a_guess_at_a_compound_counts_half_and_a_place_once(store):
    store.put("i", "apart", said("the wood cutters"))
    store.put("i", "either", said({"woodcutters": 0.6, "woodcutter": 0.2, "wood-cutters": 0.2}))
    wanted = [("either", "woodcutters", 0.6), ("apart", "wood cutters", 0.5)]
    assert found(store, "woodcutters") == found(store, "woodcutters~") == wanted


def test_numbers_are_read_in_the_language_of_the_index(store):
    store.put("i", "r", said("um neun uhr"))
    assert (found(store, "9"), found(store, "9", language="de")) == ([], [("r", "neun", 1)])
    store.put("i", "other", said("um 21 uhr"), language="de")
    assert found(store, "9 OR einundzwanzig") == [("r", "neun", 1), ("other", "21", 1)]
    with pytest.raises(InvalidInput, match="language"):
        store.search("i", "9", language="qq")


def test_words_that_look_like_operators_are_pointed_out(typed):
    page = typed.search("i", "refund or email")
    assert codes(page)[0] == "query_syntax" and "OR" in page.warnings[0].message
    assert "query_syntax" not in [
        code for q in ('refund "or" email', "or", "a OR an") for code in codes(typed.search("i", q))
    ]
    with pytest.raises(InvalidInput, match="only narrow"):
        typed.search("i", "-refund")


def test_text_without_spaces_is_found_however_it_was_cut(store):
    sentence = "明天上午我们在图书馆开会"
    cuts = {
        "whole": [sentence],
        "letters": sentence,
        "words": "明天 上午 我们 在 图书馆 开会",
        "odd": "明天上 午我们在图 书 馆开会",
    }
    for name, words in cuts.items():
        store.put("i", name, said(*([words] if " " in words else words)))
    store.put("i", "other", said("图 书 在 馆"))
    for query in ("图书馆", "上午我们", '"在 图书馆"', sentence):
        assert sorted(hit.recording for hit in store.search("i", query).hits) == sorted(cuts), query
    (hit,) = store.search("i", "图书馆", recording="letters").hits
    assert (hit.text, hit.start, hit.end, hit.context) == ("图书馆", 3.5, 5, sentence[2:])
    assert found(store, "馆书") == [] and store.get("i", "letters").text == sentence
