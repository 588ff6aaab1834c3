"""Graphs over transition ids: words and phones get their frames from the ids, wherever the labels sit."""

from itertools import pairwise

import numpy as np
import pytest

from support.folders import codes
from support.graphs import WIDE
from support.kaldi_folders import LEXICON, Toy, write_files
from support.oracles import Path, assert_matches_enumeration, graph_paths

FRAMES = 6


def sentence_graph(toy, rng):
    """A chain for each of a few sentences. Also gives the states where phones begin, each with its word's place."""
    arcs, finals, beginnings, fresh = [], {}, {}, iter(range(1, 10_000))
    for number in range(4):
        chosen = [LEXICON[n] for n in rng.integers(len(LEXICON), size=rng.integers(1, 4) if number else 1)]
        phones = []
        for place, (_, letters) in enumerate([*chosen, ("", "")]):
            phones += [("sil", None)] * (rng.random() < 0.3)
            phones += [(phone, place) for phone in toy.sounds(letters)] if letters else []
        ends = [max(at for at, (_, owner) in enumerate(phones) if owner == place) for place in range(len(chosen))]
        label_at = np.maximum.accumulate([rng.integers(min(end + 2, len(phones)) + 1) for end in ends])
        state = 0
        for at in range(len(phones) + 1):
            for word in [word for (word, _), place in zip(chosen, label_at, strict=True) if place == at] + [None]:
                arcs.append((state, state := next(fresh), None, word, rng.random()))
            if at < len(phones):
                beginnings[state] = phones[at]
                inside = toy.phone_arcs(phones[at][0], state, state := next(fresh), fresh)
                arcs += [(*arc, None, rng.random()) for arc in inside]
        finals[state] = rng.random()
    return arcs, finals, beginnings


def enumerated(toy, arcs, finals, beginnings, scores):
    """Each path, and the frames at which its phones begin."""
    for path, final in graph_paths(arcs, finals, len(scores)):
        frames, starts = [], []
        for source, _, unit, _, _ in path:
            starts += [(len(frames), *beginnings[source])] if source in beginnings else []
            frames += [] if unit is None else [toy.transitions[unit]]
        spans = {}
        for (start, _, place), (end, _, _) in pairwise([*starts, (len(frames), None, None)]):
            spans[place] = (spans.get(place, [start])[0], end)
        spans.pop(None, None)
        total = final + sum(arc[4] for arc in path) - sum(float(scores[n, t.pdf]) for n, t in enumerate(frames))
        words = tuple(arc[3] for arc in path if arc[3])
        yield Path(total, words, tuple(spans.values()), tuple(t.phone for t in frames)), [start for start, *_ in starts]


@pytest.mark.parametrize("placed", [True, False], ids=["word_boundary", "align_lexicon"])
@pytest.mark.parametrize("hmm", ["chain", "skip"])
@pytest.mark.parametrize("seed", range(15))
def test_words_phones_and_posteriors_match_enumeration(seed, hmm, placed, load, tmp_path):
    rng, toy = np.random.default_rng(seed), Toy(hmm, placed)
    arcs, finals, beginnings = sentence_graph(toy, rng)
    scores = rng.normal(0, 1, (FRAMES, 6)).astype(np.float32)
    paths = dict(enumerated(toy, arcs, finals, beginnings, scores))
    folder = write_files(tmp_path, toy.graph_files(arcs, finals) | {"final.mdl": toy.transition_model()})
    result = load(folder).decode_scores(scores, options=WIDE)
    assert_matches_enumeration(result, list(paths))
    assert [run.start_frame for run in result.path()] == paths[min(paths)]


def spoken(*pdfs):
    """Scores that favour one pdf in each frame."""
    return np.where(np.arange(6) == np.array(pdfs)[:, None], 0.0, -np.inf)


def spans(result):
    return [(word.word, word.start_frame, word.end_frame) for word in result.best.words]


@pytest.mark.parametrize("placed", [True, False])
def test_self_loops_may_come_before_the_transition_that_leaves(placed, load, tmp_path):
    toy, fresh = Toy("skip", placed), iter(range(10, 100))
    arcs = [(0, 1, None, "a", 0), (2, 3, None, "b", 0)]
    for letter, source in (("A", 1), ("B", 3)):
        arcs += [(*arc, None, 0) for arc in toy.phone_arcs(toy.sounds(letter)[0], source, source + 1, fresh, False)]
    folder = write_files(tmp_path, toy.graph_files(arcs, {4: 0}) | {"final.mdl": toy.transition_model()})
    assert spans(load(folder).decode_scores(spoken(2, 2, 3, 3, 4, 4, 5))) == [("a", 0, 4), ("b", 4, 7)]


@pytest.mark.parametrize("placed", [True, False])
def test_a_word_cut_off_ends_at_the_last_frame(placed, load, tmp_path):
    toy, fresh = Toy("chain", placed), iter(range(10, 100))
    arcs = [(0, 1, None, "b", 0), (1, 2, None, "aab", 0)]
    for state, phone in enumerate([*toy.sounds("B"), "sil", *toy.sounds("AAB")], 2):
        arcs += [(*arc, None, 0) for arc in toy.phone_arcs(phone, state, state + 1, fresh)]
    folder = write_files(tmp_path, toy.graph_files(arcs, {7: 0}) | {"final.mdl": toy.transition_model()})
    result = load(folder).decode_scores(spoken(4, 5, 0, 2, 2, 3))
    assert (spans(result), codes(result)) == ([("b", 0, 2), ("aab", 3, 6)], ["no_final_state"])


@pytest.mark.parametrize(
    ("placed", "changes"),
    [
        (True, {"phones/word_boundary.int": None}),
        (False, {"phones/align_lexicon.int": None}),
        (False, {"phones/align_lexicon.int": "1 1 3 3\n0 0 1\n"}),
    ],
    ids=["names of phones", "labels", "a lexicon that doesn't fit"],
)
def test_words_are_found_without_a_usable_table(placed, changes, load, tmp_path):
    toy = Toy("chain", placed)
    files = {name: text for name, text in (toy.graph_files() | changes).items() if text}
    recognizer = load(write_files(tmp_path, files | {"final.mdl": toy.transition_model()}))
    result = recognizer.decode_scores(spoken(0, 1, 2, 3, 4, 5, 4, 0, 2, 3))
    assert spans(result) == [("ab", 2, 6), ("b", 6, 7), ("a", 8, 10)]
