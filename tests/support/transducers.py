"""Tiny transducers: one with seeded random weights, and one that writes the pieces which its audio names."""

import json
import math
from dataclasses import replace

import numpy as np
from safetensors.numpy import save_file

from support.fastconformer import ENCODERS, encoder_weights
from support.folders import write_model
from wordlattice import Recognizer
from wordlattice.acoustic.transducer.networks import TransducerWeights

RATE, HOP = 16000, 1280
PIECES = ["▁", "▁The", "▁the", "▁cat", "▁sat", "▁wi", "▁fi", "▁zo", "e", "▁да", "▁da", ",", "."]


def decoder_weights(units, durations, width, rng):
    """The tensors of a predictor with two layers, and of a joint."""
    shapes = {"decoder.embedding.weight": (units, width)}
    layers = {f"decoder.lstm.{{}}_{side}_l{layer}": 4 * width for side in ("ih", "hh") for layer in (0, 1)}
    for name, outputs in (layers | {"decoder.decoder_projector.{}": width, "joint.head.{}": units + durations}).items():
        shapes |= {name.format("weight"): (outputs, width), name.format("bias"): (outputs,)}
    return {name: rng.normal(0, 2 / math.sqrt(width), shape).astype(np.float32) for name, shape in shapes.items()}


def transducer_folder(folder, pieces=PIECES, durations=(0, 1, 2), width=16, **settings):
    """Write a model folder with a random checkpoint: TDT, or RNN-T if there are no durations."""
    rng, encoder, names = np.random.default_rng(0), ENCODERS["biased"] | {"num_hidden_layers": 1}, [*pieces, "<blank>"]
    weights = encoder_weights(encoder, rng) | decoder_weights(len(names), len(durations), width, rng)
    weights["encoder_projector.weight"] = rng.normal(0, 0.3, (width, encoder["hidden_size"])).astype(np.float32)
    weights["encoder_projector.bias"] = np.zeros(width, np.float32)
    (checkpoint := folder / "checkpoint").mkdir(parents=True)
    save_file(weights, checkpoint / "model.safetensors", {"format": "pt"})
    config = {"model_type": "parakeet_tdt" if durations else "parakeet_rnnt", "encoder_config": encoder}
    config |= {"vocab_size": len(names), "blank_token_id": len(pieces), "durations": list(durations)}
    tokenizer = {"model": {"vocab": {name: column for column, name in enumerate(names)}}}
    for name, value in {"config": config, "tokenizer": tokenizer, "preprocessor_config": {"feature_size": 80}}.items():
        (checkpoint / f"{name}.json").write_text(json.dumps(value))
    return write_model(folder, {}, observation={"source": "checkpoint"}, **settings)


def said(text):
    """Audio with a frame for each piece or `_`, the blank. `a/b` is mostly a, and `a=b` is both; `~` is silence."""
    time, frames = np.arange(HOP) / HOP, []
    for number, frame in enumerate(text.split()):
        names = [] if frame == "~" else frame.replace("=", "/").split("/")
        levels = [1, *[1 if "=" in frame else 0.85] * len(names)]
        tones = [level * np.sin(2 * np.pi * _bin(name) * time) for name, level in zip(names, levels, strict=False)]
        frames.append(sum(tones, 0 * time) * (0.1, 0.25, 0.17)[number % 3])  # it swells and fades, as speech does
    return np.concatenate(frames).astype(np.float32)


def _bin(name):
    return 20 + 12 * (len(PIECES) if name == "_" else PIECES.index(name))


def listening(recognizer, deaf=lambda samples: False):
    """A loaded `transducer_folder` with networks that write what `said` made, unless the encoder's input is `deaf`."""
    units = len(PIECES) + 1

    def encode(samples):
        tones = np.abs(np.fft.rfft(samples.reshape(-1, HOP)))[:, [_bin(name) for name in (*PIECES, "_")]]
        tones[:, -1] += 1e-3
        if deaf(samples):
            tones[:, :-1] = 0
        return np.pad(20 * tones / tones.max(1, keepdims=True), ((0, 0), (0, 16 - units)))

    tensors = {name: 0 * value for name, value in decoder_weights(units, 3, 16, np.random.default_rng(0)).items()}
    tensors["joint.head.weight"][:units, :units] = np.eye(units)
    tensors["joint.head.bias"][units + 1] = 30  # every step takes one frame
    observation = replace(recognizer.model.observation, encoder=encode)
    weights = TransducerWeights.of(tensors.__getitem__, 2)
    decoder = replace(recognizer.model.decoder, observation=observation, weights=weights)
    return Recognizer(replace(recognizer.model, observation=observation, decoder=decoder))
