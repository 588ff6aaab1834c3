"""`parakeet` on real speech, beside the same networks decoded greedily and faster-whisper on `openai/whisper-small`.

Error rates are taken after Whisper's normaliser (`pip install whisper-normalizer`). Keyword precision is the average
precision over pairs of a recording and a word of four letters or more that is said somewhere in the set. A peer has
only its transcript to go by.
"""

import json
import re
import time
from collections import defaultdict
from pathlib import Path

import jiwer
import numpy as np
from whisper_normalizer.english import EnglishTextNormalizer

from common import arguments, peer
from wordlattice import Recognizer, Stream
from wordlattice.acoustic.transducer.networks import joint, predict
from wordlattice.lm.unigrams import gapped

ENGLISH, OTHERS, RATE = ["meeting", "sales", "accented"], ["de", "es", "fr"], 16000
WORD = re.compile(r"\w+")
parser = arguments(__doc__)
parser.add_argument("parts", nargs="+", choices=["accuracy", "languages", "silence", "hints", "streams"])
parser.add_argument("--whisper", nargs=2, metavar=("PYTHON", "MODEL"), help="see peers/faster_whisper_small.py")
parser.add_argument("--transcripts", type=Path, help="a folder in which Whisper's are kept, as whisper-SET.json")
args = parser.parse_args()
recognizer, english = Recognizer.load("parakeet"), EnglishTextNormalizer()


def recordings(name):
    """Each one's name, samples and reference. A call has one for each side."""
    folder = args.data / ("speech" if name.startswith("dev") else "real") / name
    if name != "calls":
        lines = (line.split(" ", 1) for line in (folder / "text").read_text().splitlines())
        return [(key, recognizer.read_audio(folder / f"{key}.flac").mono, text) for key, text in lines]
    sides = []
    for file in sorted(folder.glob("*.flac")):
        turns = [line.split(None, 5) for line in file.with_suffix(".stm").read_text().splitlines()]
        for channel, side in enumerate("AB"):
            said = " ".join(turn[5] for turn in turns if turn[1] == side)
            sides.append((file.stem + side, recognizer.read_audio(file, channel=channel).mono, said))
    return sides


def ours(samples, **options):
    return recognizer.decode_audio(samples, sample_rate=RATE, **options)


def greedy(samples):
    """The likeliest piece and duration at each step, in the same windows, as other programs run this model."""
    decoder, pieces = recognizer.model.decoder, []
    weights, config, blank = decoder.weights, decoder.config, decoder.config.blank_token_id
    logits, first = np.empty((1, len(weights.joint_bias)), np.float32), np.zeros(1, np.int32)
    for frames in map(decoder.observation.encode, decoder.observation.scores(samples)):
        state, at, here = np.zeros((1, len(weights.lstm_weights) + 1, frames.shape[1]), np.float32), 0, 0
        predict(weights, first + blank, state)
        while at < len(frames):
            joint(weights, frames[at], state, first, logits)
            unit, skip = int(logits[0, : blank + 1].argmax()), logits[0, blank + 1 :][: len(config.durations)].argmax()
            if unit != blank:
                pieces.append(recognizer.model.units.names[unit])
                predict(weights, first + unit, state)
            skip = max(config.durations[skip], unit == blank or here + 1 == config.max_symbols_per_step)
            at, here = at + skip, 0 if skip else here + 1
    return "".join(pieces).replace("<unk>", "").replace("\N{LOWER ONE EIGHTH BLOCK}", " ")


def whisper(name):
    """Its transcripts by name, or None if they can't be had."""
    kept = args.transcripts and args.transcripts / f"whisper-{name}.json"
    if kept and kept.is_file():
        return json.loads(kept.read_text())["texts"]
    if not args.whisper:
        return None
    found = peer(args.whisper[0], "faster_whisper_small.py", args.whisper[1], 2, args.data / "real" / name, "en")
    if kept:
        kept.write_text(json.dumps(found))
    return found["texts"]


def bare(text):
    return [re.sub(r"[^\w']", "", word).strip("'") for word in text.lower().split()]


def wer(clips, texts, normal=english):
    pairs = [
        (normal(clip[2]), normal(text)) for clip, text in zip(clips, texts, strict=True) if normal(clip[2]).strip()
    ]
    return 100 * jiwer.wer(*map(list, zip(*pairs, strict=True)))


def precision(clips, found):
    """`found` has each recording's words with their scores. Equal scores count as one step."""
    spoken = {(word, key) for key, _, text in clips for word in bare(text) if len(word) >= 4}
    sought, scores = {word for word, _ in spoken}, defaultdict(float)
    for (key, _, _), words in zip(clips, found, strict=True):
        for word, score in words:
            if word in sought:
                scores[word, key] = max(scores[word, key], round(score, 4))
    score, right = np.array(sorted(((score, pair in spoken) for pair, score in scores.items()), reverse=True)).T
    steps = np.append(np.flatnonzero(np.diff(score)), len(score) - 1)
    hits = np.cumsum(right)[steps]
    return (np.diff(hits, prepend=0) * hits / (steps + 1)).sum() / len(spoken)


def accuracy():
    rows = defaultdict(list)
    for name in ENGLISH:
        clips = recordings(name)
        indexes = [ours(samples, for_index=True).index(min_posterior=0) for _, samples, _ in clips]
        found = [[(entry.word, entry.confidence) for entry in index] for index in indexes]
        rows["parakeet"].append((wer(clips, [ours(clip[1]).best.text for clip in clips]), precision(clips, found)))
        peers = {"greedy": [greedy(samples) for _, samples, _ in clips]}
        if texts := whisper(name):
            peers["whisper-small"] = [texts[key] for key, _, _ in clips]
        for label, texts in peers.items():
            rows[label].append((wer(clips, texts), precision(clips, [[(w, 1) for w in bare(t)] for t in texts])))
    print("WER / keyword precision:", *ENGLISH, "mean", sep="  ")
    for label, cells in rows.items():
        print(label, *(f"{rate:.1f} / {found:.3f}" for rate, found in (*cells, np.mean(cells, 0))), sep="  ")
    clips = recordings("calls")
    beam, plain = ([decode(clip[1]) for clip in clips] for decode in (lambda sound: ours(sound).best.text, greedy))
    print(f"whole calls: WER {wer(clips, beam):.1f}, greedy {wer(clips, plain):.1f}")


def languages():
    for name in OTHERS:
        clips = recordings(name)
        texts = [ours(samples).best.text for _, samples, _ in clips]
        print(f"{name}: WER {wer(clips, texts, lambda text: ' '.join(re.findall(WORD, text.lower()))):.1f}")


def silence():
    clips = [(key, np.pad(samples, (RATE // 2, 0)), text) for key, samples, text in recordings("dev-other")]
    texts = [ours(samples).best.text for _, samples, _ in clips]
    print(f"dev-other after 0.5 s of silence: {texts.count('')} of {len(texts)} empty, WER {wer(clips, texts):.1f}")
    rng, seconds = np.random.default_rng(0), np.arange(10 * RATE) / RATE
    sounds = {f"hiss {level}": rng.normal(0, level, len(seconds)) for level in (0, 3e-4, 1e-3, 0.1)}
    sounds["hum"], sounds["clicks"] = np.sin(314 * seconds) / 10, (rng.random(len(seconds)) < 3e-4) / 2
    sounds["ringing"] = (np.sin(2765 * seconds) + np.sin(3016 * seconds)) / 10 * (seconds % 6 < 2)
    for beat in (0.2, 0.3, 0.4, 0.5):  # plucked chords
        pitches = 220 * 2 ** (rng.choice([0, 2, 4, 5, 7, 9, 11, 12], (2, 64))[:, (seconds / beat).astype(int)] / 12)
        partials = sum(np.sin(2 * np.pi * pitches * n * seconds).sum(0) / n**1.5 for n in range(1, 8))
        sounds[f"music {beat}"] = partials * np.exp(-6 * (seconds % beat)) / 20
    cuts = {f"{name}, {n} s": sound[: int(n * RATE)] for name, sound in sounds.items() for n in (0.7, 2, 10)}
    for label, decode in (("parakeet", lambda sound: ours(sound).best.text), ("greedy", greedy)):
        invented = {name: text for name, sound in cuts.items() if (text := decode(sound.astype(np.float32)))}
        print(f"{label}: words in {len(invented)} of {len(cuts)} sounds with no speech", invented)


def hints():
    """Each clip is hinted with its own rare words and 100 others. A rare word isn't among `en`'s 10,000 likeliest."""
    space, rng = Recognizer.load("en").model.search_space, np.random.default_rng(1)
    words = [word for word in space.vocabulary.names if word.isalpha()]
    ranked = np.array(words)[np.argsort(space.unigrams.costs(gapped("\n".join(words))), kind="stable")]
    clips, common = recordings("dev-other") + recordings("dev-clean")[::4], set(ranked[:10_000].tolist())
    rare = [{word for word in bare(text) if word not in common and "'" not in word} for _, _, text in clips]
    counts = np.zeros((2, 2), int)
    for (_, samples, text), own in zip(clips, rare, strict=True):
        others = rng.choice(sorted(set().union(*rare) - own), 50, replace=False)
        hinted = [*sorted(own), *others.tolist(), *rng.choice(ranked[10_000:], 50).tolist()]
        for row, given in zip(counts, ([], hinted), strict=True):
            said, heard = bare(text), list(filter(None, bare(ours(samples, hints=given).best.text.replace("-", " "))))
            for chunk in jiwer.process_words(" ".join(said), " ".join(heard)).alignments[0]:
                inserted = heard[chunk.hyp_start_idx : chunk.hyp_end_idx] if chunk.type == "insert" else []
                for word in inserted + said[chunk.ref_start_idx : chunk.ref_end_idx] * (chunk.type != "equal"):
                    row[int(word not in hinted)] += 1
    for label, (on_rare, on_others) in zip(("no hints", "hints"), counts, strict=True):
        print(f"{label}: {on_rare} errors on rare words, {on_others} on others")


def streams():
    """The first two minutes of each side of the calls, fed in chunks of 0.1 s."""
    clips, began, delays, lengths, texts = [], time.process_time(), [], [], []
    for key, samples, _ in recordings("calls"):
        clips.append((key, samples[: 120 * RATE], None))
        stream, data, said = Stream(recognizer, RATE), (clips[-1][1].clip(-1, 0.999) * 2**15).astype("<i2"), []
        for end in range(RATE // 10, len(data) + RATE // 10, RATE // 10):
            for final in stream.feed(data[end - RATE // 10 : end].tobytes()):
                if words := final.best.words:
                    said.append(final.best.text)
                    lengths.append(words[-1].end - words[0].start)
                    delays += [] if stream.partial else [end / RATE - words[-1].end]
        texts.append(" ".join(said + [final.best.text for final in stream.flush()]))
    cost = (time.process_time() - began) / sum(len(samples) / RATE for _, samples, _ in clips)
    whole = [(key, samples, ours(samples).best.text) for key, samples, _ in clips]
    print(f"{wer(whole, texts):.1f}% of words differ from the whole recording's; {cost:.3f} CPU seconds a second")
    print(f"longest final {max(lengths):.1f} s; audio heard after a pause's last word:", end=" ")
    print("median {:.2f} s, 90% within {:.2f} s".format(*np.percentile(delays, [50, 90])))


for part in args.parts:
    globals()[part]()
