"""Answers by enumeration, sharing no code or method with the product."""

import math
from collections import defaultdict
from typing import NamedTuple

import pytest


class Path(NamedTuple):
    total: float
    words: tuple
    spans: tuple  # (start frame, end frame) of each word
    units: tuple  # one for each frame


def graph_paths(arcs, finals, frames, state=0, banned=frozenset()):
    """Each way to read so many frames, as its arcs and final weight. No state comes twice between two frames.

    An arc is (source, target, column or None, word or None, weight).
    """
    if frames == 0 and state in finals:
        yield [], finals[state]
    for arc in arcs:
        source, target, column = arc[:3]
        if source == state and (frames > 0 if column is not None else target not in banned | {state}):
            onward = (frames, target, banned | {state}) if column is None else (frames - 1, target)
            for rest, final in graph_paths(arcs, finals, *onward):
                yield [arc, *rest], final


def lattice_paths(lattice, node=0):
    if node == len(lattice.frame) - 1:
        return [[]]
    leaving = [arc for arc, source in enumerate(lattice.source) if source == node]
    return [[arc, *rest] for arc in leaving for rest in lattice_paths(lattice, lattice.target[arc])]


def backoff_log10(ngrams, history, word):
    if (*history, word) in ngrams:
        return ngrams[(*history, word)][0]
    return (ngrams.get(history, (0, 0))[1] or 0) + backoff_log10(ngrams, history[1:], word)


def ctc_words(names, separator="|", mark="▁"):
    """The words that a frame-by-frame labelling spells, as (text, start frame, end frame)."""
    words, is_open = [], False
    for frame, name in enumerate(names):
        repeated = frame > 0 and names[frame - 1] == name
        if name in (separator, mark):
            is_open = False
        elif name != "<pad>":
            if not repeated and (not is_open or name.startswith(mark)):
                words.append(["", frame, frame])
            words[-1][0] += "" if repeated else name.removeprefix(mark)
            words[-1][2], is_open = frame + 1, True
    return [tuple(word) for word in words]


def assert_matches_enumeration(result, paths, count=6):
    """For a search whose beams kept everything."""
    best, mass, span_mass = {}, defaultdict(float), defaultdict(float)
    whole = sum(math.exp(-path.total) for path in paths)
    for path in sorted(paths):
        best.setdefault(path.words, path)
        mass[path.words] += math.exp(-path.total) / whole
        for word, span in set(zip(path.words, path.spans, strict=True)):
            span_mass[(word, *span)] += math.exp(-path.total) / whole
    wanted, listed = list(best.values())[:count], result.nbest(count)
    assert [h.cost.total for h in listed] == pytest.approx([path.total for path in wanted], abs=1e-3)
    assert len({h.text for h in listed}) == len(listed)
    for hypothesis in listed:
        words = tuple(word.word for word in hypothesis.words)
        assert hypothesis.cost.total == pytest.approx(best[words].total, abs=1e-3)
        assert hypothesis.confidence == pytest.approx(mass[words], abs=1e-4)
    found = (
        tuple(word.word for word in result.best.words),
        tuple((word.start_frame, word.end_frame) for word in result.best.words),
        tuple(run.label for run in result.path() for _ in range(run.start_frame, run.end_frame)),
    )
    assert found in [path[1:] for path in paths if path.total < wanted[0].total + 1e-4]
    assert result.lattice.alpha_beta[1][0] == pytest.approx(-math.log(whole), abs=1e-3)
    index = {(e.word, e.start_frame, e.end_frame): e.posterior for e in result.index(merged=False, min_posterior=0)}
    assert index == pytest.approx(dict(span_mass), abs=1e-4)
