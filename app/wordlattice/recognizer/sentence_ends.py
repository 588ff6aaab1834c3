"""Where written sentences and clauses end, told from the punctuation of their words."""

import re

_CLOSING = "[\"')\\]\u2019\u201d\u00bb\u300d\u300f\uff09]*"
_SENTENCE_END = re.compile(f"[.!?\u2026\u037e\u061f\u06d4\u0964\u3002\uff01\uff1f]{_CLOSING}$")
_CLAUSE_END = re.compile(f"[,;:\u2013\u2014\u060c\u3001\uff0c\uff1a\uff1b]{_CLOSING}$")
_TITLES = "Mr|Mrs|Ms|Dr|Dra|Prof|St|Sr|Sra|Srta|Mme|Mlle|Hr|Fr|Nr|Sig|vs"
_SHORTENED = re.compile(rf"\W*(?:{_TITLES}|(?!I\.$)(?:[^\W\d_]\.)*[^\W\d_])\.")


def ends_sentence(word: str, following: str) -> bool:
    """Whether a sentence ends between two words.

    A full stop doesn't end one after a title or initials, or before lower case.
    """
    if not _SENTENCE_END.search(word):
        return False
    if not word.endswith("."):
        return True
    return not (following[:1].islower() or (word.upper() != word.lower() and _SHORTENED.fullmatch(word)))


def ends_clause(word: str) -> bool:
    """Whether a word ends with a comma, a colon or the like."""
    return bool(_CLAUSE_END.search(word))
