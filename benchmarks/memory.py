"""Sixteen 4-hour uploads at once: how far the server's memory rises, and how long a short clip among them waits."""

import argparse
import io
import socket
import statistics
import time
from contextlib import ExitStack
from pathlib import Path

import av
import numpy as np
import soundfile

from common import decode, extra_memory, server, timed

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="en", help="a bundled model's name, or a folder")
parser.add_argument("--long", default="speech", choices=["speech", "silence"], help="what the long uploads hold")
parser.add_argument("--seconds", type=float, default=60, help="how long they run before their clients leave")
args = parser.parse_args()
HOURS = 3.9
speech = soundfile.read(Path(__file__).parents[1] / "examples/speech.wav", dtype="float32")[0]


def encoded(samples, container, codec, rate, layout="mono", **settings):
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        stream = output.add_stream(codec, rate, layout=layout, **settings)
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate, frame.pts = 16000, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def long_upload():
    if args.long == "silence":
        file = io.BytesIO()
        soundfile.write(file, np.zeros(round(HOURS * 3600 * 1000), np.int16), 1000, format="FLAC")
        return file.getvalue()
    piece = np.tile(speech, 20)
    return encoded(piece, "adts", "aac", 16000, bit_rate=12000) * int(HOURS * 3600 * 16000 / len(piece))


clip, body = np.resize(speech, 25 * 16000), long_upload()
clips = {
    "16 kHz WAV": encoded(clip, "wav", "pcm_s16le", 16000),
    "CD-quality WAV": encoded(clip, "wav", "pcm_s16le", 44100, "stereo"),
    "Opus": encoded(clip, "ogg", "libopus", 48000),
}
with server("--graphs", args.model, "--workers", "1") as (client, process), ExitStack() as connections:
    decode(client, "audio", clips["Opus"])
    alone = {name: timed(lambda data=data: decode(client, "audio", data))[0] for name, data in clips.items()}
    among = {name: [] for name in clips}
    with extra_memory(process.pid) as rise:
        for _ in range(16):
            connection = connections.enter_context(socket.create_connection(("127.0.0.1", client.base_url.port)))
            head = f"POST /v1/decode HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n\r\n"
            connection.sendall(head.encode() + body)
        deadline = time.monotonic() + args.seconds
        while time.monotonic() < deadline:
            for name, data in clips.items():
                among[name].append(timed(lambda data=data: decode(client, "audio", data))[0])
                time.sleep(1)
    connections.close()
    print(f"16 uploads of {len(body) / 1e6:.2f} MB: memory rose by {rise[0]:.0f} MB in {args.seconds:g} s")
    for name, seconds in among.items():
        print(
            f"25 s as {name} ({len(clips[name]) / 1e6:.1f} MB): {alone[name]:.2f} s alone; among them "
            f"{statistics.median(seconds):.2f} s, at worst {max(seconds):.2f} s"
        )
