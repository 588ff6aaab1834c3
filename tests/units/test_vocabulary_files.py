"""Each toolkit's vocabulary file gives the columns that its own tools read from it."""

import json

import pytest

from support.vocabularies import sentencepiece_model
from wordlattice.core.errors import InvalidInput
from wordlattice.units.blank import with_blank
from wordlattice.units.vocabulary_files import parse_unit_names

PIECES = ["<unk>", "▁the", "s", "▁"]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("  0\na 1\n<blk> 2\n", [" ", "a", "<blk>"]),
        (" 0\r\na 1\r\n<blk> 2\r\n", [" ", "a", "<blk>"]),
        ("<blk> 0\n▁A 1\n# 2\n#0 3\n#1 4\n", ["<blk>", "▁A", "#"]),
        ("<ctc> 0\n1 1\n\u3000 2\n<space> 3\n", ["<ctc>", "1", "\u3000", "<space>"]),
        ("| 94802\nE 51860\nT 38431\n", ["<s>", "<pad>", "</s>", "<unk>", "|", "E", "T"]),
        ("▁a 1\nb 1\n", ["<s>", "<pad>", "</s>", "<unk>", "▁a", "b"]),
        ("a 300\n| 9000\nb 20\n", ["<s>", "<pad>", "</s>", "<unk>", "a", "|", "b"]),
        ("<unk>\t0\n▁the\t-0\ns\t-3.25\n▁\t-2\n", PIECES),
        (sentencepiece_model(PIECES), PIECES),
        ('{"eng": {"<pad>": 0, "a": 1}}', ["<pad>", "a"]),
        (json.dumps({"version": "1.0", "model": {"vocab": [[piece, -1.5] for piece in PIECES]}}, indent=1), PIECES),
        (
            json.dumps({"added_tokens": [{"id": 2, "content": "<pad>"}], "model": {"vocab": {"b": 1, "a": 0}}}),
            ["a", "b", "<pad>"],
        ),
    ],
)
def test_names(content, names):
    assert parse_unit_names(content if isinstance(content, bytes) else content.encode()) == names


def test_one_of_several_languages_must_be_chosen():
    nested = b'{"eng": {"<pad>": 0, "a": 1}, "fra": {"<pad>": 0, "b": 1}}'
    assert parse_unit_names(nested, ["fra"]) == ["<pad>", "b"]
    with pytest.raises(InvalidInput, match=r"several languages \(eng, fra\)"):
        parse_unit_names(nested)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a 0\nb 2\nc 3\n", "without gaps"),
        (sentencepiece_model(PIECES)[:-9], "cut short"),
        (b'{"model": {"vocab": [1]}}', "malformed"),
    ],
)
def test_refusals(content, cause):
    with pytest.raises(InvalidInput, match=cause):
        parse_unit_names(content)


@pytest.mark.parametrize(
    ("names", "blank", "expected"),
    [
        ("<s> <pad> </s> <unk> a", None, (5, 0)),
        ("<pad> <s> </s> <unk> a", None, (5, 0)),
        ("a b '", -1, (4, 3)),
        ("a b '", "3", (4, 3)),
        ("a b -", -1, (4, 3)),
        ("a b _", -1, (3, 2)),
        ("- | a", 0, (3, 0)),
        ("a b <blk>", "-1", (3, 2)),
        ("1 0 a", "0", (3, 1)),
    ],
)
def test_the_blank_by_name_or_column(names, blank, expected):
    names, column = with_blank(names.split(), blank)
    assert (len(names), column) == expected
