"""Error counts, the oracle and the sweep: against enumeration, against Kaldi, and through the route and the command."""

import json
import random
import subprocess
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from support.commands import failure, output, run
from support.folders import npy, peak, toy_model
from support.oracles import lattice_paths
from support.servers import running_server
from wordlattice.core.errors import InvalidInput
from wordlattice.lattice.lattice import RUN, Lattice, Scales
from wordlattice.recognizer.result import Result
from wordlattice.scoring import oracle
from wordlattice.scoring.references import Comparison, parse_transcripts
from wordlattice.scoring.wer import Aligned, Evaluation

CAT_OR_CAP = peak(["T", "H", "E", "|", "C", "A", {"T": 0.7, "P": 0.3}])


@cache
def distance(one, other):
    if not one or not other:
        return len(one + other)
    onward = distance(one[1:], other[1:]) + (one[0] != other[0])
    return min(onward, distance(one[1:], other) + 1, distance(one, other[1:]) + 1)


def random_result(rng, nodes):
    arcs = [(node, node + 1) for node in range(nodes - 1)]
    arcs = sorted(arcs + [(node, min(node + rng.randint(1, 3), nodes - 1)) for node, _ in rng.choices(arcs, k=nodes)])
    word, (graph, acoustic) = [rng.randrange(5) for _ in arcs], np.array([[rng.random() for _ in arcs] for _ in "ga"])
    columns = (word, 3 * graph, 3 * acoustic, 0 * graph, 0 * graph, [-1] * len(arcs), np.empty(0, RUN))
    lattice = Lattice(range(nodes), *zip(*arcs, strict=True), *columns, ("", "a", "B", "c", "A"), Scales(), 1e20)
    return Result(None, lattice, nodes, 0.01, 1)


def test_an_alignment_has_the_fewest_edits_and_spells_both_sides():
    rng = random.Random(0)
    for _ in range(500):
        said, heard = (rng.choices("abc", k=rng.randrange(9)) for _ in range(2))
        aligned = Aligned(said, heard)
        pairs = aligned.pairs()
        assert sum(a != b for a, b in pairs) == aligned.errors.total == distance(tuple(said), tuple(heard))
        assert ([a for a, _ in pairs if a], [b for _, b in pairs if b]) == (said, heard)


def test_the_kinds_of_error_are_counted_as_kaldi_counts_them(kaldi_tool, tmp_path):
    rng = random.Random(1)
    for name in ("said", "heard"):
        lines = (f"u{number} {' '.join(rng.choices('abcd', k=rng.randrange(12)))}\n" for number in range(500))
        (tmp_path / name).write_text("".join(lines))
    command = [kaldi_tool("compute-wer"), "--text", "ark:said", "ark:heard"]
    theirs = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert output("score", tmp_path / "said", tmp_path / "heard", "--format", "summary") == theirs


@pytest.mark.parametrize("seed", range(40))
def test_the_oracle_and_the_sweep_match_enumeration(seed):
    rng = random.Random(seed)
    result, said = random_result(rng, rng.randint(2, 8)), tuple(rng.choices("abcd", k=rng.randrange(7)))
    lattice, evaluation = result.lattice, Evaluation(result, " ".join(said), Comparison(ignore=["c"] * (seed % 2)))
    said = tuple(evaluation.reference)

    def errors(path):
        heard = (lattice.words[word].lower() for word in lattice.word[path] if word)
        return distance(said, tuple(word for word in heard if word != "c" or seed % 2 == 0))

    paths = lattice_paths(lattice)
    fewest, cost = min((errors(path), lattice.cost[path].sum()) for path in paths)
    assert evaluation.oracle_arcs.tolist() in paths and not evaluation.warnings
    assert evaluation.oracle.errors.total == errors(evaluation.oracle_arcs) == fewest
    assert lattice.cost[evaluation.oracle_arcs].sum() == pytest.approx(cost, abs=0.01)
    for (scale, penalty), count in evaluation.sweep([0.2, 3], [-1, 0, 2]).items():
        costs = replace(lattice, scales=Scales(scale, 1, penalty)).cost
        assert count == errors(min(paths, key=lambda path, costs=costs: costs[path].sum()))


def test_an_oracle_past_its_budget_is_still_a_path_and_says_so(monkeypatch):
    rng = random.Random(0)
    result, said = random_result(rng, 600), " ".join(rng.choices("abc", k=300))
    exact = Evaluation(result, said)
    assert not exact.warnings
    monkeypatch.setattr(oracle, "MOST_CELLS", 600 * 20)
    bounded, lattice = Evaluation(result, said), result.lattice
    assert [notice.code for notice in bounded.warnings] == ["lattice_pruned"]
    assert [0, *lattice.target[bounded.oracle_arcs]] == [*lattice.source[bounded.oracle_arcs], 599]
    assert exact.oracle.errors.total <= bounded.oracle.errors.total <= bounded.best.errors.total


@pytest.mark.parametrize("name", ["kaldi-digits/expected", "kaldi-digits/expected-lda", "kaldi-nnet3/expected"])
def test_the_figures_on_kaldis_lattices_are_kaldis(shared, name):
    expected = shared / "reference" / name
    model = expected.with_name(expected.name.replace("expected", "model"))
    score = ("score", expected.parent / "text", expected / "lat.ark", "--model", model)
    lines = output(*score, "--format", "summary").splitlines()
    assert [*lines[:2], lines[3]] == (expected / "wer.txt").read_text().splitlines()
    reply = json.loads(output(*score, "--format", "json"))
    counts = "{errors} / {reference_words}, {insertions} insertions, {deletions} deletions, {substitutions} subs"
    assert counts.format(**reply["oracle"]) in (expected / "oracle.wer").read_text()
    rows = (expected / f"{name}" for name in ("oracle.edits", "wer.alignment"))
    for one, edits, alignment in zip(reply["results"], *(row.read_text().splitlines() for row in rows), strict=True):
        assert edits.split() == [one["id"], str(one["oracle_errors"])]
        pairs = " ; ".join(f"{step['reference'] or '***'} {step['word'] or '***'}" for step in one["alignment"])
        assert alignment.strip() == f"{one['id']} {pairs}"


@pytest.mark.parametrize(
    "text",
    [
        "a one two\nb\n",
        "\ufeffid\ttext\r\n\r\na\tone two \r\nb \r\n",
        "one two (a)\n(b)",
        'id;text\na;"one two"\nb;\n',
        "one two (a -31)\n (b 0)\n",
    ],
)
def test_references_are_read_as_people_save_them(text):
    assert parse_transcripts(text.encode()) == {"a": "one two", "b": ""}
    with pytest.raises(InvalidInput, match=r"line 2: .*another transcript"):
        parse_transcripts(b"a one\na two\n")


def test_the_command_pairs_inputs_with_references(tmp_path):
    model, data = toy_model(tmp_path / "toy"), tmp_path / "data"
    (data / "deep").mkdir(parents=True)
    for name in ("a", "deep/b", "extra"):
        (data / f"{name}.npy").write_bytes(npy(CAT_OR_CAP))
    (data / "text").write_text("a The cap!\nb <s> the cat </s>\nc absent\n")
    result = run("score", data, "-m", model, "--sweep-scales", "1,2", "--sweep-penalties", "0")
    assert result.stdout.splitlines()[:9] == [
        *("a: 1 wrong of 2", "  ref the cap", "  hyp the cat", "          S", "  oracle, 0 wrong: the cap", ""),
        *(
            "%WER 25.00 [ 1 / 4, 0 ins, 0 del, 1 sub ]",
            "%SER 50.00 [ 1 / 2 ]",
            "%ORACLE 0.00 [ 0 / 4, 0 ins, 0 del, 0 sub ]",
        ),
    ]
    assert "1 not present" in result.stdout and "best: 25.00" in result.stdout and "'extra'" in result.stderr
    assert "is among the references" in failure("score", data, data / "extra.npy", "-m", model)
    assert "only text" in failure("score", data, data / "text", "--sweep")


def test_the_route_scores_any_input(tmp_path):
    with running_server(tmp_path, "--graphs", toy_model(tmp_path / "toy")) as client:

        def post(route="evaluate", files=None, **fields):
            return client.post(f"/v1/{route}", files=files or {"scores": npy(CAT_OR_CAP)}, data=fields)

        reply = post(reference="In the CAP.", sweep=True).json()
        assert (reply["text"], reply["wer"], reply["cer"], reply["deletions"]) == ("the cat", 0.666667, 0.4, 1)
        assert [tuple(step.values()) for step in reply["alignment"]] == [
            ("deletion", "in", None, None, None),
            ("correct", "the", "the", 0, 0.06),
            ("substitution", "cap", "cat", 0.08, 0.14),
        ]
        assert (reply["oracle_text"], reply["oracle_wer"], len(reply["sweep"])) == ("the cap", 0.333333, 35)
        assert reply["oracle_path"]["words"][1]["start"] == 0.08
        lattice = json.dumps(post("decode", include="lattice").json()["lattice"])
        again = post(files={"lattice": lattice, "reference": "\ufeffIn the\r\nCAP.\r\n".encode()}).json()
        assert (again["alignment"], again["oracle_text"]) == (reply["alignment"], "the cap")
        assert post(reference="The cat", exact=True).json()["errors"] == 1
        assert post(reference="uh cat", ignore=["uh", "the"]).json()["alignment"][0]["start"] == 0.08
        assert post(reference=" ").json()["wer"] == 2
        refused = [post(), post(reference="a", sweep_scales="0"), post(reference="a " * 100_001)]
        assert [reply.status_code for reply in refused] == [422, 422, 413]
