"""A piece of a transcript as an acceptor: its words in order, with ways to leave some out and to skip speech.

Costs are natural logs, against acoustic costs at the model's scale. Leaving words out or skipping speech has a price
to begin with, which is lower where a sentence ends, and then a small one for each word or frame.
"""

from collections.abc import Sequence

import numpy as np

from wordlattice.align.anchors import MARGIN, Piece
from wordlattice.align.word_times import runs_of
from wordlattice.compiler.compose_lexicon import FILLER
from wordlattice.fst.fst import Acceptor
from wordlattice.models.tuning import AlignmentCosts
from wordlattice.text.tokenize import Tokens
from wordlattice.text.verbalize import SpokenForms

_LONGEST_CHARGED = 32  # a run of more missing words costs no more, if it reaches the next words that were heard
_LANDINGS = 2 * MARGIN


def transcript_acceptor(
    piece: Piece, tokens: Tokens, readings: Sequence[SpokenForms], strict: bool, costs: AlignmentCosts, price: float
) -> tuple[Acceptor, list[int]]:
    """The acceptor, and the word of the transcript that each label is part of. State j is the piece's joint j.

    Every cost is multiplied by `price`.
    """
    places, count = [*piece.words.tolist(), piece.words[-1] + 1], len(piece.words)
    own = [readings[place] for place in places[:-1]]
    texts, owners, states = [""], [-1], count + 1
    arcs: list[tuple[int, int, int, float]] = []
    for at, (reading, certain) in enumerate(zip(own, piece.certain.tolist(), strict=True)):
        for way in reading.ways[:1] if certain else reading.ways:
            source = at
            for text in way[:-1]:
                arcs.append((source, states, len(texts), 0.0))
                texts.append(text)
                source, states = states, states + 1
            arcs.append((source, at + 1, len(texts), 0.0))
            texts.append(way[-1])
            owners += [places[at]] * len(way)

    def edge(joint: int) -> float:
        beside = own[max(joint - 1, 0) : joint + 1]
        if any(reading.loose for reading in beside):
            return costs.loose_edge
        return costs.sentence_edge if tokens.begins_sentence(places[joint]) else costs.edge

    unknown = [at for at, reading in enumerate(own) if reading.unknown and not piece.certain[at]]
    arcs += [(at, at + 1, 0, costs.word) for at in unknown]
    edges = {joint: edge(joint) for joint in (unknown if strict else np.flatnonzero(~piece.tight).tolist())}
    arcs += [(joint, joint, len(texts), cost) for joint, cost in edges.items()]
    doubts = () if strict else runs_of(~piece.certain).T.tolist()
    for low, high in doubts:
        for at in range(low, high):  # the new state is for having left this word out
            arcs += [(at, states, 0, edges[at] + costs.word), (states, at + 1, 0, edges[at + 1])]
            if at > low:
                arcs.append((states - 1, states, 0, costs.word))
            states += 1
        if high - low > _LONGEST_CHARGED + _LANDINGS:
            arcs += [(at, states, 0, edges[at] + _LONGEST_CHARGED * costs.word) for at in range(low, high - _LANDINGS)]
            arcs += [(states, at, 0, edges[at]) for at in range(high - _LANDINGS, high + 1)]
            states += 1
    final = np.full(states, np.inf)
    final[count] = 0
    sources, targets, labels, weights = zip(*arcs, strict=True)
    return Acceptor.of([*texts, FILLER], sources, targets, labels, np.multiply(weights, price), final), owners
