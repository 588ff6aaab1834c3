"""`wordlattice build` for CTC and monophone models, and the folders that it writes."""

import json
import math
import random
import re
import shlex
import shutil
import subprocess
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from support.commands import failure, output, run
from support.folders import LETTERS, npy, peak, toy_model
from support.paths import ROOT
from support.servers import COMMAND, running_server
from wordlattice.compiler.lexicon import parse_dictionary
from wordlattice.core.errors import InvalidInput, ModelError
from wordlattice.fst.fst import Acceptor
from wordlattice.lm.files import read_ngrams
from wordlattice.recognizer.recognizer import Recognizer

LEXICON = "right r ay t\nwrite r ay t\nwrite r ay t\nrye r ay\nturn t er n\nturn(2) 0.25 t n\n"
PHONES = ["sil", "r", "ay", "t", "er", "n"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("letters.txt").write_text("\n".join(LETTERS))
    Path("phones.txt").write_text("\n".join(PHONES))
    Path("lexicon.txt").write_text(LEXICON)
    Path("text.txt").write_text("Turn right. Write, “rye”!\nturn right\n")


def spelled(text):
    return peak(" _ ".join(text.upper().replace(" ", "|")))


@pytest.mark.parametrize("static", [[], ["--static"]])
def test_text_as_people_write_it_becomes_a_model(load, static):
    Path("text.txt").write_bytes(
        "\ufeffThe Café-bar\u2019s open (today).  It's 42!\r\n\r\n<s> 'hello' </s> (id-1)\r\n".encode()
    )
    result = run("build", "m", "--units", "letters.txt", "--text", "text.txt", *static)
    words = {"the", "cafe", "bar's", "open", "today", "it's", "42", "hello", "<s>", "</s>", ""}
    assert set(read_ngrams(Path("m/lm.arpa")).words) == words
    assert Path("m/missing.txt").read_text() == "42\n" and "42" in result.stderr
    assert Path("m/TLG.fst").exists() == bool(static)
    best = load(Path("m")).decode_scores(spelled("the cafe open")).best
    assert [(word.word, word.start_frame) for word in best.words] == [("the", 0), ("cafe", 8), ("open", 18)]


def test_a_base_gives_its_units_and_a_share_of_its_language_model(load):
    toy_model(Path("toy"))
    output("build", "m", "--base", "toy", "--text", "text.txt", "--base-weight", 0.5, "--unknown-word-cost", "inf")
    recognizer = load(Path("m"))
    assert recognizer.model.frame_shift == 0.02 and not recognizer.model.search_space.open_vocabulary
    assert recognizer.decode_scores(spelled("write the cat")).best.text == "write the cat"


def test_a_monophone_model_charges_its_grammar_pronunciations_silence_and_loops(load):
    Path("g.jsgf").write_text("#JSGF V1.0; grammar g; public <a> = turn (/3/ right | /1/ write | /0.1/ left);")
    Path("loops.txt").write_text("\ufeffsil\t0.9\r\n\r\nay_2 0.3\r\n")
    flags = "--states 2 --loop-probability 0.1 --loop-probability 0.2 --loops loops.txt --silence-probability 0.4"
    output("build", "m", "--units", "phones.txt", "--lexicon", "lexicon.txt", "--grammar", "g.jsgf", *flags.split())
    recognizer = load(Path("m"))
    frames = "sil_1 sil_2 sil_2 t_1 t_2 n_1 n_1 n_2 r_1 r_2 ay_1 ay_2 ay_2 t_1 t_2"
    first, second = recognizer.decode_scores(peak(frames, list(recognizer.model.units.names))).nbest(2)
    assert [(w.word, w.start_frame, w.end_frame) for w in first.words] == [("turn", 3, 8), ("right", 8, 15)]
    hmms = (0.1 * 0.1 * 0.9) * 0.9**5 * 0.8**4 * 0.1 * (0.7 * 0.3)
    assert first.cost.graph == pytest.approx(-math.log(3 / 4.1 * 0.25 * (0.4 * 0.6 * 0.6) * hmms), abs=1e-2)
    assert second.text == "turn write" and second.cost.graph - first.cost.graph == pytest.approx(math.log(3), abs=1e-2)
    assert Path("m/missing.txt").read_text() == "left\n"


def test_a_built_model_takes_new_sentences_over_its_whole_lexicon(load):
    Path("phones.txt").write_text("\n".join(["<pad>", *PHONES]))
    Path("text.txt").write_text("turn right")
    output("build", "m", "--units", "phones.txt", "--lexicon", "lexicon.txt", "--text", "text.txt")
    output("build", "n", "--base", "m", "--text", "text.txt")
    recognizer, scores = load(Path("n")), peak("_ t er n n _ sil r _ ay _", ["<pad>", *PHONES])
    model = recognizer.model
    assert (model.graph_compiler.form("RYE"), model.graph_compiler.form("left")) == ("rye", None)
    model = model.restricted_to(
        Acceptor.of(["", "turn", "RYE"], [0, 1], [1, 2], [1, 2], [0, 0], [math.inf, math.inf, 0])
    )
    words = Recognizer(model).decode_scores(scores).best.words
    assert [(word.word, word.start_frame, word.end_frame) for word in words] == [("turn", 1, 5), ("RYE", 7, 10)]


def test_homophones_prefixes_and_duplicates_never_blow_up(load):
    rng = random.Random(0)
    entries = [f"w{number} {' '.join(rng.choices(PHONES[1:3], k=rng.randint(1, 6)))}" for number in range(2000)]
    Path("lexicon.txt").write_text("\n".join(entries * 2))
    assert "2,000 words" in output("build", "m", "--lexicon", "lexicon.txt", "--states", 1)
    assert len(load(Path("m")).model.search_space.graph.arcs) < 5000


@pytest.mark.parametrize(
    "text",
    [
        "a 0.5 x y\nb y\n",
        "\ufeff;;; comment\r\n\r\na\t0.5\tX1  Y\r\nb\t\ty \r\n",
        "word\tpronunciation\na 0.5 0.1 1.0 0.9 x y #1\rb(2) [b] y # a remark",
    ],
)
def test_lexicons_are_read_as_people_save_them(text):
    assert parse_dictionary(text.encode(), {"x", "y"}) == {"a": {("x", "y"): 0.5}, "b": {("y",): 1.0}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a x\nb\n", "line 2: 'b' needs a pron"),
        ("a q", "no phone 'q'"),
        ("a 1.5 x", "probability"),
        ("a,x x", "comma"),
        ("\n", "no words"),
    ],
)
def test_a_faulty_lexicon_is_refused(text, message):
    with pytest.raises(InvalidInput, match=message):
        parse_dictionary(text.encode(), {"x"})


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--units phones.txt --lexicon lexicon.txt --grammar cycle.txt", "cycle of negative cost"),
        ("--units phones.txt --lexicon lexicon.txt --grammar other.txt", "no sentence can be said.*'left'"),
        ("--units phones.txt --lexicon lexicon.txt --text letters.txt", "most of its words have no pronunciation"),
        ("--units phones.txt --text text.txt", "give --lexicon"),
        ("--units phones.txt --lexicon lexicon.txt --silence sp", "no phone 'sp'"),
        ("--units letters.txt --text text.txt --self-loop-scale 1", "for the kaldi topology"),
        ("--units letters.txt --text text.txt --static --unknown-word-cost 1", "on the fly"),
        ("--units letters.txt --text text.txt --lm x", "only one of"),
        ("--units letters.txt --text absent.txt", "absent.txt: No such file"),
        ("--base demo --topology ctc --text text.txt", "topology is hmm"),
        ("--units letters.txt --lexicon lexicon.txt", "lexicon.txt: line 1: the model has no phone 'ay'"),
        ("--units phones.txt --lexicon lexicon.txt --g2p text.txt", "not a Phonetisaurus model"),
    ],
)
def test_a_faulty_recipe_is_refused_and_leaves_nothing(flags, message):
    Path("cycle.txt").write_text("0 1 turn turn 1\n1 2 <eps> <eps> -2\n2 1 <eps> <eps> 1\n1\n")
    Path("other.txt").write_text("0 1 left left\n1\n")
    assert re.search(message, failure("build", "out/m", *flags.split()))
    assert not list(Path().glob("out/*"))


def test_a_rebuild_keeps_the_users_files_and_a_failed_one_keeps_the_model(load):
    build = ("build", "m", "--units", "letters.txt", "--text", "text.txt")
    output(*build, "--static")
    Path("m/notes").mkdir()
    Path("m/notes/a.txt").write_text("mine")
    before = {path: path.read_bytes() for path in Path("m").rglob("*.*")}
    assert "No such file" in failure(*build, "--text", "absent.txt")
    assert {path: path.read_bytes() for path in Path("m").rglob("*.*")} == before
    output(*build)
    assert Path("m/notes/a.txt").read_text() == "mine" and not Path("m/TLG.fst").exists()

    Path("m/words.txt").write_text("mine")
    assert "words.txt is not from an earlier build" in failure(*build, "--static")
    Path("m/model.toml").write_text("# edited")
    assert "model.toml has changed" in failure(*build)
    output(*build, "--overwrite")
    assert Path("m/words.txt").read_text() == "mine" and not list(Path().glob(".*"))
    assert "not a built model" in failure("build", "m/notes", *build[2:], "--overwrite")

    Path("m/build.json").write_text(json.dumps(json.loads(Path("m/build.json").read_text()) | {"version": 2}))
    with pytest.raises(ModelError, match="format version 1"):
        load(Path("m"))


def test_guessed_pronunciations_are_phonetisaurus_own(load):
    phonetisaurus = pytest.importorskip("phonetisaurus")
    import pocketsphinx

    lines = Path(pocketsphinx.get_model_path("en-us/cmudict-en-us.dict")).read_text().splitlines()
    rows = [line.split() for line in lines if line.split()[0].isalpha()]
    known, unknown = rows[::100], [row[0] for row in rows[50::500]]
    environment = phonetisaurus.guess_environment()
    environment["PATH"] = f"{Path(COMMAND[0]).parent}:{environment['PATH']}"
    phonetisaurus.train({word: [phones] for word, *phones in known}, "g2p.fst", env=environment)
    Path("lexicon.txt").write_text("\n".join(map(" ".join, known)))
    Path("text.txt").write_text(" ".join([*unknown, known[0][0], "4x4"]))
    output("build", "m", "--states", 1, "--lexicon", "lexicon.txt", "--text", "text.txt", "--g2p", "g2p.fst")
    guessed = {word: phones for word, _, *phones in map(str.split, Path("m/guessed.txt").read_text().splitlines())}
    assert guessed == dict(phonetisaurus.predict(unknown, "g2p.fst", env=environment))
    assert Path("m/missing.txt").read_text() == "4x4\n"
    recognizer = load(Path("m"))
    scores = peak([f"{phone}_1" for phone in guessed[unknown[9]]], list(recognizer.model.units.names))
    assert recognizer.decode_scores(scores).best.text == unknown[9]


def test_the_manual_leads_from_a_text_file_to_a_served_model(en, sample, tmp_path):
    block = re.search(r"```sh\n(.*?)```", (ROOT / "docs/building.md").read_text(), re.DOTALL)[1]
    shutil.copytree(ROOT / "examples", "examples")
    build, decode, serve, request = (shlex.split(line, comments=True) for line in block.splitlines())
    subprocess.run([*COMMAND, *build[1:]], check=True)
    assert serve[:2] == ["wordlattice", "serve"] and request[0] == "curl"
    fields = dict(value.split("=") for flag, value in pairwise(request) if flag == "-F")
    with running_server(tmp_path, *serve[2:]) as client:
        files = {"audio": Path(fields.pop("audio")[1:]).read_bytes()}
        reply = client.post(request[1].partition(":8000")[2], files=files, data=fields).json()
    assert reply["model"] == Path(build[2]).name
    assert reply["text"] == output(*decode[1:]).strip() == en.decode_audio(sample).best.text


def test_a_model_built_for_an4_halves_the_english_models_errors(shared, en, load):
    an4 = shared / "speech/an4"
    output("build", "an4", "--text", an4 / "an4_train.transcription")
    Path("scores").mkdir()
    for file in sorted(an4.glob("*-b.*")):
        Path("scores", file.stem + ".npy").write_bytes(npy(np.concatenate(list(en.observe_audio(file).blocks))))
    general, own = (
        json.loads(output("score", an4 / "text", "scores", "--model", model, "--format", "json"))
        for model in ("en", "an4")
    )
    assert own["utterances"] == 130 and own["errors"] <= general["errors"] / 2
