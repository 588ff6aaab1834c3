"""The JSpeech Grammar Format, 1.0."""

import re

from wordlattice.core.errors import InvalidInput
from wordlattice.grammar.rule_parser import SKIPPED, Parser
from wordlattice.grammar.rules import SPECIAL_RULES, Expansion, Reference, Repeat, Rules, external

_HEADER = re.compile(r"#JSGF(?:[ \t]+[vV]?1\.0(?:[ \t]+[\w.:-]+){0,2})?[ \t]*;")
_TOKEN = re.compile(
    SKIPPED
    + r"""(?:
        (?P<word>[^\s;=|*+<>()\[\]{}/"]+)
      | <(?P<rule>[^<>\s]++)>
      | "(?P<quoted>(?:[^"\\]|\\.)*+)"
      | /(?!\*)(?P<weight>[^/]*+)/
      | (?P<repeat>[*+])
      | (?P<tag>\{(?:[^}\\]|\\.)*+\})
      | (?P<mark>/\*|.)
      | (?P<end>)
    )""",
    re.VERBOSE | re.DOTALL,
)


def parse_jsgf(text: str, start: int) -> Rules:
    """Parse a JSGF grammar whose header begins at `start`."""
    if not (header := _HEADER.match(text, start)):
        raise InvalidInput("a JSGF grammar begins with `#JSGF V1.0;`")
    return _Jsgf(_TOKEN, text, header.end()).parse()


class _Jsgf(Parser):
    _name = ""

    def declarations(self) -> None:
        if self.keyword("grammar"):
            self._name = self.take("word", "the grammar's name")
            self.take(";")
        if self.keyword("import"):
            raise external(self.value)

    def reference(self, name: str) -> Expansion:
        grammar, _, rule = name.rpartition(".")
        if grammar and grammar not in (self._name, self._name.rpartition(".")[2]):
            raise external(grammar)
        return SPECIAL_RULES.get(rule, Reference(rule))

    def quoted(self, text: str) -> str:
        return re.sub(r"\\(.)", r"\1", text)

    def repeat(self, body: Expansion, operator: str) -> Repeat:
        return Repeat(body, int(operator == "+"), None)
