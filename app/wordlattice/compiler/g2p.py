"""Grapheme-to-phoneme conversion with a Phonetisaurus model: an n-gram model of groups of letters with their phones."""

import numpy as np

from wordlattice.core.arrays import Floats, Ints, Records, readonly
from wordlattice.core.errors import InvalidInput
from wordlattice.core.sniff import FST_MAGIC
from wordlattice.fst.decoding_graph import GraphArcs, GraphStates
from wordlattice.fst.fst import to_graph
from wordlattice.fst.io_binary import parse_binary_fst
from wordlattice.jit.compile import inner, kernel

_JOINER, _NOTHING = "|", "_"
_LONGEST_WORD, _LONGEST_GROUP, _MOST_BACKOFFS, _MOST_TOKENS = 100, 8, 100, 1 << 20
_TOKEN = np.dtype(
    [("cost", "f4"), ("state", "i4"), ("position", "i4"), ("output", "i4"), ("previous", "i4"), ("sibling", "i4")]
)


class G2p:
    """Guesses pronunciations. One thread may use it at a time."""

    def __init__(self, data: bytes) -> None:
        fst = parse_binary_fst(data) if data.startswith(FST_MAGIC) else None
        if fst is None or not fst.input_symbols or not fst.output_symbols or fst.input_symbols.get(1) != _JOINER:
            raise InvalidInput("it is not a Phonetisaurus model: an OpenFst file with both symbol tables")
        self._graph, self._final = to_graph(fst, fst.arcs["input"] - 1, fst.arcs["output"]), readonly(fst.final)
        groups = {name.replace(_JOINER, ""): label - 1 for label, name in fst.input_symbols.items() if label > 2}
        self._columns = {letters: column for letters, column in groups.items() if 0 < len(letters) <= _LONGEST_GROUP}
        self._sizes = range(1, max(map(len, self._columns), default=1) + 1)
        self._phones = {
            label: [phone for phone in name.split(_JOINER) if phone not in ("", _NOTHING)]
            for label, name in fst.output_symbols.items()
        }
        self._tokens = np.empty(_MOST_TOKENS, _TOKEN)
        self._slots = np.zeros((len(self._sizes) + 1, len(fst.final)), np.int32)

    def guess(self, word: str) -> tuple[str, ...]:
        """The likeliest phones; none if the model can't read the word in any letter case."""
        for form in dict.fromkeys((word, word.lower(), word.upper()) if len(word) <= _LONGEST_WORD else ()):
            groups = [[form[at : at + size] for size in self._sizes] for at in range(len(form))]
            columns = np.array([[self._columns.get(group, -1) for group in row] for row in groups], np.int32)
            graph = self._graph
            labels = _best(graph.start, graph.states, graph.arcs, self._final, columns, self._tokens, self._slots)
            if phones := tuple(phone for label in labels[::-1].tolist() for phone in self._phones.get(label, ())):
                return phones
        return ()


@inner
def _follow(
    tokens: Records, slots: Ints, newest: Ints, count: int, source: int, arc: np.record, position: int
) -> tuple[int, int]:
    """The token that the arc improves, or -1; and the new number of tokens. Slots may be left from earlier words."""
    row, cost = slots[position % len(slots)], tokens[source].cost + arc.weight
    number = row[arc.target]
    if number >= count or tokens[number].state != arc.target or tokens[number].position != position:
        if count == len(tokens):
            return -1, count
        number = row[arc.target] = count
        token, count = tokens[number], count + 1
        token.cost, token.state, token.position, token.sibling = np.inf, arc.target, position, newest[position]
        newest[position] = number
    if cost >= tokens[number].cost:
        return -1, count
    tokens[number].cost, tokens[number].output, tokens[number].previous = cost, arc.output, source
    return number, count


@kernel
def _best(
    start: int, states: GraphStates, arcs: GraphArcs, final: Floats, columns: Ints, tokens: Records, slots: Ints
) -> Ints:
    """Find a word's likeliest pronunciation by Viterbi search, as `phonetisaurus-g2pfst` does.

    The outputs of the best path, backwards. `columns` are those of the groups of each size at each position.
    """
    length, newest, first = len(columns), np.full(len(columns) + 1, -1, np.int32), tokens[0]
    first.cost, first.state, first.position, first.output, first.previous, first.sibling = 0, start, 0, 0, -1, -1
    newest[0], slots[0, start], count, winner, least = 0, 0, 1, -1, np.inf
    for position in range(length + 1):
        number = newest[position]
        while number >= 0:  # a state's one epsilon arc backs off
            shorter = number
            for _ in range(_MOST_BACKOFFS):
                state = states[tokens[shorter].state]
                if state.first == state.emitting:
                    break
                shorter, count = _follow(tokens, slots, newest, count, shorter, arcs[state.first], position)
                if shorter < 0:
                    break
            number = tokens[number].sibling
        number = newest[position]
        while number >= 0:
            token = tokens[number]
            if position == length and token.cost + final[token.state] < least:
                winner, least = number, token.cost + final[token.state]
            for size in range(min(columns.shape[1], length - position)):
                low, high, end = (
                    np.int64(states[token.state].emitting),
                    np.int64(states[token.state].end),
                    states[token.state].end,
                )
                while low < high:
                    middle = (low + high) >> 1
                    low, high = (middle + 1, high) if arcs[middle].column < columns[position, size] else (low, middle)
                while low < end and arcs[low].column == columns[position, size]:
                    _, count = _follow(tokens, slots, newest, count, number, arcs[low], position + size + 1)
                    low += 1
            number = token.sibling
    outputs, found = np.empty(count, np.int32), 0
    while winner >= 0 and found < count:
        outputs[found], winner = tokens[winner].output, tokens[winner].previous
        found += outputs[found] > 0
    return outputs[:found]
