"""How text and the spellings of units map to each other: bytes, Unicode normal forms, scripts without spaces.

A unit that stands for one byte of UTF-8, or for an unknown character, spells a code point of Unicode's last private
plane. So every spelling is a plain string, and `text_of` turns a finished word into what users read.
"""

import re
import unicodedata

_FIRST_BYTE = 0x10FE00
UNKNOWN, WORD_START, WORD_END = map(chr, range(_FIRST_BYTE + 256, _FIRST_BYTE + 259))
"""What `<unk>` spells; and the marks that pieces of any convention are given, to compare them with whole words."""
_BYTE_RUN = re.compile(f"[{chr(_FIRST_BYTE)}-{chr(_FIRST_BYTE + 255)}]+")
_BYTE_PIECE = re.compile("<0x([0-9A-F]{2})>")
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(256 + place): byte for place, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))
}
"""The characters that GPT-2's byte-level BPE writes bytes as."""
BYTE_LEVEL_SPACE = "\N{LATIN CAPITAL LETTER G WITH DOT ABOVE}"
_CJK = "\u3001-\u3098\u309b-\u30ff\u31f0-\u31ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9d\U00020000-\U000323af"
_CJK_PUNCTUATION = "\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f"
CHINESE_OR_JAPANESE = re.compile(f"[{_CJK}{_CJK_PUNCTUATION}]")
SOUTHEAST_ASIAN = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")
"""Thai, Lao, Burmese and Khmer, which have no spaces either, but whose letters are no words."""
HAN_LEAD_BYTE = re.compile(f"[{chr(_FIRST_BYTE + 0xE4)}-{chr(_FIRST_BYTE + 0xE9)}]")


def fallback_byte(name: str) -> int | None:
    """The byte of a SentencePiece byte piece, such as `<0xC3>`."""
    return int(match[1], 16) if (match := _BYTE_PIECE.fullmatch(name)) else None


def spelled_byte(byte: int) -> str:
    """What a unit that stands for this byte spells."""
    return chr(_FIRST_BYTE + byte)


def is_byte_level(name: str) -> bool:
    """Whether a name could be a piece of byte-level BPE."""
    return _BYTE_OF.keys() >= set(name)


def byte_level_spelling(name: str) -> str:
    """What a piece of byte-level BPE spells. White space and control characters spell nothing."""
    return "".join(
        chr(byte) if byte < 127 else spelled_byte(byte) for byte in map(_BYTE_OF.__getitem__, name) if byte > 32
    )


def text_of(spelled: str, unknown: str) -> str:
    """Spelled text as users read it: bytes decoded, `unknown` for the unknown unit, and accents composed."""
    if spelled.isascii():
        return spelled
    text = _BYTE_RUN.sub(lambda run: bytes(ord(c) - _FIRST_BYTE for c in run[0]).decode(errors="replace"), spelled)
    return unicodedata.normalize("NFC", text.replace(UNKNOWN, unknown))


def spelling_in(alphabet: frozenset[str], word: str) -> str | None:
    """The word in whichever letter case and normal form the alphabet has, or in bytes where it lacks a character."""
    cases = (word, word.upper(), word.lower())
    for spelling in cases:
        if alphabet.issuperset(spelling):
            return spelling
    ways = ([_character_in(alphabet, letter) for letter in unicodedata.normalize("NFC", case)] for case in cases)
    whole = ("".join(way) for way in ways if all(way))
    return min(whole, key=lambda spelling: sum(map(len, _BYTE_RUN.findall(spelling))), default=None)


def _character_in(alphabet: frozenset[str], character: str) -> str:
    """Composed as far as the alphabet allows; empty if there is no way."""
    parts = unicodedata.normalize("NFD", character)
    forms = [unicodedata.normalize("NFC", parts[:joined]) + parts[joined:] for joined in range(len(parts), 0, -1)]
    forms += [unicodedata.normalize("NFKC", character), "".join(map(spelled_byte, character.encode(errors="ignore")))]
    return next((form for form in forms if alphabet >= set(form)), "")
