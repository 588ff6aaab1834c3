"""Lattices in and out: our JSON, Kaldi's archives, SLF and drawings."""

import gzip
import json
import math
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

from support.folders import codes, npy, peak
from support.lattices import KALDI, SLF, WORDS, digits, table
from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.limits import Limits
from wordlattice.decoder.options import SearchOverrides
from wordlattice.lattice.io.json import write_json
from wordlattice.recognizer.lattice_formats import export_lattice
from wordlattice.recognizer.lattice_input import LatticeOptions, read_lattice
from wordlattice.units.symbols import parse_symbols

SCORES = peak(["T", "H", "E", "|", "_", "C", "A", {"T": 0.6, "P": 0.3, "B": 0.1}, "_", "|", "S", "A", "T"])


def summary(result):
    return [(h.text, round(h.cost.total, 2), [(w.start_frame, w.end_frame) for w in h.words]) for h in result.nbest(5)]


def posteriors(result):
    return {(e.word, e.start_frame): e.posterior for e in result.index()}


def test_json_and_slf_come_back_whole(toy):
    result = toy.decode_scores(SCORES)
    document = write_json(result.lattice, result.frame_shift)
    for content in (document, {"lattice": document}, json.dumps(document).encode(), export_lattice(result, "slf")):
        back = read_lattice(content)
        assert (summary(back), back.frame_shift) == (summary(result), 0.02)
        assert posteriors(back) == pytest.approx(posteriors(result), abs=1e-4)
    again = write_json(read_lattice(document).lattice, 0.02)
    assert [arc | {"posterior": 0} for arc in again["arcs"]] == [arc | {"posterior": 0} for arc in document["arcs"]]


@pytest.mark.parametrize("name", ["kaldi", "kaldi_binary"])
def test_kaldi_lattices_come_back_with_their_units(toy, name):
    result = toy.decode_scores(SCORES)
    scales = SearchOverrides(acoustic_scale=1.8, word_penalty=2)
    options = LatticeOptions(parse_symbols(export_lattice(result, "kaldi_words")), search=scales)
    for content in (written := export_lattice(result, name, "a b"), gzip.compress(written), written * 2):
        back = read_lattice(content, options, key="a_b")
        assert summary(back) == summary(result)
        assert [toy.model.units.names[int(run.label) - 1] for run in back.path()] == [r.label for r in result.path()]
    assert summary(read_lattice(written, LatticeOptions(model=toy.model)))[:3] == summary(result)[:3]


def test_a_kaldi_lattice_by_hand():
    result = read_lattice(KALDI.encode(), LatticeOptions(WORDS))
    assert summary(result) == [("cat sat", 1.9, [(0, 3), (4, 6)]), ("cap sat", 2.4, [(0, 3), (4, 6)])]
    assert (result.frames, result.best.cost.graph, result.best.cost.acoustic) == (7, 1.65, 0.25)
    assert result.best.words[0].confidence == pytest.approx(1 / (1 + math.exp(-0.5)))
    scaled = LatticeOptions(WORDS, search=SearchOverrides(acoustic_scale=0.1, graph_scale=2, word_penalty=1))
    assert summary(read_lattice(KALDI.encode(), scaled))[0][:2] == ("cap sat", pytest.approx(4.425, abs=0.006))
    narrow = read_lattice(KALDI.encode(), LatticeOptions(WORDS, search=SearchOverrides(lattice_beam=0.4)))
    assert posteriors(narrow) == {("cat", 0): 1, ("sat", 4): 1}
    assert read_lattice(KALDI.encode()).best.text == "1 3"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + KALDI.replace("\n", "\r\n"),
        KALDI.replace("\n", "\r"),
        KALDI.replace("\n", " \n\n").replace(" ", "\t"),
        KALDI.removeprefix("utt\n").rstrip(),
        "# made by hand\n" + KALDI.replace("utt", "1089"),
        KALDI.replace("1 1 1,", "1 cat 1,")
        .replace("1 2 0.5", "1 cap 0.5")
        .replace("2 0 0", "2 <eps> 0")
        .replace("3 3", "3 sat"),
        KALDI.replace("0 1 ", "70 2000000000 ").replace("\n1 2", "\n2000000000 2") + "2 9 1 0,0,1\n0 3 1 inf,0,\n",
        "utt\n0 1 4 1 1,2\n1 2 4 0\n2 5 5 0\n0 3 4 2 .5,3\n3 4 6 0\n4 5 6 0\n"
        "5 6 7 0 0,.25\n6 7 8 3 .65,-2\n7 8 8 0\n8\n",
    ],
)
def test_kaldi_text_as_people_save_it(text):
    wanted = summary(read_lattice(KALDI.encode(), LatticeOptions(WORDS)))
    assert summary(read_lattice(text.encode(), LatticeOptions(WORDS))) == wanted


def test_numbers_are_read_as_python_reads_them():
    rng = np.random.default_rng(0)
    written = [f"{rng.normal() * 10.0 ** rng.integers(-30, 14):{style}}" for style in ("+.25f", ".3E", ".17g") * 100]
    lines = [f"{at} {at + 1} 1 {number},0,1" for at, number in enumerate(written)]
    lattice = read_lattice("\n".join([*lines, "300"]).encode()).lattice
    assert lattice.graph_cost == pytest.approx(list(map(float, written)), rel=1e-14, abs=0)


def test_slf_by_hand():
    for text in (SLF, "\ufeffMy lattice\r\n" + SLF.replace("\n", "\r\n\r\n").replace(" S=", "\tSTART=")):
        result = read_lattice(text.encode())
        assert [(w.word, w.start, w.end) for w in result.best.words] == [("cáp it", 0, 0.3), ("'em", 0.3, 0.5)]
        assert [h.cost.total for h in result.nbest()] == pytest.approx([3.5 * math.log(10), 4 * math.log(10)], abs=1e-3)
    assert summary(read_lattice(export_lattice(result, "slf"))) == summary(result)
    assert read_lattice(SLF.encode(), LatticeOptions(search=SearchOverrides(graph_scale=1))).best.text == "cat 'em"
    assert read_lattice(SLF.encode(), LatticeOptions(frame_shift=0.1)).frames == 5


def lattice_json(*arcs, frames=(0, 1, 2), **fields):
    arcs = [{"from": arc[0], "to": arc[1], "word": "a"} | dict(*arc[2:]) for arc in arcs]
    return json.dumps({"node_frames": frames, "arcs": arcs} | fields)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("utt\n\n", "empty"),
        ("utt\n0 1 1 0,0,1\n", "no path leads"),
        ("0 1 1\n1 2 1\n2 1 1\n2\n", "cycle"),
        ("0 0 1\n0\n", "cycle"),
        ("0 1 1 0,0,1\n0 1 1 0,0,1_1\n1\n", "state 1 .* different numbers of frames"),
        ("utt\n0 1 1 0,0,1\n1 2 1 nan,0,1\n2\n", "line 3"),
        ("utt\n0 1 1 0,0,1_x\n1\n", "line 2"),
        ("0 1 1 -inf,0,1\n1\n", "beyond"),
        ("0 1 9 0,0,1\n1\n", "label 9"),
        ("this is no lattice at all, sorry\n", "line 1"),
        (KALDI + KALDI.replace("utt", "two"), "several lattices .*`key`"),
        (KALDI.encode("utf-16").decode("latin-1"), "neither UTF-8"),
        ("{", "invalid JSON"),
        ("[1]", "`node_frames` and `arcs`"),
        (lattice_json(), "empty"),
        (lattice_json((0, 1)), "no path leads"),
        (lattice_json((0, 3)), "`to` must be a whole number from 0 to 2"),
        (lattice_json((0, 2), (2, 1)), "back in time"),
        (lattice_json((0, 1), (1, 2), (2, 1), frames=(0, 1, 1)), "cycle"),
        (lattice_json((0, 2, {"graph_cost": "1"})), "`graph_cost` must be a number"),
        (lattice_json((0, 2, {"log_mass": -1})), "`log_mass` must be a number from 0"),
        (lattice_json((0, 2, {"word": 3})), "must be a string"),
        (lattice_json((0, 2, {"word": "a" * 300})), "256 characters"),
        (lattice_json((0, 2), version=2), "version '2'"),
        (lattice_json((0, 2), acoustic_scale=0), "`acoustic_scale`"),
        (lattice_json((0, 1), frames=(0, 2**31)), "may last"),
        (SLF.replace("J=3 S=2 E=3 a=-1\n", ""), "3 links, but its header says '4'"),
        (SLF.replace("S=2 E=3", "S=2 E=7"), "node 7"),
        (SLF.replace("a=-2", "a=x"), "line 9 .* `a=`"),
        (SLF.replace("S=0 E=2", "S=2 E=1"), "several nodes"),
        (SLF.replace("t=0.50", "t=0.1"), "back in time"),
        (SLF + SLF, "second SLF lattice"),
    ],
)
def test_bad_lattices_are_named(text, message):
    with pytest.raises(InvalidInput, match=message):
        read_lattice(text.encode("latin-1"), LatticeOptions(WORDS))


def test_damaged_files_give_a_result_or_our_error(toy):
    rng, result = np.random.default_rng(0), toy.decode_scores(SCORES)
    for whole in (export_lattice(result, "kaldi_binary"), KALDI.encode(), SLF.encode(), gzip.compress(KALDI.encode())):
        refused = 0
        for _ in range(300):
            data = bytearray(whole[: rng.integers(len(whole))] if rng.random() < 0.2 else whole)
            for at in rng.integers(len(data), size=2) if data else ():
                data[at] = rng.choice([0, 255, 48, 10, 32, rng.integers(256)])
            try:
                assert 0 <= read_lattice(bytes(data)).best.confidence <= 1
            except InvalidInput:
                refused += 1
        assert refused > 50


def test_json_with_too_many_parts_is_refused_unparsed():
    with pytest.raises(TooLarge, match="5000000 arcs"):
        read_lattice(b"[" + b"[]," * 10_000_001)


def test_a_gzip_bomb_is_refused():
    with pytest.raises(TooLarge, match="unpacks to more than 1000 bytes"):
        read_lattice(gzip.compress(b"\n" * 100_000), LatticeOptions(limits=Limits(max_text_bytes=1000)))


def test_drawings_keep_words_as_text():
    word = '<script>"a&b\\\x01</script>'
    result = read_lattice(
        lattice_json((0, 1, {"word": word}), (0, 1, {"graph_cost": 1}), (1, 2, {"word": None})).encode()
    )
    picture = ElementTree.fromstring(export_lattice(result, "svg"))
    assert result._repr_svg_().encode() == export_lattice(result, "svg") and "1.00<" in result.lattice._repr_svg_()
    texts = [element.text for element in picture.findall(".//{*}text")]
    assert texts[:2] == [word.replace("\x01", "\ufffd") + " 0.73", "a 0.27"] and len(picture.findall(".//{*}path")) == 3
    assert '0 -> 1 [label="<script>\\"a&amp;b\\\\\ufffd</script> 0.73"' in export_lattice(result, "dot").decode()


def test_over_http(no_models, toy):
    files = {"lattice": KALDI, "symbols": "cat 1\ncap 2\nsat 3\n"}
    reply = no_models.post("/v1/decode?include=lattice,index,confusions,path", files=files).json()
    assert (reply["model"], reply["text"], reply["duration"]) == (None, "cat sat", 0.07)
    assert [[c["word"] for c in slot["choices"]] for slot in reply["confusions"]["slots"]] == [["cat", "cap"], ["sat"]]
    for body in ({"lattice": reply["lattice"]}, files):
        back = no_models.post("/v1/decode?include=index", json=body).json()
        assert (back["words"], back["cost"], back["index"]) == (reply["words"], reply["cost"], reply["index"])
    assert no_models.post("/v1/decode?format=kaldi&key=utt", files=files).text.startswith("utt \n0\t1\t1\t1,2,4_4_5\n")
    for options, detail in (("beam=3", "`lattice_beam` prunes it"), ("hints=a", "doesn't apply to lattice")):
        assert detail in no_models.post(f"/v1/decode?{options}", files=files).json()["detail"]
    assert "a matrix" in no_models.post("/v1/decode", files={"lattice": npy(SCORES)}).json()["detail"]
    wide = lattice_json(*[(0, 2, {"graph_cost": at / 100}) for at in range(3000)])
    drawn = no_models.post("/v1/decode?format=svg", files={"lattice": wide})
    assert (drawn.headers["content-type"], drawn.headers["wordlattice-warnings"]) == ("image/svg+xml", "lattice_pruned")


def test_kaldis_own_lattices_give_its_answers(shared):
    expected = shared / "reference/kaldi-digits/expected"
    words, graph, acoustic = (table(expected / f"nbest.{name}") for name in ("txt", "graph_cost", "acoustic_cost"))
    for key, best in table(expected / "best.txt").items():
        totals = [float(graph[n][0]) + 0.1 * float(acoustic[n][0]) for n in words if n.startswith(f"{key}-")]
        for name in ("lat.ark", "lat.txt", "lat.aligned.txt"):
            listed = digits(shared, name, key).nbest(10)
            assert listed[0].text.split() == best
            assert [h.cost.total for h in listed] == pytest.approx(totals, abs=0.02)


def test_a_kaldi_model_aligns_its_lattices(shared, load):
    model = load(shared / "reference/kaldi-digits/model").model
    for key in table(shared / "reference/kaldi-digits/expected/best.txt"):
        ours, theirs = digits(shared, "lat.ark", key, model=model), digits(shared, "lat.aligned.txt", key)
        assert posteriors(ours) == pytest.approx(posteriors(theirs), abs=1e-3)
        assert (summary(ours)[0], codes(ours)) == (summary(theirs)[0], [])


def test_every_sample_is_read(shared):
    samples = shared / "samples/lattices"
    best = read_lattice(samples / "sphinx4_slf/correct.slf").best
    assert best.text.startswith("the green on")
    assert (best.words[1].start, best.words[1].end) == (0.39, 0.66)  # the times of its node and of the next word's
    archives = [path for path in samples.rglob("*.txt") if path.read_text().startswith(("lat", "example"))]
    assert len(archives) == 8
    for path in archives:
        if path.parent.name == "lattice-expand-subpaths":  # made by hand, with arcs of any length
            with pytest.raises(InvalidInput, match="after different numbers of frames"):
                read_lattice(path)
        else:
            assert read_lattice(path, key=path.read_text().split()[0]).best.words


@pytest.mark.parametrize("name", ["kaldi", "kaldi_binary"])
def test_kaldis_tools_read_what_we_write_and_we_what_they_do(toy, kaldi_tool, name):
    result = toy.decode_scores(SCORES)
    symbols = parse_symbols(export_lattice(result, "kaldi_words"))

    def run(tool, *arguments):
        command = [kaldi_tool(tool), *arguments]
        return subprocess.run(command, input=export_lattice(result, name), capture_output=True, check=True).stdout

    _, *labels = run("lattice-best-path", "--acoustic-scale=1.8", "ark:-", "ark,t:-").split()
    assert [symbols[int(label)] for label in labels] == ["the", "cat", "sat"]
    options = LatticeOptions(symbols, search=SearchOverrides(acoustic_scale=1.8, word_penalty=2))
    for compact in ("true", "false"):
        for output in ("ark:-", "ark,t:-"):
            back = read_lattice(run("lattice-copy", f"--write-compact={compact}", "ark:-", output), options)
            assert [row[:2] for row in summary(back)] == [row[:2] for row in summary(result)]
