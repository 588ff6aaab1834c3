"""SRGS 1.0 in its ABNF form."""

import re

from wordlattice.core.errors import InvalidInput
from wordlattice.grammar.rule_parser import SKIPPED, Parser
from wordlattice.grammar.rules import (
    SPECIAL_RULES,
    Expansion,
    Reference,
    Repeat,
    Rules,
    check_srgs_mode,
    external,
    parse_repeat,
)

_HEADER = re.compile(r"#ABNF[ \t]+1\.0(?:[ \t]+[\w.:-]+)?[ \t]*;[ \t]*[\r\n]")
_TOKEN = re.compile(
    SKIPPED
    + r"""(?:
        (?P<word>[^\s;=|*+?<>()\[\]{}/"$!~]+)
      | \$(?P<rule><[^<>]*+>|[\w.:-]+)
      | "(?P<quoted>[^"]*+)"
      | /(?!\*)(?P<weight>[^/]*+)/
      | <(?P<repeat>[^<>]*+)>
      | (?P<tag>\{!\{.*?\}!\}|\{(?!!\{)[^}]*+\})
      | !(?P<language>[\w-]+)
      | (?P<mark>/\*|.)
      | (?P<end>)
    )""",
    re.VERBOSE | re.DOTALL,
)
_STRING = r"""(?:"[^"]*+"|'[^']*+')"""
_ADDRESS = r"<[^<>]*+>"
_DECLARED = {
    "language": (r"[\w-]+", "en-US"),
    "mode": (r"\w+", "voice"),
    "root": (r"\$[\w.:-]+", "$main"),
    "tag-format": (_ADDRESS, "<semantics/1.0>"),
    "base": (_ADDRESS, "<address>"),
    "lexicon": (rf"{_ADDRESS}(?:\s*~\s*{_ADDRESS})?", "<address>"),
    "meta": (rf"{_STRING}{SKIPPED}is{SKIPPED}{_STRING}", '"name" is "value"'),
    "http-equiv": (rf"{_STRING}{SKIPPED}is{SKIPPED}{_STRING}", '"name" is "value"'),
}
_REPEATABLE = ("lexicon", "meta", "http-equiv")


def parse_abnf(text: str, start: int) -> Rules:
    """Parse an ABNF grammar whose header begins at `start`."""
    if not (header := _HEADER.match(text, start)):
        raise InvalidInput("an ABNF grammar begins with `#ABNF 1.0;` on a line of its own")
    return _Abnf(_TOKEN, text, header.end()).parse()


class _Abnf(Parser):
    def declarations(self) -> None:
        declared: dict[str, str] = {}
        while self.kind == "tag" or (self.kind == "word" and self.value in _DECLARED):
            name = self.value
            if name in declared and name not in _REPEATABLE:
                raise InvalidInput(f"`{name}` is declared twice")
            if self.kind == "tag":
                self.advance()
            else:
                pattern, example = _DECLARED[name]
                declared[name] = self.take_after(pattern, f"a declaration such as `{name} {example};`")
            self.take(";")
        check_srgs_mode(declared.get("mode", "voice"), declared.get("language"), "`language en-US;` after the header")
        if "root" in declared:
            self.rules.root = declared["root"][1:]

    def reference(self, name: str) -> Expansion:
        if name.startswith("<#"):
            return Reference(name[2:-1])
        if name.startswith("<"):
            raise external(name[1:-1])
        return SPECIAL_RULES.get(name, Reference(name))

    def quoted(self, text: str) -> str:
        return text

    def repeat(self, body: Expansion, operator: str) -> Repeat:
        counts, slash, probability = operator.partition("/")
        return parse_repeat(body, counts, probability.rstrip().removesuffix("/") if slash else None)

    def unexpected(self, wanted: str) -> InvalidInput:
        if self.kind in ("*", "+", "?"):
            return InvalidInput(f"`{self.kind}` is reserved in ABNF; repeats are written <0->, <1-> and <0-1>")
        return super().unexpected(wanted)
