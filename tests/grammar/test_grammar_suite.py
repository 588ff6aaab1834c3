"""The W3C's SRGS 1.0 test suite, whose grammars list sentences and whether each must be accepted."""

import html
import math
import re

from test_grammars import read_grammar

from wordlattice.core.errors import InvalidInput
from wordlattice.grammar.sentences import SentenceTester

EXCEPTIONS = {"conformance-5.grxml"}  # it has an element of another namespace, and says that it may be refused
ABNF_META = re.compile(r"""["'](in|out)\.(\d+)["']\s+is\s+(["'])(.*?)\3""", re.DOTALL)
XML_META = re.compile(r"""name\s*=\s*["'](in|out)\.(\d+)["']\s+content\s*=\s*(["'])(.*?)\3""", re.DOTALL)


def text_of(data):
    if data[:2] in (b"\xff\xfe", b"\xfe\xff"):
        return data.decode("utf-16")
    return data.decode("latin-1" if b"ISO-8859-1" in data[:60] else "utf-8", "replace")


def test_speech_grammars_accept_and_reject_as_their_metadata_says(shared):
    wrong, files, sentences = set(), 0, 0
    for path in sorted((shared / "samples/grammars/w3c_srgs/test").rglob("*.gr*")):
        text = text_of(path.read_bytes())
        meta = {
            (side, n): html.unescape(value) for side, n, _, value in (ABNF_META.findall(text) + XML_META.findall(text))
        }
        try:
            acceptor, refusal = read_grammar(path.read_bytes()), ""
        except InvalidInput as error:
            acceptor, refusal = None, str(error)
        if re.search(r"""mode\s*=?\s*["']?dtmf""", text):
            assert "key presses" in refusal, path.name
        elif re.search(r"""\$<|<ruleref[^>]*uri\s*=\s*["'][^#]""", text):
            assert "never fetched" in refusal, path.name
        elif meta:
            files += 1
            for number in (n for side, n in meta if side == "in"):
                sentences += 1
                accepted = acceptor is not None and SentenceTester(acceptor)(meta["in", number].split()).cost < math.inf
                if accepted != (meta["out", number] != "REJECT"):
                    wrong.add(path.name)
    assert wrong == EXCEPTIONS
    assert (files, sentences) == (182, 262)
