"""Searches in keyword indexes, on both databases, against enumeration of every path."""

import itertools
import math
from collections import defaultdict

import numpy as np
import pytest

from support.folders import peak
from support.indexes import found, paged, said
from support.lattices import digits, table
from support.oracles import lattice_paths
from wordlattice import LatticeOptions, read_lattice
from wordlattice.core.errors import InvalidInput, Unavailable
from wordlattice.kws import filters
from wordlattice.kws.passages import LEAST_PHRASE
from wordlattice.kws.query import parse_query


def random_result(rng):
    """Each frame has two nodes, so that neighbouring words depend on each other."""
    nodes = [[0], *([2 * t - 1, 2 * t] for t in range(1, 6)), [11]]
    arcs = [
        {"from": a, "to": b, "word": ["ab", "ac", "d", None][rng.integers(4)], "graph_cost": 3 * rng.random()}
        for here, there in itertools.pairwise(nodes)
        for a in here
        for b in there
    ]
    return read_lattice({"node_frames": [(node + 1) // 2 for node in range(12)], "frame_shift": 0.1, "arcs": arcs})


def enumerated(result):
    """The posterior of each phrase at each start. Of those that start together, the best counts."""
    lattice, mass = result.lattice, defaultdict(float)
    paths = lattice_paths(lattice)
    whole = sum(math.exp(-lattice.cost[path].sum()) for path in paths)
    for path in paths:
        spoken = [(lattice.words[lattice.word[a]], lattice.start_frame[a]) for a in path if lattice.word[a]]
        for low, high in itertools.combinations(range(len(spoken) + 1), 2):
            mass[tuple(spoken[low:high])] += math.exp(-lattice.cost[path].sum()) / whole
    best = defaultdict(dict)
    for run, posterior in sorted(mass.items(), key=lambda item: item[1]):
        if len(run) == 1 or posterior >= LEAST_PHRASE:
            best[" ".join(word for word, _ in run)][round(run[0][1] / 10, 1)] = posterior
    return best


@pytest.mark.usefixtures("tiny_segments")
def test_words_and_phrases_match_enumeration_however_they_are_paged_or_filtered(store, monkeypatch):
    rng, wanted = np.random.default_rng(0), defaultdict(dict)
    for number in range(30):
        result = random_result(rng)
        store.put("i", f"r{number}", result, {"odd": number % 2 == 1})
        for phrase, starts in enumerated(result).items():
            wanted[phrase] |= {(f"r{number}", start): posterior for start, posterior in starts.items()}
    by_length = [[p for p in wanted if len(p.split()) == length][:4] for length in range(1, 6)]
    for phrase in itertools.chain(*by_length):
        hits = store.search("i", f'"{phrase}"', min_confidence=0, limit=1000).hits
        assert {(hit.recording, hit.start): hit.posterior for hit in hits} == pytest.approx(wanted[phrase], abs=1e-5)
        assert [hit.confidence for hit in hits] == pytest.approx(sorted(wanted[phrase].values())[::-1], abs=1.1e-4)
    for phrase in (p for p in wanted if len(p.split()) > 3 and len(wanted[p]) > 4):  # their bounds order the pages
        assert paged(store, f'"{phrase}"', 2, min_confidence=0) == paged(store, f'"{phrase}"', 1000, min_confidence=0)
    for query in ("d", '"ab d"', f'"{by_length[3][0]}"', "a*", '"a* d a*"', "ab OR d", 'ab "d d" NOT "ac ac ac"'):
        hits = store.search("i", query, min_confidence=0.02, limit=1000).hits
        assert len(hits) > 3 and paged(store, query, 3, min_confidence=0.02) == hits
        for few in (200, 0):  # the two ways to apply a filter
            monkeypatch.setattr(filters, "FEW_RECORDINGS", few)
            odd = paged(store, query, 7, min_confidence=0.02, metadata={"odd": "true"})
            assert odd == [hit for hit in hits if hit.metadata["odd"]]


def test_a_phrase_is_scored_on_the_lattice(store):
    text = "0 1 new 0.693147,0,1\n1 3 york 0,0,1\n0 2 knew 0.693147,0,1\n2 3 your 0,0,1\n3\n"
    store.put("i", "r", read_lattice(text.encode()))
    assert (found(store, '"new york"'), found(store, '"new your"')) == ([("r", "new york", 0.5)], [])


def test_a_phrase_crosses_short_pauses_only(store):
    store.put("i", "short", said("call", None, None, "home"))
    store.put("i", "long", said("call", *[None] * 5, "home"))
    assert found(store, '"call home"') == [("short", "call home", 1)]


def test_a_word_under_the_best_path_is_found_once_with_its_context(store, toy):
    frames = ["T", "H", "E", "|", "C", "A", {"T": 0.6, "P": 0.4}, {"T": 0.3, "P": 0.2, "_": 0.5}, "|", "S", "A", "T"]
    result = toy.decode_scores(peak(frames))
    store.put("i", "r", result)
    (hit,) = store.search("i", "cap").hits
    entry = next(entry for entry in result.index() if entry.word == "cap")
    assert (hit.start, hit.end, hit.context, result.best.text) == (entry.start, entry.end, "the cap sat", "the cat sat")
    assert hit.posterior == pytest.approx(entry.posterior) and 0.2 < hit.posterior < 0.4
    warned = [
        store.search("i", word, recognizers=[toy]).warnings for word in ("qzx\u0436", "zebra", "cat OR qzx\u0436")
    ]
    assert [[notice.message[-4:] for notice in notices] for notices in warned] == [["qzx\u0436"], [], ["qzx\u0436"]]


def test_operators_judge_whole_recordings(store):
    store.put("i", "both", said("cat", *["and"] * 300, {"dog": 0.8, "fog": 0.2}))
    store.put("i", "faint", said({"cat": 0.9, "cap": 0.1}, {"dog": 0.1, "log": 0.9}))
    store.put("i", "alone", said("cat"))
    assert found(store, "cat dog") == found(store, "(cat) AND dog") == [
        ("both", "cat", 0.8), ("both", "dog", 0.8), ("faint", "cat", 0.09), ("faint", "dog", 0.09)
    ]  # fmt: skip
    assert found(store, "cat NOT dog") == [("alone", "cat", 1), ("faint", "cat", 0.81)]
    assert found(store, "fog OR log OR log") == [("faint", "log", 0.9), ("both", "fog", 0.2)]
    assert found(store, "cap log OR cat NOT (dog OR cap)", min_confidence=0.5) == [
        ("alone", "cat", 1),
        ("faint", "cat", 0.81),
    ]
    assert len(store.search("i", "and", limit=1000).hits) == 300


@pytest.mark.parametrize(
    ("written", "sought"),
    [
        ("Cat", "cAT"),
        ("Straße", "STRASSE"),
        ("ΦΩΣ", "φως"),
        ("İstanbul", "istanbul"),
        ("\u0131rmak", "IRMAK"),
        ("café", "cafe\u0301"),
        ("don't", "DON\u2019T"),
        ("Щи,", "щИ"),
        ("\uff21\uff22", "ab"),
        ("100%_';--", "100%_';--"),
    ],
)
def test_letter_case_and_form_do_not_matter(store, written, sought):
    store.put("i", "r", said(written))
    assert found(store, sought) == found(store, sought[:2] + "*") == [("r", written, 1)]


def test_spellings_that_differ_in_case_are_one_word(store):
    lattice = "0 1 C 1,0,1\n0 1 c 1,0,1\n1 2 a 0,0,1\n2 3 _ 0,0,1\n3 4 b 0,0,1\n4\n"
    store.put("i", "r", read_lattice(lattice.encode(), LatticeOptions(separators=["_"])))
    assert [hit[2] for hit in found(store, 'ca OR "ca b"')] == [1, 1]


def test_near_spellings(store):
    store.put("i", "one", said("meet", {"steven": 0.6, "stephan": 0.4}, "smith"))
    assert found(store, "stephen") == [] and found(store, "stephen~") == [("one", "stephan", 0.2)]
    store.put("i", "two", said("mac donald met stephen smyth"))
    assert found(store, "stephen", near=True) == [("two", "stephen", 1), ("one", "stephan", 0.2)]
    assert found(store, '"stephen smith"~') == [("two", "stephen smyth", 0.5), ("one", "stephan smith", 0.2)]
    assert found(store, "macdonald~") == [("two", "mac donald", 0.5)]
    assert found(store, '"ste ven"~') == [("one", "steven", 0.3)]


def test_a_long_recording_has_each_hit_once_at_its_time(store):
    words = [f"w{number % 7}" for number in range(4000)]
    store.put("i", "r", said(*words))
    for query, every in (
        ("w3", 3),
        ('"w5 w6 w0"', 5),
        ('"w1 w2 w3 w4 w5 w6 w0 w1"', 1),
        ('"w1 w2 w3 w4 w5 w6 w0 w1 w2"', 1),
    ):
        hits = store.search("i", query, limit=1000).hits
        assert [hit.start for hit in hits] == [at / 2 for at in range(every, 4001 - len(query.split()), 7)]
        assert all(len(hit.context.split()) == 10 + len(query.split()) for hit in hits[1:-1])
    assert store.get("i", "r").text.split() == words


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (" ", "needs a word"),
        ("cat OR", "needs a word at its end"),
        ("AND cat", "before AND"),
        ("NOT cat", "only narrow"),
        ("dog OR NOT cat", "only narrow"),
        ('"cat', "never closed"),
        ("(cat", "never closed"),
        ("cat)", "closes nothing"),
        ('""', "empty phrase"),
        ("*", "end of a word"),
        ("c*t", "end of a word"),
        ("(" * 500 + "a", "nested"),
        ("a " * 101, "100 words"),
    ],
)
def test_bad_queries_are_named(query, message):
    with pytest.raises(InvalidInput, match=message):
        parse_query(query)


def test_every_hit_of_kaldis_keyword_search_is_found(store, shared):
    folder = shared / "reference/kaldi-digits"
    for key in table(folder / "text"):
        store.put("i", key, digits(shared, "lat.aligned.txt", key))
    keywords = table(folder / "kws/keywords.txt")
    rows = [line.split() for line in (folder / "expected/kws.txt").read_text().splitlines()]
    theirs = [(k, key, int(start) / 100, int(end) / 100, math.exp(-float(cost))) for k, key, start, end, cost in rows]
    likely = [hit for hit in theirs if hit[4] >= 0.01]
    for keyword, key, start, end, posterior in likely:
        hits = store.search("i", f'"{" ".join(keywords[keyword])}"', min_confidence=0, limit=1000).hits
        ours = [hit.posterior for hit in hits if hit.recording == key and hit.start < end and start < hit.end]
        rivals = [hit for hit in theirs if hit[:2] == (keyword, key) and hit[2] < end and start < hit[3]]
        assert ours and (len(rivals) > 1 or ours[0] == pytest.approx(posterior, abs=0.02))
    assert len(likely) > 30


def test_a_search_past_its_deadline_is_stopped(store):
    store.put("i", "r", said("cat"))
    with pytest.raises(Unavailable, match="deadline"):
        store.search("i", "cat", seconds=-1)
