import numpy as np
import pytest

from wordlattice.text.forms import normalizer
from wordlattice.text.normalize import bare_word, plain_word, unaccented
from wordlattice.text.numbers import Numbers, language_of


def finds(typed, stored, language="en", sure=True):
    """Whether the typed words have the stored ones as a form, in an index of only those."""
    words = tuple(map(bare_word, stored.split()))
    forms = normalizer(language).forms(typed.split(), lambda _: words)
    return any(form.words == words and (form.sure or not sure) for form in forms)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("9", "nine"),
        ("25", "twenty-five"),
        ("$250", "two hundred fifty dollars"),
        ("$250", "250 dollars"),
        ("two hundred and fifty dollars", "two hundred fifty dollars"),
        ("$5.50", "five dollars and fifty cents"),
        ("$1.5 million", "one point five million dollars"),
        ("2,500", "2500"),
        ("555-1234", "five five five one two three four"),
        ("4,000", "four thousand"),
        ("105", "a hundred and five"),
        ("950", "nine fifty"),
        ("2024", "twenty twenty four"),
        ("two thousand twenty four", "twenty twenty four"),
        ("the 1980s", "the nineteen eighties"),
        ("3.14", "three point one four"),
        ("50%", "fifty percent"),
        ("21st", "twenty first"),
        ("10:30 p.m.", "ten thirty p m"),
        ("10:00", "ten o'clock"),
        ("March 5", "the fifth of march"),
        ("March 5th, 2024", "march fifth twenty twenty four"),
        ("Dr. O\N{RIGHT SINGLE QUOTATION MARK}Neil", "doctor o'neil"),
        ("IBM", "i b m"),
        ("I.B.M.", "IBM"),
        ("COVID-19", "covid nineteen"),
        ("well-known", "well known"),
        ("e-mail", "e mail"),
    ],
)
def test_forms_meet_in_both_directions(one, other):
    assert finds(one, other) and finds(other, one)


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("9", "ninth"),
        ("$250", "250"),
        ("$250", "two hundred fifty"),
        ("50%", "50"),
        ("doctor", "drive"),
        ("ten thirty", "one thousand thirty"),
        ("2,500", "two five hundred"),
        ("24", "two four"),
    ],
)
def test_what_means_something_else_is_no_form(typed, stored):
    assert not finds(typed, stored, sure=False)


def test_compounds_are_guesses():
    for typed, stored in (("healthcare", "health care"), ("health care", "healthcare"), ("email", "e mail")):
        assert finds(typed, stored, sure=False) and not finds(typed, stored)


def test_accents_and_turkish_capitals():
    assert finds("Café", "cafe") and unaccented("がクず한") == "がクず한"
    assert list(map(plain_word, ["ISPARTA", "İstanbul"])) == list(map(plain_word, ["\u0131sparta", "istanbul"]))


@pytest.mark.parametrize("language", ["en", "de", "fr", "es", "pt", "nl", "ru", "pl", "tr", "zh", "ja", "ko"])
def test_a_number_is_read_back_from_its_name(language):
    rng = np.random.default_rng(0)
    for number in (int(rng.integers(10**digits)) for digits in range(1, 8) for _ in range(6)):
        name = Numbers(language).cardinals(number)[0]
        assert finds(name, str(number), language), name


@pytest.mark.parametrize("language", ["en", "fr", "ja"])
def test_any_jumble_has_a_few_forms_and_the_first_is_itself(language):
    rng = np.random.default_rng(0)
    parts = [*"01.,:-$€%/sp²十m", "25", "1,000", "the", "of", "may", "one", "hundred", "million", "point", "and"]
    parts += ["dollars", "cents", "oh", "th"]
    for _ in range(300):
        words = "".join(rng.choice([*parts, *" " * 20], 12)).split()
        forms = normalizer(language).forms(words, most=8)
        assert forms[0].words == tuple(map(bare_word, words)) and len(forms) <= 8


def test_numbers_are_read_in_a_models_only_language():
    assert [language_of(None, own) for own in ([], ["de"], ["de", "fr"])] == ["en", "de", "en"]
    assert language_of("fr", ["de"]) == "fr"
    assert [form.words for form in normalizer(language_of(None, ["xx"])).forms(["25"])] == [("25",)]
