"""Word acceptors from files: grammars, and OpenFst's formats."""

import re
from pathlib import Path

import numpy as np

from wordlattice.core.errors import InvalidInput
from wordlattice.core.sniff import FST_MAGIC
from wordlattice.core.text import errors_name_file, read_model_file
from wordlattice.fst.fst import Acceptor, Fst
from wordlattice.fst.io_binary import parse_binary_fst
from wordlattice.fst.io_text import parse_text_fst
from wordlattice.grammar.parse import is_grammar, parse_grammar
from wordlattice.grammar.to_fsa import expand
from wordlattice.units.symbols import Symbols, parse_symbols

_TEXT_FST = re.compile(rb"(\xef\xbb\xbf)?\s*\d+(\s|$)")
_NO_WORD = re.compile(r"#\d+|</?s>")  # back-off and sentence marks, as in Kaldi's G.fst
_WORDS_OR_EPSILONS = ("0", "-", "eps", "epsilon")


def read_acceptor(path: Path, words_file: Path | None = None, rule: str | None = None) -> Acceptor:
    """A grammar, from its `rule` if one is named, or the output side of an FST. Epsilon arcs are left in.

    An FST with no words of its own takes those of `words_file`, or else of a `words.txt` beside it.
    """
    with errors_name_file(path):
        data = read_model_file(path)
        if is_grammar(data) or not (data.startswith(FST_MAGIC) or _TEXT_FST.match(data)):
            rules = parse_grammar(data)
            rules.root = rule or rules.root
            return expand(rules)
        if rule:
            raise InvalidInput("it is an FST, which has no rules to choose from")
        table, beside = _read_table(words_file) if words_file else None, path.with_name("words.txt")
        if data.startswith(FST_MAGIC):
            fst = parse_binary_fst(data)
        else:
            if table is None and beside.is_file() and not re.search(rb"[^\d\s.eE+\-\xef\xbb\xbf]", data):
                table = _read_table(beside)
            fst = parse_text_fst(data, _WORDS_OR_EPSILONS, table, named_inputs=False)
        table = table or fst.output_symbols or fst.input_symbols or (_read_table(beside) if beside.is_file() else None)
        if not table:
            raise InvalidInput("its labels are numbers, and it has no word table; name one, such as a words.txt")
        return _output_side(fst, table)


def _read_table(path: Path) -> Symbols:
    with errors_name_file(path):
        return parse_symbols(path.read_bytes())


def _output_side(fst: Fst, table: Symbols) -> Acceptor:
    used, label = np.unique(np.append(0, fst.arcs["output"]), return_inverse=True)
    if missing := [number for number in used[1:].tolist() if number not in table]:
        raise InvalidInput(f"its label {missing[0]} is not in the word table")
    words = ["", *(table[number] for number in used[1:].tolist())]
    label = (np.arange(len(words)) * [not _NO_WORD.fullmatch(word) for word in words])[label[1:]]
    state = np.arange(len(fst.final))
    state[[0, fst.start]] = fst.start, 0
    return Acceptor.of(words, state[fst.source], state[fst.arcs["target"]], label, fst.arcs["weight"], fst.final[state])
