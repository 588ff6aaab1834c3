import itertools

import numpy as np
import pytest

from support.folders import LETTERS, codes, peak, write_model
from wordlattice import Recognizer
from wordlattice.align import anchors as pieces
from wordlattice.align import score_buffer as tape
from wordlattice.align.aligner import Aligner
from wordlattice.core.errors import InvalidInput
from wordlattice.recognizer.emissions import Emissions


@pytest.fixture(scope="module")
def aligner():
    return Aligner(Recognizer.for_units(LETTERS))


def spoken(text):
    """Sharp scores for the words, with a blank after each letter, and each word's frames."""
    tokens, frames = ["_"], []
    for word in text.upper().split():
        frames.append((len(tokens), len(tokens) + 2 * len(word) - 1))
        tokens += [*"_".join(word), "_", "|", "_"]
    return 2 * peak(tokens), frames


def frames_of(words):
    return [(word.start_frame, word.end_frame) for word in words]


def prose(rng, sentences):
    letters = np.array(list("etaoinshrdlu"))
    vocabulary = ["".join(rng.choice(letters, rng.integers(2, 8))) for _ in range(300)]
    odds = 1 / np.arange(1, 301)
    return [" ".join(rng.choice(vocabulary, rng.integers(6, 25), p=odds / odds.sum())) for _ in range(sentences)]


@pytest.mark.parametrize("seed", range(25))
def test_a_strict_alignment_is_the_best_of_all_frame_sequences(seed):
    rng, units = np.random.default_rng(seed), ["_", "|", "a", "b"]
    words = ["".join(rng.choice(["a", "b"], rng.integers(1, 3))) for _ in range(rng.integers(1, 3))]
    scores = np.log(rng.dirichlet(np.ones(4), 7))

    def says(sequence):
        return "".join(units[unit] for unit, _ in itertools.groupby(sequence) if unit).replace("|", " ").split()

    paths = [sequence for sequence in itertools.product(range(4), repeat=7) if says(sequence) == words]
    best = max(paths, key=lambda sequence: scores[range(7), sequence].sum())
    result = Aligner(Recognizer.for_units(units, blank="_")).align_scores(scores, " ".join(words), strict=True)
    assert [run.label for run in result.path() for _ in range(run.start_frame, run.end_frame)] == [
        units[u] for u in best
    ]


def test_the_users_own_words_come_back(aligner):
    scores, frames = spoken("well mister o'neil paid twenty one dollars in nineteen eighty four at the cafe")
    result = aligner.align_scores(scores, "\ufeff“Well—Mr. O\u2019Neil\r\n\r\npaid $21 in 1984 - at the café.”\r\n")
    said = ["“Well—", "Mr.", "O\u2019Neil", "paid", "$21", "in", "1984 -", "at", "the", "café.”"]
    assert [word.word for word in result.words] == said
    assert [word.line for word in result.words] == [1] * 3 + [3] * 7
    joined = [*frames[:4], (frames[4][0], frames[6][1]), frames[7], (frames[8][0], frames[10][1]), *frames[11:]]
    assert frames_of(result.words) == joined
    assert {(word.status, word.confidence) for word in result.words} == {("aligned", 1)}
    assert not result.warnings and not result.skipped


@pytest.mark.parametrize("said", ["one hundred and five", "a hundred five", "one oh five"])
def test_the_audio_chooses_how_a_number_is_read(aligner, said):
    assert aligner.align_scores(spoken(f"room {said} please")[0], "Room 105, please").words[1].spoken == said.upper()


def test_a_word_that_cannot_be_said_is_named_and_takes_the_speech_in_its_place(aligner):
    scores, frames = spoken("we went to nippon with quiz and back")
    result = aligner.align_scores(scores, "We went to 日本 with qzx9 and back")
    assert frames_of(result.words) == frames and not result.skipped
    assert [word.confidence > 0.5 for word in result.words] == [True, True, True, False, True, False, True, True]
    assert codes(result) == ["unknown_words"] and "日本, qzx9" in result.warnings[0].message


def test_an_unknown_word_does_not_swallow_a_long_stretch_of_speech(aligner):
    scores, frames = spoken("we went to " + "far away and long ago " * 20 + "and came back")
    result = aligner.align_scores(scores, "We went to 日 and came back")
    assert 0 < result.words[3].end - result.words[3].start < 1 and len(result.skipped) == 1
    assert frames_of(result.words[:3] + result.words[4:]) == frames[:3] + frames[-3:]


def test_a_wrong_letter_lowers_the_confidence_and_a_wrong_word_is_marked(aligner):
    scores, frames = spoken("the cat sat upon something round")
    result = aligner.align_scores(scores, "the cap sat upon everybody round")
    assert [word.status for word in result.words] == ["aligned"] * 4 + ["not_in_audio", "aligned"]
    assert [round(word.confidence, 1) for word in result.words] == [1, 0, 1, 1, 0, 1] and result.words[1].confidence > 0
    assert [(each.start, each.end) for each in result.skipped] == [pytest.approx(np.divide(frames[4], 100))]


@pytest.mark.parametrize(
    ("unsure", "frames", "status"), [(0.3, 90, "aligned"), (0, 90, "not_in_audio"), (0.3, 30, "not_in_audio")]
)
def test_words_are_kept_where_the_model_is_unsure_and_there_is_time_for_them(aligner, unsure, frames, status):
    mumble = 2 * peak([{"_": 1 - unsure, "Z": unsure}] * frames)
    scores = np.concatenate((spoken("and so I said")[0], mumble, spoken("to the man")[0]))
    words = aligner.align_scores(scores, "and so I said something obscure to the man").words
    assert [word.status for word in words] == ["aligned"] * 4 + [status] * 2 + ["aligned"] * 3
    assert max(word.confidence for word in words[4:6]) < 0.01


def test_right_words_between_two_wrong_ones_are_found(aligner):
    scores, frames = spoken("the meeting starts at nine in the large room")
    result = aligner.align_scores(scores, "The meeting starts at 10, in the small room.")
    assert [word.word for word in result.words if word.status != "aligned"] == ["10,", "small"]
    assert frames_of(result.words[5:7]) == frames[5:7]
    assert result.write("text") == "The meeting starts at [not in transcript] in the [not in transcript] room.\n"
    assert 'name = "not_in_transcript"' in result.write("textgrid")
    assert "2 of the transcript's 9 words" in result.differences()[0].message


@pytest.mark.parametrize("said", ["", "and so I said"])
def test_no_words_are_found_in_silence_that_the_model_is_unsure_of(aligner, said):
    silence = peak([{"_": 0.6} | dict.fromkeys("ETAOINSHRLMG|", 0.03)] * 1500)
    result = aligner.align_scores(np.concatenate((spoken(said)[0], silence)), f"{said} the meeting starts at nine")
    assert [word.word for word in result.words if word.status == "aligned"] == said.split()
    assert codes(result) == ([] if said else ["no_match"])


def test_english_finds_nothing_in_zeros(en):
    result = Aligner(en).align(
        en.observe_audio(np.zeros(48000), sample_rate=16000), Aligner(en).verbalize("Yes, it is.")
    )
    assert codes(result) == ["no_match"] and {word.status for word in result.words} == {"not_in_audio"}


def test_far_too_many_words_for_the_audio(aligner):
    scores, frames = spoken("it starts like this and ends like that")
    result = aligner.align_scores(scores, f"it starts like this {'$1984.55 ' * 50_000} and ends like that")
    assert frames_of(word for word in result.words if word.status == "aligned") == frames


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("length", [1, 60])
def test_missing_and_extra_passages_disturb_nothing_else(aligner, seed, length):
    """Ten minutes and more. The passages are a sentence long, or longer than any beam could bridge."""
    rng = np.random.default_rng(seed)
    sentences = prose(rng, 480)
    unsaid, unwritten = (range(start, start + length) for start in rng.permutation([0, 130, 260, 480 - length])[:2])
    scores, frames = spoken(" ".join(text for at, text in enumerate(sentences) if at not in unsaid))
    assert len(scores) > 60_000
    result = aligner.align_scores(scores, "\n".join(text * (at not in unwritten) for at, text in enumerate(sentences)))
    owners = [at for at, text in enumerate(sentences) if at not in unsaid for _ in text.split()]
    assert [word.status == "not_in_audio" for word in result.words] == [w.line - 1 in unsaid for w in result.words]
    kept = [span for span, owner in zip(frames, owners, strict=True) if owner not in unwritten]
    assert frames_of(word for word in result.words if word.status == "aligned") == kept
    extra = [span for span, owner in zip(frames, owners, strict=True) if owner in unwritten]
    assert [(each.start, each.end) for each in result.skipped] == [(extra[0][0] / 100, extra[-1][1] / 100)]
    times = [time for word in result.words for time in (word.start, word.end)]
    assert times == sorted(times)


def test_a_text_that_repeats_itself_stays_in_step(aligner):
    text = "the cat sat in a hat and then it left " * 200
    scores, frames = spoken(text)
    assert frames_of(aligner.align_scores(scores, text).words) == frames


def test_another_recordings_transcript_matches_nothing(aligner):
    result = aligner.align_scores(spoken("my big kayak " * 50)[0], " ".join(prose(np.random.default_rng(0), 30)))
    assert codes(result) == ["no_match"] and {word.status for word in result.words} == {"not_in_audio"}


def test_too_few_frames(aligner):
    assert [word.status for word in aligner.align_scores(peak("_"), "far too long").words] == ["not_in_audio"] * 3
    with pytest.raises(InvalidInput, match="no path reads the whole transcript"):
        aligner.align_scores(peak("_"), "far too long", strict=True)


def test_neither_pieces_nor_a_temporary_file_change_the_result(aligner, monkeypatch):
    rng = np.random.default_rng(1)
    text = " ".join(prose(rng, 12))
    scores = spoken(text)[0]
    scores = np.minimum(scores + rng.normal(0, 3.5, scores.shape).astype(np.float32), 0)
    whole = aligner.align_scores(scores, text)
    monkeypatch.setattr(pieces, "PIECE_DOUBTS", 5)
    monkeypatch.setattr(tape, "KEPT_BYTES", 1000)
    parts = aligner.align(Emissions(iter(np.array_split(scores, 37)), 0.01, whole.duration), aligner.verbalize(text))
    assert (parts.words, parts.path()) == (whole.words, whole.path())
    assert min(word.confidence for word in whole.words) < 1


def test_phones_fill_their_words(aligner):
    result = aligner.align_scores(spoken("a tall cat")[0], "a tall, unspeakably cat")
    phones = result.phones()
    assert [(phone.label, phone.word) for phone in phones] == list(
        zip("ATALLCAT", [0, 1, 1, 1, 1, 3, 3, 3], strict=True)
    )
    assert [phone.start for phone in phones[1:5]] == [result.words[1].start, *(phone.end for phone in phones[1:4])]
    assert phones[4].end == result.words[1].end


@pytest.mark.parametrize(
    ("units", "tokens", "text", "frames"),
    [
        (["▁the", "▁c", "at", "a", "t", "▁s"], "▁the _ ▁c a t ▁s at _", "The cat sat.", [(0, 1), (2, 5), (5, 7)]),
        (list("你好世界"), "_ 你 好 _ _ 世 _ 界", "你好\uff0c世界。", [(1, 3), (5, 8)]),
        (["|", *"Hhi,2"], "H i , | 2 _ 2", "Hi, 22", [(0, 2), (4, 7)]),
    ],
)
def test_other_kinds_of_ctc_units(units, tokens, text, frames):
    units = ["<pad>", *units]
    result = Aligner(Recognizer.for_units(units)).align_scores(2 * peak(tokens, units), text)
    assert frames_of(result.words) == frames and not result.warnings


def test_a_graph_with_no_lexicon_aligns_the_words_that_it_has():
    aligner = Aligner.load("demo")
    phones = {"yes": "y eh s", "no": "n ow", "go": "g ow", "stop": "s t aa p", "top": "t aa p"}
    said = np.random.default_rng(0).choice(list(phones), 700).tolist()
    tokens, frames = [], []
    for word in said:
        states = [f"{phone}_{state}" for phone in phones[word].split() for state in (1, 1, 2, 2)]
        frames.append((len(tokens), len(tokens) + len(states)))
        tokens += [*states, "sil"]
    scores = 2 * peak(tokens, aligner.recognizer.model.units.names)
    words = [*said[:100], "zork", *said[101:300], *said[320:500], *["No,"] * 30, *said[500:]]
    result = aligner.align_scores(scores, " ".join(words).title())
    aligned = [word for word in result.words if word.status == "aligned"]
    assert len(aligned) == 680 and len(set(frames_of(aligned)) - set(frames[:300] + frames[320:])) <= 1
    assert {word.word for word in result.words if word.status != "aligned"} <= {"No,", "No"}
    assert codes(result) == ["unknown_words"] and len(result.skipped) == 1


def test_a_graph_of_one_sentence_aligns_what_it_can(load, tmp_path):
    files = {"graph.txt": "0 1 a call\n1 1 a <eps>\n1 2 b mom\n2 2 b <eps>\n2\n", "units.txt": "a\nb\n"}
    folder = write_model(tmp_path, files, graph="graph.txt", units="units.txt", labels="names", word_labels="start")
    aligner, scores = Aligner(load(folder)), peak("a a a b b", ["a", "b"])
    assert frames_of(aligner.align_scores(scores, "Call Mom").words) == [(0, 3), (3, 5)]
    assert frames_of(aligner.align_scores(scores, "Call Mom, call!").words) == [(0, 3), (3, 5), (5, 5)]
    with pytest.raises(InvalidInput, match="no path"):
        aligner.align_scores(scores, "Mom", strict=True)


@pytest.mark.parametrize("folder", ["kaldi-digits", "kaldi-nnet3"])
def test_kaldis_own_word_and_phone_times(shared, folder):
    """The first has a lexicon, and the second only its graph."""
    root = shared / "reference" / folder
    aligner = Aligner.load(root / "model")
    words, phones = (
        [row.split() for row in (root / f"expected/{name}.ctm").read_text().splitlines() if row.startswith("utt01")]
        for name in ("words", "phones")
    )
    result = aligner.align_audio(root / "wav/utt01.wav", "3, 9 - SIX! Zork")  # so that what is heard won't do
    assert [word.spoken for word in result.words] == [*(row[4] for row in words), ""]
    times = [(float(row[2]), float(row[2]) + float(row[3])) for row in words]
    assert np.allclose([(word.start, word.end) for word in result.words[:3]], times, atol=0.011)
    assert [run.label for run in result.path()] == [row[4] for row in phones]
    assert [phone.label for phone in result.phones()] == [row[4][:-2] for row in phones if "_" in row[4]]

    result = aligner.align_audio(root / "wav/utt01.wav", "three six. Zero zero one.")
    assert [word.status for word in result.words] == ["aligned"] * 2 + ["not_in_audio"] * 3
    assert np.allclose([(each.start, each.end) for each in result.skipped], times[1:2], atol=0.25)


def test_real_speech_with_a_sentence_missing_and_one_extra(shared):
    aligner = Aligner(Recognizer.for_units((shared / "scores/units.txt").read_text().split()))
    texts = dict(line.split(" ", 1) for line in (shared / "speech/dev-clean/text").read_text().splitlines())
    scores = dict(itertools.islice(np.load(shared / "scores/dev-clean.npz").items(), 75))
    keys, expected, offset = list(scores), [], 0
    for key in keys[:20] + keys[21:]:
        alone = aligner.align_scores(scores[key], texts[key]).words * (key != keys[50])
        expected, offset = (
            expected + [(start + offset, end + offset) for start, end in frames_of(alone)],
            offset + len(scores[key]),
        )
    joined = np.concatenate([scores[key] for key in keys if key != keys[20]])
    result = aligner.align_scores(joined, "\n".join(texts[key] for key in keys if key != keys[50]))
    assert " ".join(word.word for word in result.words if word.status == "not_in_audio") == texts[keys[20]]
    assert frames_of(word for word in result.words if word.status == "aligned") == expected
    assert len(result.skipped) == 1 and len(joined) > 30_000
