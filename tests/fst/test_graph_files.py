"""OpenFst files, written by OpenFst itself (through kaldifst), and the checks on a model folder."""

import gzip
import struct

import numpy as np
import pytest

from support.fst_files import NAMES, NUMBERS, UNITS, WORDS, binary, folder
from wordlattice.core.errors import InvalidInput, ModelError
from wordlattice.fst.io_binary import parse_binary_fst
from wordlattice.models import cache
from wordlattice.models import load_graph as static

SCORES = [[0, -9], [0, -9], [-9, 0], [-9, 0]]


def assert_decodes(recognizer):
    best = recognizer.decode_scores(SCORES).best
    assert (best.text, best.cost.graph, best.cost.acoustic) == ("one two", 5.625, 0)


@pytest.mark.parametrize("const", [False, True])
@pytest.mark.parametrize("form", ["plain", "log", "gzip", "own symbols", "names"])
def test_binary_graphs(form, const, load, tmp_path):
    data, settings = binary(tmp_path, const=const), {}
    if form == "log":
        data = data.replace(b"\x08\0\0\0standard", b"\x03\0\0\0log")
    elif form == "gzip":
        data = gzip.compress(data)
    elif form == "own symbols":
        data, settings = binary(tmp_path, const=const, outputs=["nothing", "one", "two"]), {"words": None}
    elif form == "names":
        data = binary(tmp_path, NUMBERS.replace("1 1 0", "1 3 0"), const, inputs=["𝜖", "unused", "y", "x"])
        settings = {"labels": "names"}
    assert_decodes(load(folder(tmp_path, data, **settings)))


def test_an_aligned_const_graph(load, tmp_path):
    data, header = binary(tmp_path, const=True), 4 + 9 + 12 + 8 + 32
    aligned = data[:29] + struct.pack("<i", 4) + data[33:header].ljust(80 - 33, b"\0")
    assert_decodes(load(folder(tmp_path, aligned + data[header : header + 60].ljust(64, b"\0") + data[header + 60 :])))


@pytest.mark.parametrize("words", [WORDS, None])
@pytest.mark.parametrize("epsilon", ["<eps>", "<epsilon>", "𝜖", "eps", "-", "NOTHING"])
def test_text_graphs_whatever_epsilon_is_called(epsilon, words, load, tmp_path):
    assert_decodes(load(folder(tmp_path, NAMES.format(epsilon), words and words.replace("<eps>", epsilon))))


@pytest.mark.parametrize(
    "save",
    [str, lambda t: "\ufeff" + t.replace("\n", "\r\n"), lambda t: t.replace(" ", "\t").replace("\n", " \n\n")],
    ids=["clean", "windows", "spaced"],
)
def test_text_files_as_people_save_them(save, load, tmp_path):
    assert_decodes(load(folder(tmp_path, save(NUMBERS), save(WORDS), save(UNITS))))


def test_a_text_acceptor_with_sparse_state_numbers(load, tmp_path):
    recognizer = load(folder(tmp_path, "7 7 x 0.5\n7 2000000000 y\n2000000000\n", None))
    assert recognizer.decode_scores(SCORES[:3]).best.text == "x x y"


@pytest.mark.parametrize("const", [False, True])
def test_damaged_binary_graphs_are_refused_or_safe(const, tmp_path):
    data, rng = binary(tmp_path, const=const, outputs=["<eps>", "one", "two"]), np.random.default_rng(0)
    for size in range(4, len(data)):
        with pytest.raises(InvalidInput):
            parse_binary_fst(data[:size])
    for _ in range(2000):
        damaged = bytearray(data)
        damaged[rng.integers(4, len(data))] = rng.choice([0, 1, 127, 128, 255])
        try:
            fst = parse_binary_fst(bytes(damaged))
        except InvalidInput:
            continue
        assert len(fst.source) == len(fst.arcs)
        assert set(fst.arcs["target"]) <= set(range(len(fst.final)))


CTC = {"units": "<b>\n|\nA\n", "blank": "<b>", "word_separator": "|", "word_labels": None}


@pytest.mark.parametrize(
    ("graph", "settings", "message"),
    [
        (NUMBERS, {"words": "<eps> 0\none 1\n"}, r"words\.txt: it has no word for output label 2"),
        (NUMBERS, {"words": "one\ntwo\n"}, r"words\.txt: line 1"),
        (NUMBERS, {"words": None}, r"g\.fst: .*`words`"),
        (NUMBERS.replace("0 2 2 2", "0 2 3 2"), {}, r"g\.fst: .*label 3 .*units\.txt has 2 units"),
        (NAMES.format("<eps>").replace(" y ", " z "), {}, r"g\.fst: .*'z' is not in units\.txt"),
        ("0 0 x\n0 0 z\n0\n", {"words": None}, r"g\.fst: .*'z' is not in units\.txt"),
        (NUMBERS.replace("2 0.75\n", ""), {}, r"g\.fst: .*no final state"),
        (NUMBERS.replace("0.25", "nan"), {}, r"g\.fst: line 2: 'nan' is not a number"),
        ("", {}, r"g\.fst: the file is empty"),
        ("0 0 0 0\n0 0 1 0\n0 0 2 1\n0\n", CTC | {"units": "A\n|\n<b>\n"}, r"g\.fst: .*off by one"),
        (
            "0 0 1 0\n0 0 2 0\n0 0 3 1\n0\n",
            CTC | {"words": "<eps> 0\n<b> 1\n| 2\nA 3\n"},
            r"words\.txt: it lists the units",
        ),
        (NUMBERS, {"blank": "_"}, r"model\.toml: the blank '_' is not among"),
        (NUMBERS, {"word_labels": None}, r"model\.toml: say how words are marked"),
        (NUMBERS, {"frameshift": 1}, r"model\.toml: unknown setting 'frameshift'; did you mean 'frame_shift'"),
        (NUMBERS, {"search": {"bean": 1}}, r"model\.toml: .*did you mean 'beam'"),
        (NUMBERS, {"search": {"beam": -1}}, r"model\.toml: setting search\.beam"),
    ],
)
def test_parts_that_do_not_fit_are_named(graph, settings, message, load, tmp_path):
    with pytest.raises(ModelError, match=message):
        load(folder(tmp_path, graph, **settings))


def test_a_graphs_own_symbols_must_agree_with_the_tables(load, tmp_path):
    with pytest.raises(ModelError, match=r"words\.txt: it calls label 1 'one', but g\.fst calls it 'two'"):
        load(folder(tmp_path, binary(tmp_path, outputs=["<eps>", "two", "one"])))
    with pytest.raises(ModelError, match=r"g\.fst: it calls input label 1 'y'"):
        load(folder(tmp_path, binary(tmp_path, inputs=["<eps>", "y", "x"])))


def test_a_missing_file_is_named(load, tmp_path):
    (folder(tmp_path, NUMBERS) / "words.txt").unlink()
    with pytest.raises(ModelError, match=r"words\.txt: No such file"):
        load(tmp_path / "model")


def test_a_large_graph_is_prepared_once_mapped_and_renewed_when_it_changes(load, tmp_path, monkeypatch):
    monkeypatch.setattr(static, "_CACHED_FROM_BYTES", 0)
    assert_decodes(load(folder(tmp_path, NUMBERS)))
    with monkeypatch.context() as patch:
        patch.setattr(static, "to_graph", None)
        again = load(tmp_path / "model")
    assert_decodes(again)
    arcs = again.model.search_space.graph.arcs
    while isinstance(arcs.base, np.ndarray):
        arcs = arcs.base
    assert isinstance(arcs, np.memmap)
    assert load(folder(tmp_path, NUMBERS.replace("0.75", "1.75"))).decode_scores(SCORES).best.cost.graph == 6.625


def test_an_interrupted_preparation_leaves_nothing_broken(tmp_path):
    def interrupted(into):
        (into / "half").write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.prepared(tmp_path, "thing", [], 1, interrupted)
    killed = next(tmp_path.glob("*.lock")).with_suffix(".partial")
    killed.mkdir()
    (killed / "half").write_text("left by a process that was killed")
    done = cache.prepared(tmp_path, "thing", [], 1, lambda into: (into / "whole").write_text("whole"))
    assert (done / "whole").exists() and not (done / "half").exists()
    assert not killed.exists()


def test_a_large_file_is_hashed_again_only_when_it_was_touched(tmp_path, monkeypatch):
    def folder_for():
        return cache.prepared(tmp_path / "cache", "thing", [source], 1, lambda into: None)

    source = tmp_path / "large"
    source.write_bytes(b"one")
    monkeypatch.setattr(cache, "_REMEMBERED_FROM_BYTES", 0)
    monkeypatch.setattr(cache.time, "time", lambda: source.stat().st_ctime + 10)
    first = folder_for()
    with monkeypatch.context() as patch:
        patch.setattr(cache.hashlib, "file_digest", None)
        assert folder_for() == first
    (tmp_path / "new").write_bytes(b"two")
    (tmp_path / "new").replace(source)
    assert folder_for() != first
