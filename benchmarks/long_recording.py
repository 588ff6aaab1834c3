"""A set's utterances joined into one recording and sent over HTTP: error rate, drift, time and the server's memory."""

import io
import itertools

import jiwer
import numpy as np
import soundfile

from common import arguments, decode, peak_megabytes, server, timed, transcripts

parser = arguments(__doc__)
parser.add_argument("--set", default="dev-clean", choices=["dev-clean", "dev-other"])
parser.add_argument("--minutes", type=float, nargs="+", default=[1, 6, 60])
args = parser.parse_args()
truth = transcripts(args.data, args.set)
clips = {key: soundfile.read(args.data / "speech" / args.set / f"{key}.flac", dtype="int16")[0] for key in truth}


def wav(samples):
    file = io.BytesIO()
    soundfile.write(file, samples, 16000, format="WAV")
    return file.getvalue()


with server() as (client, _):
    alone = {key: decode(client, "audio", wav(clip))["words"] for key, clip in clips.items()}

with server() as (client, process):
    for minutes in args.minutes:
        keys, samples, pieces = [], 0, []
        for key in itertools.cycle(clips):
            if samples >= minutes * 60 * 16000:
                break
            pieces += [(word["word"], word["start"] + samples / 16000) for word in alone[key]]
            keys, samples = [*keys, key], samples + len(clips[key])
        body = wav(np.concatenate([clips[key] for key in keys]))
        seconds, reply = timed(lambda body=body: decode(client, "audio", body, include="nbest,lattice,index"))
        said, apart = " ".join(truth[key] for key in keys), " ".join(word for word, _ in pieces)
        shifts = [
            reply["words"][chunk.hyp_start_idx + n]["start"] - pieces[chunk.ref_start_idx + n][1]
            for chunk in jiwer.process_words(apart, reply["text"]).alignments[0]
            if chunk.type == "equal"
            for n in range(chunk.ref_end_idx - chunk.ref_start_idx)
        ]
        print(
            f"{reply['duration'] / 60:.1f} min: {seconds:.1f} s ({reply['duration'] / seconds:.1f}x real time), "
            f"peak {peak_megabytes(process):.0f} MB, WER {100 * jiwer.wer(said, reply['text']):.2f} against "
            f"{100 * jiwer.wer(said, apart):.2f} by utterance, median shift of the last 100 words "
            f"{1000 * np.median(shifts[-100:]):+.0f} ms, warnings {[warning['code'] for warning in reply['warnings']]}"
        )
