import math
import shutil
from dataclasses import replace

import numpy as np
import pytest

from support.folders import codes, npy, peak, toy_model, write_model
from support.oracles import lattice_paths
from support.servers import running_server
from wordlattice import Recognizer
from wordlattice.core.errors import InvalidInput, ModelError
from wordlattice.decoder.options import SearchOptions
from wordlattice.fst.fst import Acceptor
from wordlattice.lm.corpus import read_corpus
from wordlattice.lm.files import read_ngrams
from wordlattice.lm.scoring import LanguageModel, score_text
from wordlattice.lm.training import Training, train
from wordlattice.lm.writing import write_arpa
from wordlattice.models import rescoring
from wordlattice.recognizer.rescoring import rescore

UNITS, WORDS = ["<pad>", "|", "a", "b"], ["a", "b", "ab", "ba"]
EVERYTHING = SearchOptions(beam=200, lattice_beam=200, max_active=10**5, acoustic_scale=1.5, word_penalty=0.5)
DIGITS = "zero one two three four five six seven eight nine to for oh".split()  # noqa: SIM905


def trained(path, seed, words, **settings):
    rng = np.random.default_rng(seed)
    lines = [" ".join(words), *(" ".join(rng.choice(words, rng.integers(1, 5))) for _ in range(25))]
    path.parent.mkdir(parents=True, exist_ok=True)
    write_arpa(train("\n".join(lines).encode(), Training(**settings)), path)
    return LanguageModel.of(read_ngrams(path))


def sentence_cost(model, text):
    if not text:
        return -math.log(model.probability("</s>", ["<s>"]))
    return score_text(model, read_corpus(text.encode())).cost.sum()


def spelling_model(folder, seed, order, unknown_word_cost):
    trained(folder / "lm.arpa", seed, WORDS, order=order)
    table = {"source": "lm.arpa", "unknown_word_cost": unknown_word_cost}
    return write_model(folder, {"units.txt": "\n".join(UNITS)}, units="units.txt", language_model=table)


def noise(seed, frames=7):
    return np.log(np.random.default_rng(seed).dirichlet(np.ones(len(UNITS)), frames))


def costs(result):
    return {found.text: found.cost.total for found in result.nbest(1000)}


@pytest.mark.parametrize("seed", range(4))
def test_rescoring_equals_decoding_with_the_other_model(load, tmp_path, seed):
    small, big = (
        spelling_model(tmp_path / name, seed + order, order, math.inf) for name, order in (("s", 2), ("b", 4))
    )
    (small / "rescore").mkdir()
    shutil.copy(big / "lm.arpa", small / "rescore/big.arpa")
    scores = noise(seed)
    rescored = rescore(load(small).decode_scores(scores, options=EVERYTHING), "big")
    direct = load(big).decode_scores(scores, options=EVERYTHING)
    assert costs(rescored) == pytest.approx(costs(direct), abs=1e-3) and len(costs(direct)) > 30
    posteriors = [
        {(e.word, e.start_frame, e.end_frame): e.posterior for e in r.index(merged=False, min_posterior=0)}
        for r in (rescored, direct)
    ]
    assert posteriors[0] == pytest.approx(posteriors[1], abs=1e-4)
    assert rescored.path() == direct.path()


@pytest.mark.parametrize("unknown_word_cost", [-2, 3])
def test_spelled_words_take_the_new_models_cost_or_keep_their_spellings(load, tmp_path, unknown_word_cost):
    folder = spelling_model(tmp_path, 1, 3, unknown_word_cost)
    other = trained(folder / "rescore/other.arpa.gz", 2, ["A", "B", "AA", "BAB"])
    shutil.copy(folder / "lm.arpa", folder / "rescore/same.arpa")
    result = load(folder).decode_scores(noise(0, 6), options=EVERYTHING)
    known = [
        found
        for found in rescore(result, "other").nbest(1000)
        if set(found.text.upper().split()) <= other.labels.keys()
    ]
    assert len(known) > 15
    for found in known:
        assert found.cost.graph == pytest.approx(sentence_cost(other, found.text.upper()), abs=1e-3)
    before, after = costs(result), costs(rescore(result, "same"))
    unknown = [text for text in before if text and set(text.split()).isdisjoint(WORDS)]
    assert len(unknown) > 5 and [after[text] for text in unknown] == pytest.approx(
        [before[text] for text in unknown], abs=1e-3
    )


def test_hints_keep_their_reward(load, tmp_path):
    (toy_model(tmp_path) / "rescore").mkdir()
    shutil.copy(tmp_path / "lm.arpa", tmp_path / "rescore/same.arpa")
    result = load(tmp_path).decode_scores(peak(["C", "A", {"T": 0.7, "P": 0.3}]), hints=["cap"])
    assert rescore(result, "same").best.text == "cap"
    assert rescore(result, "same").best.cost.total == pytest.approx(result.best.cost.total, abs=1e-3)


def test_a_lattice_that_would_grow_too_large_is_pruned_and_says_so(load, tmp_path, monkeypatch):
    trained(spelling_model(tmp_path, 1, 1, math.inf) / "rescore/big.arpa", 2, WORDS, order=4)
    result = load(tmp_path).decode_scores(noise(0, 30), options=replace(EVERYTHING, lattice_beam=12))
    monkeypatch.setattr(rescoring, "MAX_ARCS", 300)
    rescored = rescore(result, "big")
    assert codes(rescored) == ["lattice_pruned"] and len(rescored.lattice.word) <= 300 < len(result.lattice.word)


@pytest.mark.parametrize("own", ["G.fst", "lm.arpa"])
def test_a_kaldi_graphs_own_model_is_taken_off_exactly(shared, load, tmp_path, own):
    """What is left of a sentence's cost is what a graph with a free grammar gives it."""
    source = shared / "reference/kaldi-digits"
    folder = tmp_path / "digits"
    shutil.copytree(
        source / "model",
        folder,
        copy_function=shutil.copyfile,
        ignore=lambda *_: {"G.fst", "lm.arpa"} - {own},
    )
    folder.chmod(0o755)
    big = trained(folder / "rescore/big.arpa", 0, DIGITS, order=4)
    recognizer, compared = load(folder), 0
    options, count = replace(recognizer.model.search, beam=60, lattice_beam=12), len(DIGITS)
    loop = Acceptor.of(["", *DIGITS], [0] * count, [0] * count, range(1, count + 1), [0] * count, [0])
    free = Recognizer(recognizer.model.restricted_to(loop))
    for wav in sorted((source / "wav").glob("*.wav"))[:4]:
        first = recognizer.decode_audio(wav, options=options)
        rest, heard = costs(free.decode_audio(wav, options=replace(options, lattice_beam=20))), costs(first)
        for text, cost in costs(rescore(first, "big")).items():
            if text in rest and text in heard:
                assert cost == pytest.approx(rest[text] + sentence_cost(big, text.lower()), abs=0.02), text
                compared += 1
    assert compared > 20


def test_a_graph_needs_its_own_language_model(load, tmp_path):
    files = {"units.txt": "a\nb", "graph.txt": "0 0 a x 0.1\n0 0 b y 0.2\n0"}
    write_model(tmp_path, files, graph="graph.txt", units="units.txt", word_labels="end")
    big = trained(tmp_path / "rescore/big.arpa", 0, ["x", "y"])
    with pytest.raises(ModelError, match=r"copy the G\.fst or the lm\.arpa"):
        load(tmp_path)
    (tmp_path / "G.fst").write_text("0 1 x x 0.1\n1 0 y y 0.2\n0")
    with pytest.raises(ModelError, match="not a back-off n-gram"):
        load(tmp_path)
    (tmp_path / "G.fst").write_text("0 0 x x 0.1\n0 0 y y 0.2\n0")
    lattice = rescore(load(tmp_path).decode_scores(np.zeros((4, 2)), options=EVERYTHING), "big").lattice
    paths = lattice_paths(lattice)
    assert len(paths) == 16
    for path in paths:
        text = " ".join(lattice.words[word] for word in lattice.word[path])
        assert lattice.graph_cost[path].sum() == pytest.approx(sentence_cost(big, text), abs=1e-4)


def test_a_model_with_no_extra_language_model_refuses(toy):
    with pytest.raises(InvalidInput, match="nothing to rescore with"):
        rescore(toy.decode_scores(peak("A")), "big")


def test_a_request_rescores_scores_or_a_posted_lattice(tmp_path):
    (toy_model(tmp_path / "graphs/toy") / "rescore").mkdir()
    write_arpa(train(b"the cap\n" * 20 + b"a cat"), tmp_path / "graphs/toy/rescore/caps.arpa")
    files = {"scores": npy(peak(["T", "H", "E", "|", "C", "A", {"T": 0.6, "P": 0.4}]))}
    with running_server(tmp_path, "--graphs", tmp_path / "graphs") as client:
        assert client.get("/v1/models/toy").json()["rescore"] == ["caps"]
        first = client.post("/v1/decode?include=lattice", files=files).json()
        second = client.post("/v1/decode?rescore=caps&include=lattice,path,index", files=files).json()
        assert (first["text"], second["text"]) == ("the cat", "the cap")
        posted = client.post("/v1/decode?rescore=caps&model=toy", json={"lattice": first["lattice"]}).json()
        assert posted["text"] == "the cap" and posted["cost"] == pytest.approx(second["cost"], abs=2e-3)
        for query, message in (
            ("rescore=cap", "did you mean 'caps'"),
            ("rescore=caps&phrases=cat", "none to `rescore`"),
            ("rescore=caps&include=index&index_spans=character", "whole words"),
        ):
            reply = client.post(f"/v1/decode?{query}", files=files)
            assert reply.status_code == 422 and message in reply.json()["detail"]
