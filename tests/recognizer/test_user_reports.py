"""Faults that users of other decoders have reported, where no test of one feature covers them."""

import io
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
import soundfile

from support.commands import output
from support.folders import LETTERS, npy, peak, toy_model
from support.servers import running_server
from support.tones import RATE, pause, spoken, tone_model, wav

UNSURE = ["C", "A", {"A": 0.5, "_": 0.5}, {"T": 0.6, "P": 0.3, "B": 0.1}, {"_": 0.5, "|": 0.5}]


def decode(client, scores, **fields):
    return client.post("/v1/decode", files={"scores": npy(scores)}, data={"units": LETTERS, **fields})


def test_parallel_requests_as_the_first_traffic_equal_serial_ones(tmp_path):
    rng = np.random.default_rng(0)
    inputs = [peak(rng.choice(list("_|CATPHE"), 30).tolist()) for _ in range(32)]
    with running_server(
        tmp_path, "--graphs", toy_model(tmp_path / "toy"), "--threads", "8", "--cache", "cache"
    ) as client:

        def reply(scores):
            return (
                decode(client, scores, units=[], include="nbest,lattice,index", hints="zorb").raise_for_status().content
            )

        with ThreadPoolExecutor(32) as pool:
            parallel = pool.map(reply, inputs)
            assert client.get("/healthz").status_code == 200
        assert list(parallel) == list(map(reply, inputs))


def encoded(samples, rate, container, codec, layout="mono"):
    file = io.BytesIO()
    with av.open(file, "w", container) as writer:
        stream = writer.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        writer.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


@pytest.mark.parametrize(
    "form",
    [
        (48000, "webm", "libopus"),
        (44100, "mp4", "aac"),
        (48000, "wav", "pcm_f32le", "stereo"),
        (22050, "wav", "pcm_s24le"),
        (8000, "wav", "pcm_s16le"),
    ],
    ids=str,
)
def test_any_form_named_wav_gives_the_same_words_at_the_same_times(en_client, sample, form):
    plain, other = (
        en_client.post("/v1/decode", files={"audio": ("a.wav", data, "audio/wav")}).json()
        for data in (sample.read_bytes(), encoded(soundfile.read(sample, dtype="float32")[0], *form))
    )
    assert (other["text"], other["sample_rate"]) == (plain["text"], form[0])
    assert other["duration"] == pytest.approx(plain["duration"], abs=0.04)
    for edge in ("start", "end"):
        assert [w[edge] for w in other["words"]] == pytest.approx([w[edge] for w in plain["words"]], abs=0.04)


@pytest.mark.parametrize("decibels", [-35, -50])
def test_a_quiet_speaker_between_loud_ones_is_heard(en, sample, decibels):
    loud = soundfile.read(sample, dtype="float32")[0]
    text = en.decode_audio(np.r_[loud, loud * 10 ** (decibels / 20), loud], sample_rate=16000).best.text
    assert text.split() == 3 * en.decode_audio(sample).best.text.split()


def test_twenty_minutes_take_little_more_memory_than_their_samples(load, tmp_path):
    tones, peaks = load(tone_model(tmp_path)), {}
    said = [*spoken("the cat sat"), *pause(2.94)]  # 3.9 s, so that words fall across the edges of windows
    tones.decode_audio(wav(said))  # loads the kernels
    for repeats in (16, 308):
        audio = wav(said * repeats)
        tracemalloc.start()
        text = tones.decode_audio(audio).best.text
        peaks[repeats] = tracemalloc.get_traced_memory()[1] - 2 * len(audio)
        tracemalloc.stop()
        assert text.split() == ["the", "cat", "sat"] * repeats
    assert peaks[308] < peaks[16] + (40 << 20)


def test_one_frame_is_decoded_and_one_column_too_many_is_named(no_models, toy):
    assert toy.decode_scores(peak("A")).best.text == "a"
    assert [decode(no_models, peak(frame), include="nbest,lattice,index").json()["text"] for frame in "_A"] == ["", "A"]
    wide = decode(no_models, np.c_[peak("C A T"), [-9] * 3])
    assert wide.status_code == 422 and "29 units, but the scores have 30 columns" in wide.json()["detail"]


@pytest.mark.parametrize("repeats", [10, 200])
def test_confidences_are_probabilities_however_long_the_input(toy, repeats):
    listed = toy.decode_scores(peak([*UNSURE[:-1], "|"] * repeats)).nbest(5)
    weights = np.array([0.6, 0.3, 0.1]) ** toy.model.search.acoustic_scale
    assert len(listed) == 5 and 0 <= sum(each.confidence for each in listed) <= 1
    assert all(each.confidence >= 0 and each.cost.total > repeats for each in listed)
    assert [word.confidence for word in listed[0].words] == pytest.approx(
        [weights[0] / weights.sum()] * repeats, abs=0.01
    )


def test_the_json_lattice_is_connected_and_holds_the_best_path(no_models):
    reply = decode(no_models, peak(UNSURE), include="lattice").json()
    lattice, best = reply["lattice"], {0: (0, ())}
    arcs, nodes = sorted(lattice["arcs"], key=lambda arc: arc["from"]), range(len(lattice["node_frames"]))
    for arc in arcs:
        assert arc["from"] < arc["to"]
        cost, words = best[arc["from"]]
        cost += lattice["graph_scale"] * arc["graph_cost"] + lattice["acoustic_scale"] * arc["acoustic_cost"]
        path = (cost + lattice["word_penalty"], (*words, arc["word"])) if arc["word"] else (cost, words)
        best[arc["to"]] = min(path, best.get(arc["to"], path))
    assert {arc["from"] for arc in arcs} == set(nodes[:-1]) and {arc["word"] for arc in arcs} >= {"CAT", "CAP", "CAB"}
    assert best[nodes[-1]] == (pytest.approx(reply["cost"]["total"], abs=1e-3), (reply["text"],))


@pytest.mark.parametrize("units", [LETTERS, LETTERS[::-1]], ids=["first", "last"])
def test_the_blank_may_be_in_any_column(load, tmp_path, units):
    assert load(toy_model(tmp_path, units)).decode_scores(peak("| _ A | C A T | _", units)).best.text == "a cat"


def test_a_hint_decides_between_homophones(load, tmp_path):
    phones = ["<pad>", "r", "ay", "t", "er", "n"]
    files = {
        "units": "\n".join(phones),
        "lexicon": "right r ay t\nwrite r ay t\nturn t er n\n",
        "text": "turn write\n" * 5 + "right\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    output("build", tmp_path / "model", *(part for name in files for part in (f"--{name}", tmp_path / name)))
    recognizer, scores = load(tmp_path / "model"), peak("t er n _ r ay t", phones)
    hinted = recognizer.decode_scores(scores, hints=["TURN RIGHT"])
    assert (hinted.best.text, list(hinted.hints)) == ("turn right", ["TURN RIGHT"])
    assert recognizer.decode_scores(scores).best.text == "turn write"
