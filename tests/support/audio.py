"""Audio files in many encodings."""

import io
import struct
from fractions import Fraction

import av
import numpy as np
import soundfile

from wordlattice.audio.read import read_audio


def sweep(rate, seconds=2):
    time = np.arange(round(rate * seconds)) / rate
    return 0.5 * np.sin(2 * np.pi * (200 + 150 * time) * time)


def saved(samples=None, rate=16000, container="WAV", encoding="PCM_16"):
    file = io.BytesIO()
    soundfile.write(file, sweep(rate) if samples is None else samples, rate, encoding, format=container)
    return file.getvalue()


def encoded(container, codec):
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        stream = output.add_stream(codec, 48000, layout="mono")
        frame = av.AudioFrame.from_ndarray(sweep(48000)[None].astype(np.float32), "flt", "mono")
        frame.sample_rate, frame.pts = 48000, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def read(data, max_seconds=60, **options):
    return read_audio(io.BytesIO(data), 16000, max_seconds=max_seconds, **options)


PLAIN = saved()


def piped(size):
    return PLAIN[:4] + struct.pack("<I", size) + PLAIN[8:40] + struct.pack("<I", size) + PLAIN[44:]


FORMS = {
    **{
        encoding: saved(encoding=encoding)
        for encoding in ("PCM_U8", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")
    },
    **{container: saved(container=container) for container in ("WAVEX", "RF64", "W64", "FLAC", "AIFF", "NIST")},
    **{f"{rate} Hz": saved(rate=rate) for rate in (8000, 22050, 44100)},
    **{f"{count} channels": saved(np.tile(sweep(48000)[:, None], count), 48000) for count in (2, 3, 9)},
    **{f"piped {size:x}": piped(size) for size in (0, 0x7FFFF000, 0xFFFFFFFF)},
    "LIST chunk": b"RIFF" + struct.pack("<I", len(PLAIN) + 4) + PLAIN[8:36] + b"LIST\4\0\0\0INFO" + PLAIN[36:],
    "mp3": saved(container="MP3", encoding="MPEG_LAYER_III"),
    "vorbis": saved(container="OGG", encoding="VORBIS"),
    "webm": encoded("webm", "libopus"),
    "m4a": encoded("mp4", "aac"),
}


def muxed(container, codec, tracks, *, rate=48000, video=None, default=None):
    """A file of audio tracks, each a list of (start, samples), and if `video` names a codec, of a picture from 0 on."""
    file, packets = io.BytesIO(), []
    with av.open(file, "w", container) as output:
        picture = video and output.add_stream(video, 25, width=64, height=48, pix_fmt="yuv420p")
        streams = [output.add_stream(codec, rate, layout="mono", bit_rate=96000) for _ in tracks]
        for number, stream in enumerate(streams if default is not None else ()):
            stream.disposition = int(number == default)
        end = max((start + len(samples) / rate for pieces in tracks for start, samples in pieces), default=1)
        if picture:
            for number in range(round(25 * end)):
                frame = av.VideoFrame.from_ndarray(np.zeros((72, 64), np.uint8), "yuv420p")
                frame.pts = number
                packets += picture.encode(frame)
            packets += picture.encode(None)
        for stream, pieces in zip(streams, tracks, strict=True):
            for start, samples in pieces:
                frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
                frame.sample_rate, frame.pts, frame.time_base = rate, round(start * rate), Fraction(1, rate)
                packets += stream.encode(frame)
            packets += stream.encode(None)
        output.mux(sorted(packets, key=lambda packet: (packet.dts or 0) * packet.time_base))
    return file.getvalue()
