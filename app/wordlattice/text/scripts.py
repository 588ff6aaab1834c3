"""Scripts that put no spaces between words: Chinese, Japanese, Thai and their neighbours. Korean does put them."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from itertools import pairwise

_LETTERS = (
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u1950-\u19ff\u1a20-\u1aaf"  # Thai, Lao, Tibetan, Myanmar, Khmer, Tai
    "\u3005-\u3007\u3040-\u30fa\u30fc-\u312f\u31a0-\u31ff\uff66-\uff9f"  # kana and Bopomofo
    "\u2e80-\u2fdf\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff\ua000-\ua4cf"  # Han and Yi
)
_PUNCTUATION = "\u3001-\u3003\u3008-\u301f\u30fb\uff01-\uff0f\uff1a-\uff20\uff3b-\uff40\uff5b-\uff65"  # full-width
_LETTER, _MARK = re.compile(f"[{_LETTERS}]"), re.compile(f"[{_PUNCTUATION}]")
_LONGEST_WORD = 12
_LETTER_OR_OTHERS = re.compile(f"[{_LETTERS}]|[^{_LETTERS}]+")


def is_unspaced(character: str) -> bool:
    """Whether a character is of a script that puts no spaces between words."""
    return _LETTER.fullmatch(character) is not None


def has_unspaced(text: str) -> bool:
    """Whether any character is of a script that puts no spaces between words."""
    return not text.isascii() and _LETTER.search(text) is not None


def separator(left: str, right: str) -> str:
    """What is written between two words: a space, or nothing within unspaced text, its digits and its punctuation."""
    last, first = left[-1:], right[:1]
    unspaced = is_unspaced(last) + is_unspaced(first)
    return "" if unspaced == 2 or (unspaced and re.search(r"\d", last + first)) or _MARK.search(last + first) else " "


def join_words(words: Iterable[str]) -> str:
    """Join words into text, with spaces only where their script has them."""
    words = list(words)
    if not has_unspaced(spaced := " ".join(words)):
        return spaced
    return words[0] + "".join(separator(left, right) + right for left, right in pairwise(words))


def split_unspaced(word: str) -> list[str]:
    """Cut a word into its unspaced characters, each with its combining marks, and the runs of others between them."""
    if not has_unspaced(word):
        return [word]
    parts: list[str] = []
    for part in _LETTER_OR_OTHERS.findall(word):
        if parts and unicodedata.category(part[0])[0] == "M":
            parts[-1] += part
        else:
            parts.append(part)
    return parts


def segment_by_lexicon(text: str, is_word: Callable[[str], object]) -> list[str]:
    """Cut unspaced text into a lexicon's words, by dynamic programming.

    The fewest characters are left over, each as a word of its own; and after that, the words are fewest.
    """
    letters = split_unspaced(text)
    best = [(0, 0, 0)]  # [end] characters left over, words, and the last word's start
    for end in range(1, len(letters) + 1):
        starts = (start for start in range(max(end - _LONGEST_WORD, 0), end) if is_word("".join(letters[start:end])))
        ways = [(best[start][0], best[start][1] + 1, start) for start in starts]
        best.append(min([*ways, (best[-1][0] + 1, best[-1][1] + 1, end - 1)]))
    words, end = [], len(letters)
    while end:
        words.append("".join(letters[best[end][2] : end]))
        end = best[end][2]
    return words[::-1]
