"""However an index's postings are cut, struck and merged, a search gives what the recordings themselves say."""

import math

import numpy as np
import pytest
from sqlalchemy import func, select

from support.indexes import paged, said
from wordlattice.db import tables
from wordlattice.kws.segments import read_segments
from wordlattice.recognizer.channels import MultichannelResult

WORDS = ["cat", "dog", "hen", "owl"]


def random_slots(rng):
    chances = rng.choice([0.25, 0.5, 0.75, 0.875], rng.integers(1, 8))
    return [dict(zip(rng.choice(WORDS, 2, replace=False).tolist(), (p, 1 - p), strict=True)) for p in chances.tolist()]


def places(channels, phrase):
    """Each channel, start and chance of a phrase."""
    for channel, slots in channels.items():
        for at in range(len(slots) - len(phrase) + 1):
            if (chance := math.prod(slots[at + n].get(word, 0) for n, word in enumerate(phrase))) >= 0.005:
                yield channel, at / 2, math.floor(chance * 1e4 + 0.05) / 1e4


def expected(channels, wanted, unwanted):
    best = [max((place[2] for place in places(channels, phrase)), default=0) for phrase in (*wanted, unwanted)]
    best[-1] = (1 - best[-1]) * (best[-1] < 0.5)
    for own, phrase in enumerate(wanted):
        if others := math.prod(best[:own] + best[own + 1 :]):
            yield from ((channel, start, chance * others) for channel, start, chance in places(channels, phrase))


@pytest.mark.usefixtures("tiny_segments")
def test_searches_match_the_recordings_through_puts_deletes_and_merges(store):
    rng, held, merging = np.random.default_rng(1), {}, 0
    for turn in range(90):
        name = f"r{rng.integers(40)}"
        if name in held and rng.random() < 0.4:
            store.delete("i", name)
            del held[name]
        else:
            sides = [random_slots(rng), random_slots(rng)]
            held[name] = dict(enumerate(sides)), turn
            store.put("i", name, MultichannelResult(tuple(said(*slots) for slots in sides)), {"turn": turn})
        with store.database.reading() as connection:
            merging += any(segment.target for segment in read_segments(connection, 1))
        *wanted, unwanted = (rng.choice(WORDS, rng.choice([1, 1, 2, 3, 4])).tolist() for _ in range(rng.integers(2, 4)))
        if len(wanted) == 2 and wanted[0] == wanted[1]:
            continue
        query = " ".join(f'"{" ".join(phrase)}"' for phrase in wanted) + f' -"{" ".join(unwanted)}"'
        channel, since = [None, None, 0, 1][rng.integers(4)], int(rng.integers(-turn, turn + 1))
        hits = paged(store, query, 7, min_confidence=0, channel=channel, metadata={"turn[gte]": since})
        truth = [
            (name, *place)
            for name, (channels, put_at) in held.items()
            for place in expected({k: v for k, v in channels.items() if channel in (None, k)}, wanted, unwanted)
            if put_at >= since
        ]
        assert sorted((hit.recording, hit.channel, hit.start) for hit in hits) == sorted(hit[:3] for hit in truth)
        assert [hit.confidence for hit in hits] == pytest.approx(sorted(hit[3] for hit in truth)[::-1], abs=2e-6)
    assert merging > 10
    for name in held:
        store.delete("i", name)
    with store.database.reading() as connection:
        assert [connection.scalar(select(func.count()).select_from(t)) for t in (tables.segments, tables.blocks)] == [
            0,
            0,
        ]


def test_a_phrase_with_too_many_spellings_is_found_from_its_rarest_part(store, monkeypatch):
    store.put("i", "r", said(*["and"] * 118, "cab", {"cat": 0.7, "cap": 0.3}, "sat cab down"))
    wanted = store.search("i", '"ca* ca* sat ca*"').hits
    monkeypatch.setattr("wordlattice.kws.search._MOST_TERMS", 2)
    assert store.search("i", '"ca* ca* sat ca*"').hits == wanted
    assert [(hit.text, hit.start, hit.confidence) for hit in wanted] == [("cab cat sat cab", 59, 0.7)]
