"""Alignment from scores with `en`: by utterance, and joined into an hour with sentences removed from either side."""

import itertools
import json
import tempfile
import tracemalloc

import numpy as np

from common import SETS, arguments, best_of, npy, peer, scores, server, transcripts
from wordlattice import Aligner
from wordlattice.service.warmup import warm_up

parser = arguments(__doc__)
parser.add_argument("--sets", nargs="+", default=list(SETS), choices=list(SETS))
parser.add_argument("--minutes", type=float, nargs="+", default=[60])
parser.add_argument("--removed", type=int, default=1, help="sentences taken from the audio, and others from the text")
parser.add_argument("--peer", metavar="PYTHON", help="a Python with ctc-segmentation")
parser.add_argument("--http", action="store_true", help="also time a server")
args = parser.parse_args()
aligner = Aligner.load("en")
warm_up(aligner.recognizer)
SHIFT = aligner.recognizer.model.frame_shift


def ours(matrices, texts):
    seconds, words = best_of(lambda: {key: aligner.align_scores(matrices[key], texts[key]).words for key in matrices})
    print(f"  library: {1000 * seconds / len(matrices):.2f} ms each")
    if args.http:
        with server() as (client, _):
            files = [{"scores": npy(matrices[key]), "transcript": texts[key].encode()} for key in matrices]
            http, _ = best_of(lambda: [client.post("/v1/align", files=each).raise_for_status() for each in files])
        print(f"  HTTP, with the path: {1000 * http / len(matrices):.2f} ms each")
    return seconds, words


def theirs(matrices, texts, seconds):
    with tempfile.NamedTemporaryFile(suffix=".npz") as archive, tempfile.NamedTemporaryFile("w") as table:
        np.savez(archive.name, **matrices)
        print(json.dumps(texts), file=table, flush=True)
        files = (args.data / "scores/units.txt", archive.name, table.name)
        reply = peer(args.peer, "ctc_segmentation_align.py", *files, 3)
    each, ratio = 1000 * reply["seconds"] / len(matrices), reply["seconds"] / seconds
    print(f"  ctc-segmentation: {each:.2f} ms each, {reply['megabytes']:.0f} MB; ratio {ratio:.1f}")
    return reply["starts"]


def joined(matrices, texts, alone, minutes):
    """Scores; a transcript of one line with no punctuation; and for each of its words, its utterance's own alignment.

    That is the start, end and start frame's time, moved to the utterance's place; NaN if its audio was removed.
    """
    cycle, keys, frames = itertools.cycle(matrices), [], 0
    while frames * SHIFT < 60 * minutes:
        keys.append(next(cycle))
        frames += len(matrices[keys[-1]])
    unsaid, unwritten = np.random.default_rng(0).choice(len(keys), (2, args.removed), replace=False)
    expected, offset = [], 0.0
    for at, key in enumerate(keys):
        if at not in unwritten:
            moved = np.nan if at in unsaid else offset
            expected += [np.add((word.start, word.end, word.start_frame * SHIFT), moved) for word in alone[key]]
        offset += SHIFT * len(matrices[key]) * (at not in unsaid)
    matrix = np.concatenate([matrices[key] for at, key in enumerate(keys) if at not in unsaid])
    return matrix, " ".join(texts[key] for at, key in enumerate(keys) if at not in unwritten), np.array(expected)


for name in args.sets:
    matrices, texts = scores(args.data, name), transcripts(args.data, name)
    print(f"{name}, {len(matrices)} utterances of {SHIFT * np.mean(list(map(len, matrices.values()))):.1f} s")
    seconds, alone = ours(matrices, texts)
    statuses = [word.status for words in alone.values() for word in words]
    print(f"  {statuses.count('not_in_audio')} of {len(statuses)} words are wrongly marked not_in_audio")
    if args.peer:
        theirs(matrices, texts, seconds)
    for minutes in args.minutes:
        matrix, text, expected = joined(matrices, texts, alone, minutes)
        print(f"{name}, {minutes:g} minutes, with {args.removed} sentences removed from each side")
        seconds, long = ours({"all": matrix}, {"all": text})
        tracemalloc.start()
        skipped = aligner.align_scores(matrix, text).skipped
        megabytes, said = tracemalloc.get_traced_memory()[1] / 2**20, np.isfinite(expected[:, 0])
        tracemalloc.stop()
        found = np.array([word.status == "aligned" for word in long["all"]])
        near = found & (abs([(word.start, word.end) for word in long["all"]] - expected[:, :2]).max(1) < 0.1001)
        print(
            f"  {near.sum()} of {said.sum()} words ({100 * near[said].mean():.2f}%) start and end within 100 ms; "
            f"{(~found[~said]).sum()} of {(~said).sum()} removed words are marked; "
            f"{len(skipped)} stretches are skipped; {megabytes:.0f} MB allocated at most"
        )
        if args.peer:
            near = abs(theirs({"all": matrix}, {"all": text}, seconds)["all"] - expected[:, 2]) < 0.1001
            print(f"  ctc-segmentation: {100 * near[said].mean():.2f}% start within 100 ms")
