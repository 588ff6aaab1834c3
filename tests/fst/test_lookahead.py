"""Composition with look-ahead has the paths of plain composition, each once and at its cost."""

from collections import defaultdict

import numpy as np
import pytest

from support.graphs import WIDE
from support.lookahead import reach_of
from support.oracles import graph_paths
from wordlattice import Recognizer
from wordlattice.core.errors import TooLarge
from wordlattice.decoder import lookahead as on_the_fly
from wordlattice.decoder.search_space import SearchSpace
from wordlattice.fst import compose_lookahead as lookahead
from wordlattice.fst.compose_lookahead import compose
from wordlattice.fst.fst import FST_ARC, Fst, to_graph
from wordlattice.lattice.word_align.build import Vocabulary
from wordlattice.lm.backoff_fsa import NEUTRAL
from wordlattice.models.model import Model
from wordlattice.units.units import Units


def as_fst(arcs, finals):
    final = np.full(max(max(arc[:2]) for arc in arcs) + 1, np.inf, np.float32)
    final[list(finals)] = list(finals.values())
    rows = np.array([(unit or 0, word or 0, weight, target) for _, target, unit, word, weight in arcs], FST_ARC)
    return Fst(0, final, np.array([arc[0] for arc in arcs], np.int32), rows)


def random_lexicon(rng):
    """A prefix tree with a loop on some states, in which each word's label comes somewhere after its own branch."""
    arcs, nodes = [(0, 0, 4, None, 0.1)], {(): 0}
    for word in (1, 2, 3, 4, 2):
        prefix = tuple(rng.integers(1, 3, rng.integers(3)).tolist())
        for size in range(1, len(prefix) + 1):
            if prefix[:size] not in nodes:
                node = nodes[prefix[:size]] = len(nodes)
                arcs += [(nodes[prefix[: size - 1]], node, prefix[size - 1], None, rng.random())]
                arcs += [(node, node, 3, None, rng.random())] * (rng.random() < 0.4)
        tail = nodes[word, len(arcs), "tail"] = len(nodes)
        onward = int(rng.choice([0, 1])) if tail > 1 else 0  # as with right context, the next word may have begun
        arcs += [(nodes[prefix], tail, 5, word, rng.random()), (tail, onward, None, None, rng.random())]
    return arcs, {0: 0.3}


def random_grammar(rng):
    """It isn't deterministic, and its epsilon arcs lead to later states."""
    arcs = [
        (*rng.integers(4, size=2).tolist(), word := int(rng.integers(1, 6)), 10 + word, rng.random()) for _ in range(12)
    ]
    arcs += [(state, int(rng.integers(state + 1, 4)), None, None, rng.random()) for state in range(3)]
    return arcs, {1: 0.5, 3: 0.25}


def spelling(arcs, finals, words, state=0):
    """The cost of each way through the grammar that reads these words."""
    if not words and state in finals:
        yield finals[state]
    for source, target, word, _, weight in arcs:
        if source == state and (word is None or words[:1] == (word,)):
            yield from (weight + rest for rest in spelling(arcs, finals, words[word is not None :], target))


def read(path, column):
    return tuple(arc[column] for arc in path if arc[column])


@pytest.mark.parametrize("seed", range(40))
def test_the_paths_are_those_of_plain_composition(seed):
    rng = np.random.default_rng(seed)
    lexicon, grammar = random_lexicon(rng), random_grammar(rng)
    fst = compose(as_fst(*lexicon), reach_of(*lexicon), as_fst(*grammar))
    arcs = [
        (s, t, u or None, w, cost) for s, (u, w, cost, t) in zip(fst.source.tolist(), fst.arcs.tolist(), strict=True)
    ]
    finals = {state: cost for state, cost in enumerate(fst.final.tolist()) if cost < np.inf}
    wanted, found = defaultdict(list), defaultdict(list)
    for frames in range(5):
        for path, final in graph_paths(*lexicon, frames):
            for cost in spelling(*grammar, read(path, 3)):
                words = tuple(10 + word for word in read(path, 3))
                wanted[read(path, 2), words].append(cost + final + sum(arc[4] for arc in path))
        for path, final in graph_paths(arcs, finals, frames):
            found[read(path, 2), read(path, 3)].append(final + sum(arc[4] for arc in path))
    assert found.keys() == wanted.keys()
    for key, costs in wanted.items():
        assert sorted(found[key]) == pytest.approx(sorted(costs), abs=1e-4)


def random_bigram(rng):
    """State 1 is the root, and word 4 is unknown. Some bigrams cost more than backing off does."""
    arcs = [(1, 1 + word, word, 10 + word, 2 * rng.random()) for word in (1, 2, 3)]
    for state in (0, 2, 3, 4):
        arcs += [(state, 1 + word, word, 10 + word, 3 * rng.random()) for word in (1, 2, 3) if rng.random() < 0.5]
        arcs.append((state, 1, None, None, rng.random()))
    return arcs, {1: 0.5, 3: 2 * rng.random()}


@pytest.mark.parametrize("seed", range(25))
def test_an_ngram_model_on_the_fly_gives_each_sentence_its_cost_in_the_composition(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    lexicon, grammar = random_lexicon(rng), random_bigram(rng)
    scores, units = rng.normal(size=(6, 5)).astype(np.float32), Units(tuple("abcde"), word_labels="end")

    def sentences(most_composed):
        monkeypatch.setattr(on_the_fly, "MOST_COMPOSED_ARCS", most_composed)
        fst, lm = on_the_fly.searchable_pair(as_fst(*lexicon), reach_of(*lexicon), as_fst(*grammar))
        assert (lm is NEUTRAL) == bool(most_composed)
        graph = to_graph(fst, fst.arcs["input"] - 1, fst.arcs["output"])
        space = SearchSpace(graph, Vocabulary({word: str(word) for word in (11, 12, 13)}), lm)
        found = Recognizer(Model(None, units, space, WIDE, "log_likelihoods")).decode_scores(scores).nbest(1000)
        return {hypothesis.text: hypothesis.cost.total for hypothesis in found}

    wanted = sentences(1000)
    assert sentences(0) == pytest.approx(wanted, abs=1e-3)


def test_a_grammar_that_is_no_ngram_model_is_composed_whatever_its_size(monkeypatch):
    rng = np.random.default_rng(0)
    lexicon, grammar = random_lexicon(rng), random_grammar(rng)
    monkeypatch.setattr(on_the_fly, "MOST_COMPOSED_ARCS", 0)
    assert on_the_fly.searchable_pair(as_fst(*lexicon), reach_of(*lexicon), as_fst(*grammar))[1] is NEUTRAL


def test_a_composition_past_the_limit_is_refused(monkeypatch):
    rng = np.random.default_rng(0)
    lexicon, grammar = random_lexicon(rng), random_grammar(rng)
    monkeypatch.setattr(lookahead, "MAX_STATES", 5)
    with pytest.raises(TooLarge, match="more than 5 states"):
        compose(as_fst(*lexicon), reach_of(*lexicon), as_fst(*grammar))
