"""In a prebuilt CTC graph, words get the times of their letters wherever their labels sit."""

import numpy as np
import pytest

from support.folders import codes, peak, write_model
from support.graphs import WIDE
from support.oracles import Path, assert_matches_enumeration, ctc_words, graph_paths

UNITS = ["<pad>", "|", "A", "B"]


def ctc_graph(sentences, label_at):
    """A chain for each sentence, as (arcs, finals). `label_at(n)` says on which of n tokens' arcs the labels go.

    Position n stands for epsilon arcs after the last token.
    """
    arcs, finals, fresh = [(0, 0, 0, None, 0)], {}, 1
    for sentence in sentences:
        tokens = "".join(word + "|" for word in sentence)
        places = label_at(sentence, len(tokens))
        sources, previous = [0], None
        for position, token in enumerate(tokens):
            held, blank, fresh = fresh, fresh + 1, fresh + 2
            label = next(
                (word.lower() for word, place in zip(sentence, places, strict=True) if place == position), None
            )
            arcs += [(source, held, UNITS.index(token), label, 0.1) for source in sources[token == previous :]]
            arcs += [(held, held, UNITS.index(token), None, 0), (held, blank, 0, None, 0), (blank, blank, 0, None, 0)]
            sources, previous = [held, blank], token
        for word in (word for word, place in zip(sentence, places, strict=True) if place == len(tokens)):
            arcs += [(source, fresh, None, word.lower(), 0) for source in sources]
            sources, fresh = [fresh], fresh + 1
        finals |= dict.fromkeys(sources, 0.2)
    return arcs, finals


def folder_of(folder, arcs, finals, units=UNITS, **marking):
    lines = [f"{s} {t} {0 if c is None else c + 1} {w or '<eps>'} {weight}" for s, t, c, w, weight in arcs]
    files = {"g.txt": "\n".join(lines + [f"{s} {w}" for s, w in finals.items()]), "units.txt": "\n".join(units)}
    return write_model(
        folder, files, graph="g.txt", units="units.txt", blank="<pad>", **marking or {"word_separator": "|"}
    )


def spans(result):
    return [(word.word, word.start_frame, word.end_frame) for word in result.best.words]


@pytest.mark.parametrize("seed", range(60))
def test_labels_that_drift_either_way_are_paired_with_their_words(seed, load, tmp_path):
    rng = np.random.default_rng(seed)
    sentences = [rng.choice(["A", "B", "AB", "AA"], rng.integers(1, 4)).tolist() for _ in range(3)] + [["B"]]

    def anywhere(sentence, tokens):
        return np.minimum(np.sort(rng.choice(tokens + 2, len(sentence), replace=False)), tokens).tolist()

    arcs, finals = ctc_graph(sentences, anywhere)
    scores = np.log(rng.dirichlet([1] * 4, 8)).astype(np.float32)
    paths = []
    for path, final in graph_paths(arcs, finals, len(scores)):
        columns = [arc[2] for arc in path if arc[2] is not None]
        total = final + sum(arc[4] for arc in path) - scores[np.arange(8), columns].sum(dtype=float)
        names = tuple(UNITS[column] for column in columns)
        words = ctc_words(names)
        paths.append(Path(total, tuple(w.lower() for w, _, _ in words), tuple(w[1:] for w in words), names))
    assert_matches_enumeration(load(folder_of(tmp_path, arcs, finals)).decode_scores(scores, options=WIDE), paths)


def test_a_word_cut_off_keeps_its_label_and_ends_at_the_last_frame(load, tmp_path):
    graph = ctc_graph([["B", "ABA"]], lambda *_: [0, 2])
    result = load(folder_of(tmp_path, *graph)).decode_scores(peak("B | _ A B", UNITS), options=WIDE)
    assert (spans(result), codes(result)) == ([("b", 0, 1), ("aba", 3, 5)], ["no_final_state"])


def test_garbage_without_a_label_takes_none_from_a_keyword(load, tmp_path):
    graph = [(0, 0, 0, None, 0), (0, 0, 1, None, 0), (0, 0, 2, None, 0), (0, 0, 3, "keyword", 0)], {0: 0}
    result = load(folder_of(tmp_path, *graph)).decode_scores(peak("A | A A | _ B _ | A", UNITS))
    assert spans(result) == [("keyword", 6, 7)]


def test_more_labels_than_words_are_all_kept_in_order(load, tmp_path):
    graph = [(0, 0, 0, None, 0), (0, 0, 1, None, 0), (0, 0, 2, "a", 0), (0, 0, 3, "b", 0)], {0: 0}
    letters = np.random.default_rng(0).choice(["A", "B"], (5000, 2)).tolist()
    result = load(folder_of(tmp_path, *graph)).decode_scores(peak([x for two in letters for x in (*two, "|")], UNITS))
    assert result.best.text.upper().split() == [letter for two in letters for letter in two]
    assert all(abs(word.end_frame - 1.5 * number) < 30 for number, word in enumerate(result.best.words))


def test_word_pieces_bound_words_whose_labels_come_late(load, tmp_path):
    units = ["<pad>", "▁a", "b"]
    arcs = [(0, 1, 1, None, 0), (1, 1, 1, None, 0), (1, 2, 0, None, 0), (2, 2, 0, None, 0), (2, 3, 1, "a", 0)]
    arcs += [(3, 4, 2, "ab", 0), (4, 4, 0, None, 0)]
    recognizer = load(folder_of(tmp_path, arcs, {4: 0}, units, word_start="▁"))
    assert spans(recognizer.decode_scores(peak("▁a ▁a _ _ ▁a b _", units))) == [("a", 0, 2), ("ab", 4, 6)]


@pytest.mark.parametrize("word_labels", ["start", "end"])
def test_blanks_around_a_word_are_silence_when_labels_mark_words(word_labels, load, tmp_path):
    first, last = ("ab", None) if word_labels == "start" else (None, "ab")
    arcs = [(0, 0, 0, None, 0), (0, 1, 2, first, 0), (1, 1, 0, None, 0), (1, 2, 3, last, 0), (2, 2, 3, None, 0)]
    arcs += [(2, 0, 0, None, 0)]
    recognizer = load(folder_of(tmp_path, arcs, {0: 0}, word_labels=word_labels))
    assert spans(recognizer.decode_scores(peak("_ A _ B B _ _ A B _", UNITS))) == [("ab", 1, 5), ("ab", 7, 9)]
