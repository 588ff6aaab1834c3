"""Filters, feeds, channels, and the order of puts that have waited."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.folders import codes, peak
from support.indexes import found, said
from wordlattice import KeywordStore
from wordlattice.align.aligner import Aligner
from wordlattice.core.errors import InvalidInput, PreconditionFailed
from wordlattice.kws import filters
from wordlattice.kws.metadata import sortable_number
from wordlattice.recognizer.channels import MultichannelResult

SIM = 89014103211118510720
METADATA = {
    "a": {"date": "2024-03-01", "price": 7.5, "sim": SIM + 1, "tags": [1, 20]},
    "b": {"date": "2024-11-20T23:10:00Z", "price": "12", "who": {"name": "Zo\xeb"}},
    "c": {"date": "2025-01-05", "price": -3, "sim": SIM, "zip": "01234"},
    "d": {"date": "unknown", "price": "free", "paid": True},
}


@pytest.mark.parametrize("few", [0, 100])
def test_filters_on_searches_and_listings(store, monkeypatch, few):
    monkeypatch.setattr(filters, "FEW_RECORDINGS", few)
    monkeypatch.setattr("wordlattice.kws.listing._LISTED_AT_ONCE", few + 1)
    for name, metadata in METADATA.items():
        store.put("i", name, said("word"), metadata)

    def passing(wanted):
        page, listing = store.search("i", "word", metadata=wanted), store.recordings("i", metadata=wanted)
        assert [hit.recording for hit in page.hits] == [r.id for r in listing.recordings]
        assert page.warnings == listing.warnings
        return "".join(hit.recording for hit in page.hits) + "".join(codes(page))

    for wanted, names in (
        ({"date[gte]": "2024-06-01", "date[lt]": "2025-01-01"}, "b"),
        ({"date[lte]": "2024-11-20"}, "ab"),
        ({"date[gt]": "2024"}, "c"),
        ({"price[gt]": "8"}, "b"),
        ({"price[gte]": -3, "price[lt]": "7.50"}, "c"),
        ({"price": ["7.50", "12", "free"]}, "abd"),
        ({"sim": str(SIM)}, "c"),
        ({"sim[gt]": SIM}, "a"),
        ({"tags[gt]": 1, "tags[lt]": 20}, ""),
        ({"zip": "1234"}, ""),
        ({"who.name[gte]": "Z", "who.name": "Zoe\u0308"}, "b"),
        ({"paid": "true"}, "d"),
        ({"dtae": "2024-03-01"}, "unknown_field"),
        ({"date[ge]": "2024"}, "unknown_field"),
    ):
        assert passing(wanted) == names, wanted
    assert store.get("i", "c").metadata["sim"] == SIM
    before = store.get("i", "a").sequence
    assert store.set_metadata("i", "a", {"price": 99}).sequence == before
    store.delete("i", "b")
    store.put("i", "e", said("word"), {"price": Decimal("8.000000000000000000001")})
    assert (passing({"price[gt]": 8}), passing({"date[lt]": "2026"}), passing({"price": 7.5})) == ("ae", "c", "")
    with pytest.raises(InvalidInput, match="one value"):
        store.search("i", "word", metadata={"price[gt]": [1, 2]})


@given(*[st.decimals(allow_nan=False, allow_infinity=False)] * 2)
def test_stored_numbers_sort_as_their_values(a, b):
    assert (sortable_number(a) < sortable_number(b), sortable_number(a) == sortable_number(b)) == (a < b, a == b)


def test_a_poller_sees_each_hit_and_recording_once_under_concurrent_puts(location):
    def write(writer):
        with closing(KeywordStore(location)) as own:
            for turn in range(8):
                own.put("i", f"{writer}-{turn}", said({"word": (turn + 1) / 9, "other": (8 - turn) / 9}, "word"))

    def poll(read, after):
        items, page = [], None
        while page is None or page.next:
            page = read(after=after, limit=3, cursor=page and page.next)
            items += [(h.recording, h.start) for h in page.hits] if hasattr(page, "hits") else page.recordings
        return items, page.sequence

    with closing(KeywordStore(location)) as store, ThreadPoolExecutor(3) as pool:
        store.put("i", "first", said("nothing"))
        writers, done = [pool.submit(write, writer) for writer in range(3)], False
        hits, listed, hits_after, listed_after = [], [], 1, 1
        while not done:
            done = all(writer.done() for writer in writers)
            more, hits_after = poll(lambda **how: store.search("i", "word", **how), hits_after)
            others, listed_after = poll(lambda **how: store.recordings("i", **how), listed_after)
            hits, listed = hits + more, listed + others
        assert sorted(hits) == [(f"{w}-{turn}", start) for w in range(3) for turn in range(8) for start in (0, 0.5)]
        assert [recording.sequence for recording in listed] == list(range(2, 26))
        store.delete_index("i")
        assert store.put("i", "again", said("word")).sequence == 26


def test_channels_are_kept_apart_in_one_recording(store):
    call = MultichannelResult((said("hello there", *[None] * 4, "refund"), said(None, None, "my refund", *[None] * 3)))
    stored = store.put("i", "call", call)
    store.put("i", "mono", said("refund"))
    store.put("i", "side", said("refund"), channel=1)

    def heard(query, **options):
        return [(hit.recording, hit.channel, hit.start) for hit in store.search("i", query, **options).hits]

    assert (stored.text, stored.channels) == ("hello there\nmy refund\nrefund", [0, 1])
    assert [word.channel for word in store.get("i", "call").words] == [0, 0, 1, 1, 0]
    assert heard("hello my") == [("call", 0, 0), ("call", 1, 1)]
    assert heard('"there my"') == heard("hello my", channel=0) == []
    assert heard("refund", channel=1) == [("call", 1, 1.5), ("side", 1, 0)]
    assert heard("refund", recording=["mono", "side"]) == [("mono", None, 0), ("side", 1, 0)]
    assert (heard("refund", recording="cal"), codes(store.search("i", "refund", recording="cal"))) == (
        [],
        ["unknown_field"],
    )


def test_a_correction_of_one_channel_keeps_the_other(store, toy):
    store.put("i", "call", MultichannelResult((said("hello"), said("the cap"))), {"agent": "ann"})
    aligner = Aligner(toy)
    aligned = aligner.align(toy.observe_scores(peak("T H E | C A T")), aligner.verbalize("The cat.", "en"))
    stored = store.put("i", "call", aligned, channel=1)
    assert (stored.text, stored.channels, stored.metadata) == ("hello\nThe cat.", [0, 1], {"agent": "ann"})
    assert found(store, 'hello "the cat" -cap') == [("call", "hello", 1), ("call", "The cat.", 1)]


def test_a_put_that_has_waited_gives_way_to_what_came_later(store):
    def waited(text, seconds_ago, name="r"):
        stored = store.put("i", name, said(text), asked_at=time.time() - seconds_ago)
        assert stored.stored == (codes(stored) != ["not_stored"])
        return stored.stored

    assert waited("second", 20) and not waited("first", 30) and waited("third", 10)
    assert store.get("i", "r").text == "third" and store.get("i", "r").indexed_at > time.time() - 9
    store.delete("i", "r")
    store.delete("i", "queued", awaited=True)
    assert not waited("back", 5) and not waited("back", 5, "queued") and waited("fine", 5, "other")
    store.delete_index("i")
    assert not waited("back", 5, "new") and store.indexes().indexes == []
    assert waited("later", -1) and found(store, "later") == [("r", "later", 1)]
    with pytest.raises(PreconditionFailed):
        store.put("i", "r", said("unasked"), replace=False)
