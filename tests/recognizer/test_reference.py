"""Files that other tools wrote, and their answers."""

import json

import numpy as np
import pytest

from support.folders import codes, write_model
from wordlattice import Recognizer
from wordlattice.core.limits import Limits
from wordlattice.decoder.options import SearchOptions
from wordlattice.fst.io_binary import parse_binary_fst
from wordlattice.scores.read import parse_matrix
from wordlattice.units.vocabulary_files import parse_unit_names


@pytest.mark.parametrize("suffix", [".fst", ".txt"])
def test_graphs_from_openfst_python(suffix, shared, load, tmp_path):
    lab = shared / "reference/lab-viterbi"
    for case in json.loads((lab / "expected.json").read_text()):
        files = {"g": (lab / case["graph"]).with_suffix(suffix).read_bytes(), "u": (lab / "columns.txt").read_bytes()}
        recognizer = load(write_model(tmp_path, files, graph="g", units="u", labels="names", word_labels="end"))
        result = recognizer.decode_scores(np.load(lab / case["matrix"]), options=SearchOptions(1000, 25))
        assert codes(result) == ([] if case["has_path"] else ["no_final_state"])
        if case["has_path"]:
            assert [(w.word, w.end_frame) for w in result.best.words] == list(
                zip(case["output"], case["output_end_frames"], strict=True)
            )
            assert result.best.cost.total == pytest.approx(case["cost"], abs=0.01)
            assert result.lattice.alpha_beta[1][0] == pytest.approx(case["forward_cost"], abs=0.01)


def test_every_kaldi_graph_reads_as_in_openfst(shared):
    import kaldifst

    paths = sorted(shared.rglob("HCLG*.fst"))
    assert len(paths) >= 5
    for path in paths:
        ours, theirs = parse_binary_fst(path.read_bytes()), kaldifst.StdFst.read(str(path))
        arcs = [arc for state in range(len(ours.final)) for arc in map(fields, kaldifst.ArcIterator(theirs, state))]
        assert (ours.start, ours.arcs.tolist()) == (theirs.start, arcs)


def fields(arc):
    return arc.ilabel, arc.olabel, arc.weight.value, arc.nextstate


def test_a_handwriting_matrix_with_its_one_line_alphabet(shared):
    folder = shared / "samples/ctc/wordbeamsearch/bentham"
    units = [*parse_unit_names((folder / "chars.txt").read_bytes()), "<blank>"]
    matrix = parse_matrix((folder / "mat_0.csv").read_bytes(), Limits())
    assert Recognizer.for_units(units).decode_scores(matrix, kind="logits").best.text == "brain."
