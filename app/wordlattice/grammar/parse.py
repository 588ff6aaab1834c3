"""Parses a grammar in any of the formats."""

import codecs
import re

from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.limits import MAX_GRAMMAR_BYTES
from wordlattice.core.text import quoted
from wordlattice.grammar.abnf import parse_abnf
from wordlattice.grammar.grxml import parse_grxml
from wordlattice.grammar.jsgf import parse_jsgf
from wordlattice.grammar.rules import Rules

_OPENING = re.compile(r"#ABNF|#JSGF|<(?:\?xml|!|grammar\b)")
_DECLARED_ENCODING = re.compile(
    rb"""\s*(?:\#(?:ABNF|JSGF)[ \t]+[vV]?1\.0[ \t]+|<\?xml\s[^>]*?encoding\s*=\s*["'])([\w.:-]+)"""
)
_LEADING = "\ufeff \t\r\n"


def is_grammar(data: bytes) -> bool:
    """Whether a file begins like an SRGS or JSGF grammar."""
    return bool(_OPENING.match(grammar_text(data[:1000]).lstrip(_LEADING)))


def parse_grammar(source: bytes | str) -> Rules:
    """Parse a grammar, telling its format from its header."""
    if len(source) > MAX_GRAMMAR_BYTES:
        raise TooLarge(f"a grammar may have at most {MAX_GRAMMAR_BYTES} bytes")
    whole = (
        grammar_text(source)
        if isinstance(source, bytes)
        else source.encode(errors="surrogatepass").decode(errors="replace")
    )
    text = whole.lstrip(_LEADING)
    if text.startswith("FSG_BEGIN"):
        raise InvalidInput("it is a Sphinx FSG file, which can't be read; use the JSGF grammar that it was made from")
    if not _OPENING.match(text):
        raise InvalidInput(f"a grammar begins with `#ABNF 1.0;`, `#JSGF V1.0;` or `<grammar`, and not {quoted(text)}")
    if text.startswith("<"):
        return parse_grxml(text)
    return (parse_abnf if text.startswith("#ABNF") else parse_jsgf)(whole, len(whole) - len(text))


def grammar_text(data: bytes) -> str:
    """Decode a grammar's bytes.

    Each format names its encoding in its header, unless a byte order mark does. Bad bytes matter only in words.
    """
    encoding = "utf-8"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif (declared := _DECLARED_ENCODING.match(data[:1000])) and not declared[1].lower().startswith(b"utf"):
        encoding = declared[1].decode()
    try:
        return data.decode(encoding, "replace")
    except (LookupError, UnicodeError):
        raise InvalidInput(f"its encoding {quoted(encoding)} is unknown; save it as UTF-8") from None
