"""The ways in which digits may be said, by the Unicode CLDR's rules. The likeliest comes first; the audio chooses."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache

from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import RbnfError

from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import quoted, suggestion

NUMBER = r"(?:[$\u20ac\xa3]|(?<!\w)[-\u2212])?\d+(?:[.,:]\d+)*(?:(?i:st|nd|rd|th|'?s)\b|[\u20ac\xba\xaa])?"
"""What `Numbers.say` reads."""
_PARTS = re.compile(r"(\D?)([\d.,:]+)(.*)")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*(?=$|(?!\1)[.,]\d+$)")
MONEY = {"$": ("dollar", "cents"), "\u20ac": ("euro", "cents"), "\xa3": ("pound", "pence")}
_ROMAN = re.compile("(XL|L?X{0,3})(IX|IV|V?I{0,3})")
_MOST_DIGITS = 15
_NO_RULES = "und"  # the tag of an undetermined language, in which no number has a name


@cache
def _engine(language: str) -> RbnfEngine | None:
    if language == _NO_RULES:
        return None
    known = {name.lower(): name for name in RbnfEngine.get_supported_languages()}
    if language not in known:
        raise InvalidInput(f"numbers can't be read in the language {quoted(language)}; {suggestion(language, known)}")
    return RbnfEngine.for_language(known[language])


def language_of(stated: str | None, models_own: Sequence[str]) -> str:
    """The language in which numbers are read: the one stated, or else a model's only one, or else English."""
    if stated or len(models_own) != 1:
        return stated or "en"
    try:
        Numbers(models_own[0])
    except InvalidInput:
        return _NO_RULES
    return models_own[0]


def is_year(digits: str) -> bool:
    """Whether digits are likelier to be said as a year than as a count."""
    return len(digits) == 4 and digits.isdecimal() and 1100 <= int(digits) < 2100


class Numbers:
    """Verbalises numbers in one language."""

    def __init__(self, language: str, *, loose: bool = True) -> None:
        """`language` is a tag such as `en` or `fr-CH`. A region with no rules of its own takes its language's.

        `loose` adds ways that say more or less than is written, such as "fifth" for 5 and "five" for $5.
        """
        tag = language.lower().replace("-", "_")
        base = tag.partition("_")[0]
        try:
            self._engine = _engine(tag)
        except InvalidInput:
            self._engine = _engine(base)
        self.english, self.loose = base == "en", loose

    def say(self, text: str) -> list[str]:
        """The ways to say a match of `NUMBER`: an integer, decimal, ordinal, year, decade, time or sum of money."""
        sign, digits, suffix = next(_PARTS.finditer(text)).groups()
        if suffix.lower() in ("s", "'s"):
            return [re.sub("y$", "ie", said) + "s" for said in self._plain(digits)]
        if suffix and suffix not in MONEY and digits.isdecimal():
            return self.ordinals(digits) or self._plain(digits)
        plain = self._plain(digits)
        if self.english and (money := MONEY.get(sign) or MONEY.get(suffix)):
            return self._money(digits, plain, *money)
        if sign in MONEY or suffix in MONEY:  # the names of the euro and dollar vary little
            unit = (MONEY.get(sign) or MONEY[suffix])[0]
            return [f"{said} {unit}{end}" for said in plain[:2] for end in ("", "s")] + (plain if self.loose else [])
        if self.english and sign:
            words = ("minus", "", "negative") if self.loose else ("minus", "negative")
            return [f"{word} {said}" for word in words for said in plain[:3]]
        if self.loose and digits.isdecimal() and len(digits) <= 2:  # May 5 is the fifth
            return plain + self.ordinals(digits)
        return plain

    def say_roman(self, text: str) -> list[str]:
        """The ways to say a Roman numeral, as in Chapter IV and Henry VIII; none for any other text."""
        if not text or not _ROMAN.fullmatch(text):
            return []
        values = [{"I": 1, "V": 5, "X": 10, "L": 50}[letter] for letter in text]
        number = str(sum(-a if a < b else a for a, b in zip(values, [*values[1:], 0], strict=True)))
        ordinals = self.ordinals(number)
        return [*self._spelled(number), *ordinals, *(f"the {said}" for said in ordinals if self.english)]

    def one_by_one(self, digits: str) -> list[str]:
        """The ways to say digits one at a time, as in a telephone number."""
        names = {digit: [*self._spelled(digit), digit][0] for digit in set(digits)}
        said = " ".join(names[digit] for digit in digits)
        return [said.replace("zero", "oh"), said] if self.english else [said]

    def cardinals(self, number: int | str) -> list[str]:
        """A number's names, in every gender and case."""
        return self._spelled(str(number))

    def ordinals(self, number: int | str) -> list[str]:
        """A number's names as a place in an order."""
        return self._spelled(str(number), FormatPurpose.ORDINAL)

    def _plain(self, digits: str) -> list[str]:
        if digits.isdecimal():
            return self._integer(digits)
        said: list[str] = []
        if grouped := _GROUPED.match(digits):
            number = re.sub("[.,]", "", grouped[0]) + digits[grouped.end() :].replace(",", ".")
            said += self._whole(number) if number.isdecimal() else self._spelled(number)
            if not self.loose and (self.english or len(grouped[0]) > 7) and grouped[1] == ",":
                return said
            if not self.loose and self.english and digits.count(".") == 1:
                said.clear()
        parts = re.split("[.,:]", digits)
        if len(parts) == 2 and ":" not in digits:
            said += self._spelled(".".join(parts))
            if self.english and said and (int(parts[0]) == 0 or "0" in parts[1]):
                said += [said[-1].replace("zero", "oh"), said[-1].removeprefix("zero ")]
        if self.english and len(parts) == 2 and len(parts[1]) == 2:  # a time of day
            hour = self._integer(parts[0])[0]
            minutes = ["", "o'clock"] if int(parts[1]) == 0 else self._integer(parts[1])[:2]
            said += [f"{hour} {minute}" for minute in minutes]
        apart = [self._integer(part)[0] for part in parts]
        if self.loose or not said:
            said.append(" ".join(apart))
        if self.english and "." in digits:
            said.append(" point ".join(apart))
        return said

    def _integer(self, digits: str) -> list[str]:
        one_by_one = self.one_by_one(digits)
        if int(digits[0]) == 0 and len(digits) > 1:
            return one_by_one + self._spelled(digits)
        said = self._whole(digits)
        if len(digits) == 4:
            years = self._spelled(digits, FormatPurpose.YEAR)
            said = years + said if is_year(digits) else said + years
        if self.english and len(digits) in (3, 4) and int(digits[-2:]):  # room two fifteen
            said.append(f"{self._integer(digits[:-2])[0]} {self._integer(digits[-2:])[0]}")
        return list(dict.fromkeys(said + one_by_one if self.loose or (len(digits) > 2 and int(digits[1:])) else said))

    def _whole(self, digits: str) -> list[str]:
        said = self._spelled(digits)
        if self.english and len(digits) == 4 and digits.endswith("00"):  # twenty-five hundred
            said += self._spelled(digits, FormatPurpose.YEAR)
        return list(dict.fromkeys(said + [re.sub("^one ", "a ", text) for text in said if self.english]))

    def _money(self, digits: str, plain: list[str], unit: str, small: str) -> list[str]:
        if not re.fullmatch(r"1(\.\d\d)?", digits):
            unit += "s"
        said = [f"{text} {unit}" for text in ([*plain, "a"] if digits == "1" else plain[:6])]
        if re.search(r"\d\.\d\d$", digits):
            whole, rest = self._plain(digits[:-3])[0], self._integer(str(int(digits[-2:])))[0]
            ends = [f" and {rest} {small}", f" {rest} {small}", f" {rest}"] if int(digits[-2:]) else []
            said[:0] = [f"{whole} {unit}{end}" for end in ([*ends, ""] if self.loose or not ends else ends)]
            if digits[:-3] == "0":
                said.insert(0, f"{rest} {small}")
        return said + plain[:3] if self.loose else said

    def _spelled(self, number: str, purpose: FormatPurpose = FormatPurpose.CARDINAL) -> list[str]:
        return list(_spelled(self._engine, number, purpose)) if self._engine and len(number) <= _MOST_DIGITS else []


@lru_cache(4096)
def _spelled(engine: RbnfEngine, number: str, purpose: FormatPurpose) -> tuple[str, ...]:
    """Every form that the language has, such as each gender's, and English with and without its `and`."""
    rulesets = [
        name
        for name, ruleset in engine.rulesets.items()
        if not ruleset.is_private and FormatPurpose.from_ruleset_name(name) == purpose
    ]
    try:
        result = engine.format_number(number, purpose, rulesets)
    except (RbnfError, ValueError):  # the latter when there are no such rules
        return ()
    texts = (result.text, *result.text_by_ruleset.values())
    return tuple(dict.fromkeys(text.replace("\u200b", "") for text in texts if not re.search(r"\d", text)))
