"""A CTC model that takes audio, and audio that it hears without fail: each frame's level names its unit."""

import io
import wave

import numpy as np

from support.folders import LETTERS, toy_model
from wordlattice.acoustic.runtime.onnx_builder import OnnxGraph

RATE, SHIFT = 16000, 0.02
_STEP = 0.03  # between the levels of two units


def tone_model(folder, units=LETTERS):
    """A unit's logit falls with the square of its distance from the frame's level, down to a floor."""
    toy_model(folder, units)
    graph, levels = OnnxGraph(), np.arange(len(units), dtype="f4")
    middle = np.zeros((len(units), 1, 320), "f4")
    middle[..., 120:200] = 1 / 80 / _STEP
    distance = graph.op("Conv", graph.input("samples", 1, 1, "length"), middle, -levels, strides=[320])
    near = graph.op("Min", graph.op("Mul", distance, distance), np.array(1, "f4"))
    graph.save(graph.op("Transpose", graph.op("Mul", near, np.array(-9, "f4")), perm=[0, 2, 1]), folder / "net.onnx")
    with (folder / "model.toml").open("a") as settings:
        settings.write('[observation]\nsource = "net.onnx"\n')
    return folder


def spoken(text, units=LETTERS):
    """The frames of some words, each letter lasting four."""
    letters = "".join(word + "|" for word in text.upper().split())
    return [frame for letter in letters for frame in (units.index(letter),) * 2 + (0, 0)]


def pause(seconds):
    return [0] * round(seconds / SHIFT)


def pcm(frames, rate=RATE):
    at = np.arange(round(len(frames) * SHIFT * rate)) * round(1 / SHIFT) // rate
    return (np.array(frames)[at] * _STEP * 2**15).astype("<i2").tobytes()


def wav(frames, rate=RATE, channels=1):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((channels, 2, rate, 0, "NONE", ""))
        writer.writeframes(np.frombuffer(pcm(frames, rate), "<i2").repeat(channels).tobytes())
    return file.getvalue()


def chunks(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]
