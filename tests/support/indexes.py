"""Recordings for keyword indexes."""

import math

from wordlattice import read_lattice


def said(*slots, seconds=0.5):
    """A result with a slot for each word, or for each dict of words and their chances. None is silence."""
    slots = [part for slot in slots for part in (slot.split() if isinstance(slot, str) else [slot])]
    arcs = [
        {"from": at, "to": at + 1, "word": word, "graph_cost": -math.log(chance)}
        for at, slot in enumerate(slots)
        for word, chance in (slot if isinstance(slot, dict) else {slot: 1}).items()
    ]
    return read_lattice({"node_frames": list(range(len(slots) + 1)), "frame_shift": seconds, "arcs": arcs})


def found(store, query, **options):
    return [(hit.recording, hit.text, round(hit.confidence, 3)) for hit in store.search("i", query, **options).hits]


def paged(store, query, limit, **options):
    hits, cursor = [], None
    while True:
        page = store.search("i", query, limit=limit, cursor=cursor, **options)
        hits += page.hits
        if not (cursor := page.next):
            return hits
        assert len(page.hits) == limit
