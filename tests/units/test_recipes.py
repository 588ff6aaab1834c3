"""Each recipe of `docs/moving-over.md`, with files as its toolkit writes them."""

import json
import re

import numpy as np
import pytest

from features.record_front_ends import SOUND
from support.exports import EXPORTS, echo_network
from support.folders import arpa_text
from support.paths import ROOT
from support.vocabularies import sentencepiece_model, spikes

RECIPES = dict(re.findall(r"### (\S+)\n.*?```toml\n(.*?)```", (ROOT / "docs/moving-over.md").read_text(), re.DOTALL))
PIECES = ["▁he", "llo", "▁you", *(f"p{number}" for number in range(75))]


def numbered(*names):
    return "".join(f"{name} {number}\n" for number, name in enumerate(names))


def unigrams(words):
    return arpa_text({(word,): (-1, None) for word in ["<s>", "</s>", *words]})


# Each toolkit's files, its blank's column, and what it emits for "hello you".
TOOLKITS = {
    "transformers": (
        {"vocab.json": json.dumps({n: at for at, n in enumerate([*"|helouy", "[UNK]", "[PAD]"])})},
        8,
        "hello|you",
    ),
    "fairseq": ({"dict.ltr.txt": "| 9\ne 8\no 7\nh 6\nl 5\nu 4\ny 3\n"}, 0, "hello|you"),
    "icefall": (
        {"tokens.txt": numbered("<blk>", "<unk>", *PIECES, "#0", "#1"), "model.onnx": "icefall"},
        0,
        PIECES[:3],
    ),
    "sherpa-onnx": ({"tokens.txt": numbered("<unk>", *PIECES, "<blk>"), "model.onnx": "nemo"}, 79, PIECES[:3]),
    "WeNet": ({"units.txt": numbered("<blank>", *PIECES, "<sos/eos>"), "encoder.onnx": "wenet"}, 0, PIECES[:3]),
    "NeMo": (
        {"tokenizer.model": sentencepiece_model(["<unk>", *PIECES]), "model.onnx": "nemo", "lm.arpa": unigrams("efg")},
        79,
        PIECES[:3],
    ),
    "PyLaia": (
        {"syms.txt": numbered("<ctc>", *"helouy", "<space>"), "lm.arpa": unigrams([*"helouy", "<space>"])},
        0,
        [*"hello", "<space>", *"you"],
    ),
}


@pytest.mark.parametrize("toolkit", TOOLKITS | RECIPES)
def test_recipe(toolkit, load, tmp_path):
    files, blank, emitted = TOOLKITS[toolkit]
    for name, content in (files | {"model.toml": RECIPES[toolkit]}).items():
        content = echo_network(*EXPORTS[content]) if name.endswith(".onnx") else content
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    recognizer = load(tmp_path)
    assert recognizer.decode_scores(spikes(emitted, recognizer.model.units.names, blank)).best.text == "hello you"
    if "[observation]" in RECIPES[toolkit]:
        assert recognizer.decode_audio(np.tile(SOUND, 2), sample_rate=16000).frames in (48, 50)
