"""The grammars that requests have sent, compiled."""

from collections import OrderedDict
from collections.abc import Sequence
from threading import Lock

from wordlattice.core.errors import InvalidInput
from wordlattice.recognizer.grammar import GrammarRecognizer
from wordlattice.recognizer.recognizer import Recognizer

MOST_BYTES = 256 << 20
_BYTES_PER_WORD, _LEAST_BYTES = 250, 256 << 10

_Key = tuple[Recognizer, str | tuple[str, ...]]


class GrammarCache:
    """Keeps the compiled grammars that were used most recently, within a total size."""

    def __init__(self, most_bytes: int = MOST_BYTES) -> None:
        self._entries: OrderedDict[_Key, tuple[GrammarRecognizer, int]] = OrderedDict()
        self._room, self._lock = most_bytes, Lock()

    def restrict(
        self, recognizer: Recognizer, phrases: Sequence[str], grammar: str | None, min_fit: float | None = None
    ) -> Recognizer:
        """Restrict a recognizer to the phrases or the grammar; with neither, return it as it is.

        Speech that fits less well than `min_fit` is `no_match`. By default that is the model's own threshold.
        """
        if grammar is None and not phrases:
            return recognizer
        if grammar is not None and phrases:
            raise InvalidInput("send either `phrases` or `grammar`, and not both")
        restricted = self._compiled(recognizer, phrases, grammar)
        return restricted if min_fit is None else restricted.with_min_fit(min_fit)

    def _compiled(self, recognizer: Recognizer, phrases: Sequence[str], grammar: str | None) -> GrammarRecognizer:
        key = recognizer, tuple(phrases) if grammar is None else grammar
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                return self._entries[key][0]
        if grammar is None:
            restricted, text = GrammarRecognizer.of_phrases(recognizer, phrases), sum(len(p) + 64 for p in phrases)
        else:
            restricted, text = GrammarRecognizer.of_grammar(recognizer, grammar), len(grammar)
        size = _graph_bytes(restricted) + text + _LEAST_BYTES
        size += _BYTES_PER_WORD * (len(restricted.model.search_space.vocabulary.names) + len(restricted.unknown_words))
        if recognizer.model.name is None:  # it was made of a request's units, and the key keeps it alive
            size += _graph_bytes(recognizer) + _BYTES_PER_WORD * len(recognizer.model.units.names)
        with self._lock:
            if key not in self._entries:
                self._entries[key], self._room = (restricted, size), self._room - size
            while self._room < 0 and len(self._entries) > 1:
                self._room += self._entries.popitem(last=False)[1][1]
        return restricted


def _graph_bytes(recognizer: Recognizer) -> int:
    graph = recognizer.model.search_space.graph
    return graph.states.nbytes + graph.arcs.nbytes + graph.units.nbytes
