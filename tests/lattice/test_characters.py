"""The words of character lattices, against enumeration of every path."""

import itertools
import json
import math
from collections import defaultdict

import numpy as np
import pytest

from support.folders import codes
from support.oracles import ctc_words
from wordlattice import Recognizer
from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.decoder.options import SearchOptions, SearchOverrides
from wordlattice.recognizer.lattice_input import LatticeOptions, read_lattice
from wordlattice.units.symbols import parse_symbols
from wordlattice.units.vocabulary_files import parse_unit_names

SEPARATORS = [" ", "-"]


def random_lattice(rng):
    """Several nodes may share a frame, so that some characters last no time."""
    frames = np.cumsum([0, *rng.integers(0, 3, rng.integers(2, 8))]).tolist()
    pairs = [(node, node + 1) for node in range(len(frames) - 1)]
    pairs += [sorted(rng.choice(len(frames), 2, replace=False).tolist()) for _ in range(rng.integers(2, 12))]
    symbols = ["a", "a", "a", "b", None, " ", " ", "-"]
    arcs = [
        {
            "from": a,
            "to": b,
            "word": symbols[rng.integers(8)],
            "graph_cost": rng.random(),
            "acoustic_cost": rng.random(),
        }
        for a, b in pairs
    ]
    scales = {"acoustic_scale": 1.5, "graph_scale": float(rng.integers(3)), "word_penalty": rng.integers(-1, 2) / 2}
    return {"node_frames": frames, "arcs": arcs} | {name: float(value) for name, value in scales.items()}


def spelled_paths(lattice):
    """Each path's total cost, graph cost, probability and words. A word is (text, start frames..., end frame)."""
    frames, found = lattice["node_frames"], []

    def walk(node, arcs):
        if node < len(frames) - 1:
            for arc in lattice["arcs"]:
                if arc["from"] == node:
                    walk(arc["to"], [*arcs, arc])
            return
        labelled = [arc for arc in arcs if arc["word"]]
        graph = sum(arc["graph_cost"] for arc in arcs)
        total = lattice["graph_scale"] * graph + lattice["word_penalty"] * len(labelled)
        total += lattice["acoustic_scale"] * sum(arc["acoustic_cost"] for arc in arcs)
        runs = [list(run) for gap, run in itertools.groupby(labelled, lambda a: a["word"] in SEPARATORS) if not gap]
        words = [
            ("".join(a["word"] for a in run), *(frames[a["from"]] for a in run), frames[run[-1]["to"]]) for run in runs
        ]
        found.append((total, graph, words))

    walk(0, [])
    whole = sum(math.exp(-total) for total, _, _ in found)
    return [(total, graph, math.exp(-total) / whole, words) for total, graph, words in sorted(found)]


def summed(paths, key):
    mass = defaultdict(float)
    for _, _, probability, words in paths:
        for word in words:
            mass[key(word)] += probability
    return {entry: min(value, 1) for entry, value in mass.items()}


def span(word):
    return word[0], word[1], word[-1]


def overlap(one, other):
    return one[0] == other[0] and one[1] < max(other[2], other[1] + 1) and other[1] < max(one[2], one[1] + 1)


@pytest.mark.parametrize("seed", range(150))
def test_every_kind_of_entry_matches_enumeration(seed):
    lattice = random_lattice(np.random.default_rng(seed))
    paths, result = spelled_paths(lattice), read_lattice(lattice, LatticeOptions(separators=SEPARATORS))
    by_character = {(e.word, *e.character_frames): e.posterior for e in result.character_index(min_posterior=0)}
    assert by_character == pytest.approx(summed(paths, lambda word: word), abs=1e-7)
    exact = result.index(merged=False, min_posterior=0)
    assert {(e.word, e.start_frame, e.end_frame): e.posterior for e in exact} == pytest.approx(
        summed(paths, span), abs=1e-7
    )

    merged = {(e.word, e.start_frame, e.end_frame): e.posterior for e in result.index(min_posterior=0)}
    rank = summed(paths, span)
    owner = {entry: max((m for m in merged if overlap(entry, m)), key=rank.get) for entry in rank}
    if len({round(value, 9) for value in rank.values()}) == len(rank):
        held = {m: sum(p for _, _, p, words in paths if m in [owner[span(word)] for word in words]) for m in merged}
        assert merged == pytest.approx(held, abs=1e-7)

    for listed, wanted in ((result.character_index, by_character), (result.index, merged)):
        assert [e.posterior for e in listed(min_posterior=0, size=3)] == sorted(wanted.values(), reverse=True)[:3]
        best = {word: max(p for entry, p in wanted.items() if entry[0] == word) for word, *_ in wanted}
        assert {e.word: e.posterior for e in listed(min_posterior=0, best_only=True)} == pytest.approx(best)
        assert len(listed(min_posterior=0.2)) == sum(p >= 0.2 for p in wanted.values())


@pytest.mark.parametrize("seed", range(60))
def test_hypotheses_match_enumeration(seed):
    lattice = random_lattice(np.random.default_rng(seed))
    best, mass = {}, defaultdict(float)
    for total, graph, probability, words in spelled_paths(lattice):
        text = " ".join(word[0] for word in words)
        best.setdefault(text, (total, graph))
        mass[text] += probability
    result = read_lattice(lattice, LatticeOptions(separators=SEPARATORS))
    listed = result.nbest(5)
    assert [h.text for h in listed] == list(best)[:5] and not result.warnings
    assert [h.cost.total for h in listed] == pytest.approx([best[h.text][0] for h in listed], abs=1e-3)
    assert [h.confidence for h in listed] == pytest.approx([mass[h.text] for h in listed], abs=1e-5)
    if lattice["graph_scale"]:
        assert listed[0].cost.graph == pytest.approx(best[listed[0].text][1], abs=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_character_spans_of_ctc_scores_match_enumeration(seed):
    units = ["<pad>", "|", "a", "b"]
    probabilities = np.random.default_rng(seed).dirichlet([1] * 4, 5)
    wanted = defaultdict(float)
    for columns in itertools.product(range(4), repeat=5):
        names = [units[column] for column in columns]
        for text, start, end in ctc_words(names):
            starts = [t for t in range(start, end) if columns[t] > 1 and (t == 0 or columns[t] != columns[t - 1])]
            wanted[(text, *starts, end)] += probabilities[range(5), columns].prod()
    wide = SearchOptions(beam=100, lattice_beam=100)
    entries = (
        Recognizer.for_units(units)
        .decode_scores(probabilities, kind="probs", options=wide)
        .character_index(min_posterior=0)
    )
    assert {(e.word, *e.character_frames): e.posterior for e in entries} == pytest.approx(dict(wanted), abs=1e-5)


def sausage(probabilities):
    rows = enumerate(-np.log(probabilities))
    lines = [f"{t} {t + 1} {label} 0,{cost},1" for t, row in rows for label, cost in enumerate(row, 1)]
    symbols = {label: chr(0x100 + label) for label in range(1, probabilities.shape[1] + 1)}
    options = LatticeOptions(symbols, [symbols[1]])
    return read_lattice("\n".join([*lines, str(len(probabilities))]).encode(), options)


@pytest.mark.parametrize("concentration", [0.3, 1e12])
def test_a_dense_lattice_is_indexed_exactly_though_its_words_do_not_fit_a_lattice(concentration):
    probabilities = np.random.default_rng(0).dirichlet([concentration] * 30, 300) + 1e-30
    result = sausage(probabilities)
    assert codes(result) == ["lattice_pruned"]
    gap = np.r_[1, probabilities[:, 0], 1]
    for entries in (
        result.character_index(min_posterior=0, size=2000),
        result.index(merged=False, min_posterior=0, size=2000),
    ):
        direct = [
            gap[e.start_frame] * gap[e.end_frame + 1]
            * probabilities[range(e.start_frame, e.end_frame), [ord(c) - 0x101 for c in e.word]].prod()
            for e in entries
        ]  # fmt: skip
        assert [e.posterior for e in entries] == pytest.approx(direct, rel=1e-3) and len(entries) == 2000
        single = gap[:-2, None] * probabilities[:, 1:] * gap[2:, None]
        assert sum(len(e.word) == 1 for e in entries) >= (single > 1.001 * entries[-1].posterior).sum()
    assert result.best.confidence < 1e-6
    with pytest.raises(TooLarge, match="index_size"):
        result.index(merged=False, min_posterior=0)


def test_what_has_no_characters_is_refused():
    numbered = b"0 1 3 0,0,1\n1\n"
    with pytest.raises(InvalidInput, match="`symbols`"):
        read_lattice(numbered, LatticeOptions(separators=["1"]))
    with pytest.raises(InvalidInput, match="separator '_' is not in the symbol table"):
        read_lattice(numbered, LatticeOptions({3: "a"}, ["_"]))
    with pytest.raises(InvalidInput, match="`separators`"):
        read_lattice(numbered).character_index()


def test_the_reference_lattices(shared):
    folder = shared / "reference/word-index"
    symbols = parse_symbols((folder / "chars.txt").read_bytes())
    settings = json.loads((folder / "options.json").read_text())["beam"]
    expected = [line.split() for line in (folder / "expected/beam.txt").read_text().splitlines()]
    options = LatticeOptions(symbols, ["<space>", "-"], SearchOverrides(lattice_beam=settings["beam"]))
    for name in ("02-segmentations", "05-prefix-word", "11-ctc-enumerated", "12-latgen-determinized"):
        entries = read_lattice(folder / f"lattices/{name}.txt", options).character_index(min_posterior=0)
        found = {" ".join([*e.word, *map(str, e.character_frames)]): e.posterior for e in entries}
        wanted = {" ".join(row[2:]): math.exp(float(row[1])) for row in expected if row[0] == name}
        assert found == pytest.approx(wanted, abs=1e-6)


def test_handwriting_goes_from_csv_to_an_index(shared, no_models):
    folder = shared / "samples/ctc/wordbeamsearch/bentham"
    files = {"scores": (folder / "mat_0.csv").read_bytes(), "units": (folder / "chars.txt").read_bytes()}
    options = {"scores_kind": "logits", "blank": -1, "include": "index", "separators": [" ", "."]}
    assert " " in parse_unit_names(files["units"])
    for spans in ("merged", "word", "character"):
        first = no_models.post("/v1/decode", files=files, data=options | {"index_spans": spans}).json()["index"][0]
        assert first["word"] == "brain"
    assert len(first["character_frames"]) == 6
