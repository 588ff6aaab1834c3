"""What English writes in short: each sign or abbreviation with the ways to say it, the likeliest first."""

SIGNS = {
    **{"&": ["and"], "%": ["percent", "per cent"], "+": ["plus"], "=": ["equals"], "@": ["at"]},
    **{"-": ["", "to"], "\u2013": ["to", ""]},  # between numbers
    **{"/": ["", "slash", "over"], "#": ["number", ""], "\xa7": ["section"], "\xb0": ["degrees"]},
}
ABBREVIATIONS = {
    **{"mr": ["mister"], "mrs": ["missus", "misses"], "ms": ["miss", "miz"], "dr": ["doctor", "drive"]},
    **{"st": ["saint", "street"], "mt": ["mount"], "jr": ["junior"], "sr": ["senior"], "prof": ["professor"]},
    **{"capt": ["captain"], "lt": ["lieutenant"], "sgt": ["sergeant"], "govt": ["government"]},
    **{"ave": ["avenue"], "rd": ["road"], "blvd": ["boulevard"], "dept": ["department"], "ltd": ["limited"]},
    **{"inc": ["incorporated"], "corp": ["corporation"], "approx": ["approximately"]},
    **{"vs": ["versus"], "etc": ["et cetera", "etcetera"], "ok": ["okay", "o k"]},
    **{"km": ["kilometers", "kilometres"], "kg": ["kilograms", "kilos"], "cm": ["centimeters", "centimetres"]},
    **{"mph": ["miles per hour", "m p h"], "lbs": ["pounds"], "oz": ["ounces"], "ft": ["feet"]},
    **{"feb": ["february"], "aug": ["august"], "sept": ["september"], "oct": ["october"], "nov": ["november"]},
    **{"dec": ["december"]},
}
UNITS = {"am": ["a m"], "pm": ["p m"], "k": ["thousand"], "mm": ["millimeters"], "gb": ["gigabytes"]}
"""Only straight after a number."""
FRACTIONS = {
    **{"1/2": ["one half", "a half", "and a half", "half"], "1/3": ["one third", "a third"], "2/3": ["two thirds"]},
    **{"1/4": ["one quarter", "a quarter"], "3/4": ["three quarters"]},
}
SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
SHORT_SCALES = {"k": "thousand", "m": "million", "mn": "million", "b": "billion", "bn": "billion"}
"""Only after a sum of money."""
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)


def ordinal_digits(number: int) -> str:
    """A number written as in 1st, 12th and 22nd."""
    return f"{number}{'th' if number // 10 % 10 == 1 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"
