"""Reads the pronunciations back out of a lexicon transducer, Kaldi's `L.fst`."""

from collections.abc import Iterator

import numpy as np

from wordlattice.compiler.pronunciations import MAX_PHONES
from wordlattice.compiler.transducers import by_source
from wordlattice.core.errors import InvalidInput
from wordlattice.graph.fst import Fst


def transducer_entries(fst: Fst) -> Iterator[tuple[int, list[int]]]:
    """Each word's label and its input labels. A word is a chain of arcs, of which the first has its label."""
    first, arcs = by_source(fst)
    bounds, (phone, word, target) = first.tolist(), (arcs[name].tolist() for name in ("input", "output", "target"))
    between, waiting, starts = {fst.start}, [fst.start], list[int]()  # the states that lie in no word
    while waiting:
        state = waiting.pop()
        for arc in range(bounds[state], bounds[state + 1]):
            if word[arc]:
                starts.append(arc)
            elif target[arc] not in between:
                between.add(target[arc])
                waiting.append(target[arc])
    steps = list(zip(np.repeat(np.arange(len(fst.final)), np.diff(first)).tolist(), phone, word, strict=True))
    last = {step for step, state in zip(steps, target, strict=True) if state in between}  # a twin may lead to silence
    for arc in starts:
        label, phones = word[arc], [phone[arc]]
        while steps[arc] not in last:
            arc = bounds[state := target[arc]]
            if len(set(phone[arc : bounds[state + 1]])) != 1 or word[arc] or len(phones) > MAX_PHONES:
                raise InvalidInput("its words are not chains of phones; use the L.fst that prepare_lang.sh wrote")
            phones.append(phone[arc])
        yield label, phones
