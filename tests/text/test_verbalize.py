import numpy as np
import pytest

from wordlattice.align.anchors import matches
from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.text.numbers import Numbers
from wordlattice.text.tokenize import tokenize
from wordlattice.text.verbalize import Verbalizer


def letters_only(word):
    return word.lower() if word.replace("'", "").isalpha() and word.isascii() else None


def ways(word, language="en", form=letters_only):
    return [" ".join(way) for way in Verbalizer(form, Numbers(language), True).read(word).ways]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("one\ttwo\xa0three\u2028four", ["one", "two", "three", "four"]),
        ("« Quoi ? » dit-il", ["« Quoi ? »", "dit-il"]),
        ("- so—well...yes--no", ["- so—", "well...", "yes--", "no"]),
        ("...and\n* * *\nR & D", ["...and", "R", "&", "D"]),
        ("' tis so '", ["' tis", "so '"]),
        (
            "1\r\n00:00:01,000 --> 00:00:02,000\r\nHi there\r\n\r\n2\r\n00:00:03,000 --> 00:00:04,000\r\n3",
            ["Hi", "there", "3"],
        ),
        ("WEBVTT\n\n00:01.000 --> 00:02.000 line:0\nHi", ["Hi"]),
    ],
)
def test_words_keep_their_punctuation(text, words):
    assert tokenize(text).words == words


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (" \n ... ", InvalidInput),
        ("h\0i\0", InvalidInput),
        ("a " * 200_001, TooLarge),
        ("a" * 1001, TooLarge),
        (" ".join(map(str, range(10_001))), TooLarge),
    ],
    ids=["no words", "UTF-16", "words", "one word", "numbers"],
)
def test_what_is_refused(text, error):
    with pytest.raises(error):
        tokenize(text)


@pytest.mark.parametrize(
    ("word", "said"),
    [
        ("1984", "one thousand nine hundred and eighty four"),
        ("2,500.", "two thousand five hundred"),
        ("3.14", "three point one four"),
        ("$5.50", "five dollars and fifty cents"),
        ("£1", "one pound"),
        ("21st", "twenty first"),
        ("1980s", "nineteen eighties"),
        ("12:05", "twelve oh five"),
        ("10:00", "ten o'clock"),
        ("(50%)", "fifty percent"),
        ("-5", "minus five"),
        ("007", "oh oh seven"),
        ("1990-1995", "nineteen ninety to nineteen ninety five"),
        ("COVID-19", "covid nineteen"),
        ("VIII", "the eighth"),
        ("FBI", "f b i"),
        ("St.", "street"),
        ("'tis", "'tis"),
        ("<i>naïve</i>", "naive"),
        ("in\xadvis\u200bible", "invisible"),
    ],
)
def test_a_usual_reading_is_among_the_ways(word, said):
    assert said in ways(word)


def test_readings_keep_to_the_models_words_and_the_language():
    assert ways("42", form={"four": "FOUR", "two": "TWO"}.get) == ["FOUR TWO"]
    assert ways("21", "de-AT")[0] == "einundzwanzig"
    with pytest.raises(InvalidInput, match="language"):
        Numbers("../en")


@pytest.mark.parametrize("language", ["en", "fr", "ru", "ja", "ar"])
def test_any_jumble_is_read_in_a_few_ways(language):
    rng, reader = np.random.default_rng(0), Verbalizer(letters_only, Numbers(language), True)
    for _ in range(400):
        text = "".join(rng.choice(list("0001123456789.,.,:-$€%/'sthIVé²½٣ª日—"), rng.integers(1, 24)))
        for word in tokenize("a " + text).words:
            found = reader.read(word).ways
            assert len(found) <= 18 and all(way and all(map(letters_only, way)) for way in found)


@pytest.mark.parametrize("seed", range(20))
def test_matches_are_equal_words_in_order_and_miss_none_of_an_edited_text(seed):
    rng = np.random.default_rng(seed)
    written = rng.integers(rng.choice([10, 1000]), size=400).astype(str)
    cut, added = rng.integers(0, 300), rng.integers(0, 300)
    heard = np.insert(np.delete(written, range(cut, cut + 50)), added, ["other"] * 30)
    found = matches(written.tolist(), heard.tolist())
    assert (heard[found[found >= 0]] == written[found >= 0]).all() and (np.diff(found[found >= 0]) > 0).all()
    assert (found >= 0).sum() >= 345
