import struct

import numpy as np
import pytest

from support.folders import npy
from support.matrices import FORMS, MATRIX, kaldi, rows
from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.limits import Limits
from wordlattice.scores.read import parse_matrix
from wordlattice.scores.validate import log_scores
from wordlattice.units.vocabulary_files import parse_unit_names


def parse(data, key=None, **limits):
    return parse_matrix(data.encode() if isinstance(data, str) else data, Limits(**limits), key)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_scores(form):
    assert np.array_equal(log_scores(parse(FORMS[form]), 3, "log_probs"), MATRIX)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_held_to_the_limits(form):
    assert parse(FORMS[form], max_frames=4, max_matrix_cells=12).shape == (4, 3)
    for limit in ({"max_frames": 3}, {"max_matrix_cells": 11}):
        with pytest.raises(TooLarge):
            parse(FORMS[form], **limit)


@pytest.mark.parametrize("form", FORMS)
def test_damaged_files_give_a_matrix_or_our_error(form):
    data, rng = FORMS[form] if isinstance(FORMS[form], bytes) else FORMS[form].encode(), np.random.default_rng(0)
    for _ in range(300):
        damaged = bytearray(data[: len(data) if rng.random() < 0.7 else rng.integers(1, len(data))])
        damaged[rng.integers(len(damaged))] = rng.choice(list(b"\0\xff[](),;' \n-9e"))
        try:
            assert parse(bytes(damaged)).ndim == 2
        except InvalidInput as error:
            assert str(error)


@pytest.mark.parametrize(
    "data", ["\n" * 1000 + "1", "1," * 2_000_001, "[" + "[]," * 101_000, "a [ 1 ]\n" * 200_001], ids=len
)
def test_padding_past_the_limits_is_refused_unread(data):
    with pytest.raises(TooLarge):
        parse(data, max_frames=100)


def test_a_header_that_names_the_units_orders_the_columns():
    assert parse_matrix(b"b,c,a\n-2,-3,-1\n", Limits(), units="abc").tolist() == [[-1, -2, -3]]
    with pytest.raises(InvalidInput, match="another order, and lacks 'a'"):
        parse_matrix(b"b,c,x\n-2,-3,-1\n", Limits(), units="abc")


@pytest.mark.parametrize(
    "text",
    [
        '"""",<pad>,A,B,|\n-3,-1,-4,-5,-2\n',
        '"""";<PAD>;a;b;|;;\r\n\r\n-3;-1;-4;-5;-2;;\r\n',
        '# " <pad> A B |\n-3 -1 -4 -5 -2\n',
        'Frames of one call\n,"""",<pad>,A,B,|\n0,-3,-1,-4,-5,-2\n',
        'blank,space,"""",a,b\n-1,-2,-3,-4,-5\n',
        "c0,c1,c2,c3,c4\n-1,-2,-3,-4,-5\n",
    ],
)
def test_a_header_may_have_any_unit_in_any_letter_case(text):
    assert parse_matrix(text.encode(), Limits(), units=["<pad>", "|", '"', "A", "B"]).tolist() == [[-1, -2, -3, -4, -5]]


def test_a_key_picks_an_entry_of_an_archive():
    archive = b"one " + kaldi() + b"two " + kaldi(matrix=MATRIX[:2]) + b"three [ 1 2 3 ]\n"
    assert [len(parse(archive, key)) for key in ("one", "two", "three")] == [4, 2, 1]
    with pytest.raises(InvalidInput, match=r"several matrices \('one', 'two', 'three'\); pick one with `key`"):
        parse(archive)
    with pytest.raises(InvalidInput, match="no key 'four'"):
        parse(archive, "four")


def test_compressed_kaldi_matrices():
    header = struct.pack("<ffii", -10, 10, 2, 2)
    assert parse(b"\0BCM3 " + header + bytes([0, 51, 102, 255])) == pytest.approx(
        np.array([[-10, -8], [-6, 0]]), abs=1e-5
    )
    assert parse(b"\0BCM2 " + header + struct.pack("<4H", 0, 13107, 0, 65535))[:, 1] == pytest.approx([-8, 0], abs=1e-5)
    quartiles = struct.pack("<4H", 0, 13107, 39321, 65535) * 2
    by_column = parse(b"\0BCM " + header + quartiles + bytes([32, 128, 192, 255]))
    assert by_column == pytest.approx(np.array([[-9, -4], [-6, 0]]), abs=1e-5)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (npy(np.zeros((0, 3))), "empty"),
        (npy(np.zeros(3)), "frames x units"),
        (npy(MATRIX)[:-1], "cut short"),
        (npy(np.array([[{}]])), "holds object"),
        (kaldi()[:-1], "cut short"),
        ("[[1, 2], [3]]", "differ in length"),
        ('[[1, "two"]]', "rows of numbers"),
        ("[[1, NaN]]", "NaN"),
        ("1,2,3\n4,x,6\n", "line 2, field 2 .*'x'"),
        ("1,2,3\n#N/A,5,6\n", "line 2, field 1 .*'#N/A'"),
        ("1,x,3\n4,5,6\n", "line 1, field 2 .*'x'"),
        ("1,2,3\n\n4,5\n", "line 3 .* 2 numbers"),
        ("hello\nthere\n", "no row of numbers"),
        (rows(",").encode("utf-16"), "save it as UTF-8"),
        (b"RIFF....WAVE", "send it as `audio`"),
    ],
)
def test_bad_files_are_refused_with_the_cause(data, message):
    with pytest.raises(InvalidInput, match=message):
        parse(data)


def test_each_kind_becomes_log_scores():
    logs = np.log([[0.5, 0.5, 1e-300], [0.1, 0.2, 0.7]])
    assert log_scores(np.exp(logs), 3, "probs") == pytest.approx(logs)
    assert log_scores(logs + np.array([[50], [-7]]), 3, "logits") == pytest.approx(logs, abs=1e-4)
    assert log_scores(logs + 50, 3, "log_likelihoods") == pytest.approx(logs + 50)
    assert log_scores(np.array([[1, 0, 0]]), 3, "probs").tolist() == [[0, -np.inf, -np.inf]]


@pytest.mark.parametrize(
    ("matrix", "kind", "message"),
    [
        ([[-1, -1, -1], [-1, np.nan, -1]], "logits", "frame 1, column 1 is nan"),
        ([[np.inf, -1, -1]], "log_likelihoods", "frame 0, column 0 is inf"),
        ([[0.2, 0.3, 0.5]], "log_probs", "can't be positive; set scores_kind to probs"),
        ([[-2, 3, 1]], "log_probs", "set scores_kind to logits"),
        ([[0.5, 0.5, 0], [0.2, -0.3, 0.5]], "probs", "frame 1, column 1"),
        ([[0.5, 0.5, 0], [0, 0, 0]], "probs", "frame 1 gives every unit a probability of 0"),
        ([[0.2, 0.3, 0.5]], "log_likelihoods", "every row sums to 1"),
        (MATRIX.T, "log_probs", "frames x 3 units, but the shape is 3 x 4; it looks transposed"),
        (MATRIX[:, :2], "log_probs", "the shape is 4 x 2"),
    ],
)
def test_values_that_contradict_their_kind(matrix, kind, message):
    with pytest.raises(InvalidInput, match=message):
        log_scores(np.array(matrix), 3, kind, kind_was_stated=False)


@pytest.mark.parametrize(
    "text",
    [
        "<b>\n|\né\n",
        "\ufeff<b> \r\n|\r\n\r\né\r\n\r\n",
        "<b>\n|\né\n  \n",
        "é 2\n<b> 0\n|\t1\n",
        "<eps> 0\n<b> 1\n| 2\né 3\n#0 4\n",
        '{"|": 1, "<b>": 0, "é": 2}',
        '[\n "<b>",\n "|", "é"]',
    ],
)
def test_unit_files(text):
    assert parse_unit_names(text.encode()) == ["<b>", "|", "é"]


def test_a_space_can_be_a_unit():
    assert parse_unit_names(b"a\n \nb\n") == parse_unit_names(b"a b\n") == ["a", " ", "b"]
