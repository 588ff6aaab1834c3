"""Error rate and speed of a stream beside those of whole recordings, through a server.

The client sends 0.2 s and waits for its reply, as Vosk's do. Fails if the stream's error rate is more than one point
above that of the recordings, or if it is slower than real time.
"""

import json
import sys

import numpy as np
import soundfile
from websockets.sync.client import connect

from common import arguments, decode, peak_megabytes, server, timed, transcripts, wer

CHUNK_SECONDS = 0.2

parser = arguments(__doc__)
parser.add_argument("--every", type=int, default=1, help="take only every nth recording")
parser.add_argument("--joined", action="store_true", help="join all the recordings into one, on both sides")
parser.add_argument("--graphs", help="a model folder, in place of `en`")
args = parser.parse_args()
truth = dict(list(transcripts(args.data, "dev-clean").items())[:: args.every])
files = {key: args.data / "speech" / "dev-clean" / f"{key}.flac" for key in truth}
sounds, rate = {key: soundfile.read(file, dtype="int16")[0] for key, file in files.items()}, 16000
if args.joined:
    truth, sounds = {"all": " ".join(truth.values())}, {"all": np.concatenate(list(sounds.values()))}
audio, waits = sum(map(len, sounds.values())) / rate, {"partial": [], "text": []}


def whole(client, samples):
    return decode(client, "audio", samples.tobytes(), sample_rate=rate)["text"]


def stream(client, samples):
    texts, size = [], round(CHUNK_SECONDS * rate)
    with connect(f"ws://127.0.0.1:{client.base_url.port}/v1/stream", proxy=None) as socket:
        socket.send(json.dumps({"config": {"sample_rate": rate}}))
        for message in [*(samples[at : at + size].tobytes() for at in range(0, len(samples), size)), '{"eof" : 1}']:
            socket.send(message)
            seconds, reply = timed(lambda: json.loads(socket.recv()))
            waits["text" if "text" in reply else "partial"].append(seconds)
            texts.append(reply.get("text", ""))
    return " ".join(filter(None, texts))


with server(*(["--graphs", args.graphs] if args.graphs else [])) as (client, process):
    batch_seconds, batch = timed(lambda: {key: whole(client, samples) for key, samples in sounds.items()})
    batch_wer, before = wer(truth, batch), peak_megabytes(process)
    print(
        f"{audio:.0f} s of speech. Recordings: WER {batch_wer:.2f}%, {audio / batch_seconds:.1f}x real time", flush=True
    )
    seconds, texts = timed(lambda: {key: stream(client, samples) for key, samples in sounds.items()})
    stream_wer = wer(truth, texts)
    print(f"Streams: WER {stream_wer:.2f}%, {audio / seconds:.1f}x real time")
    for kind, name in (("partial", "partial"), ("text", "final")):
        median, worst = 1000 * np.percentile(waits[kind], [50, 99])
        print(
            f"  {len(waits[kind])} {name} results: a wait of {median:.0f} ms, and {worst:.0f} ms at the 99th percentile"
        )
    print(f"  peak memory {before:.0f} MB before them, and {peak_megabytes(process):.0f} MB after")
sys.exit(stream_wer > batch_wer + 1 or seconds >= audio)
