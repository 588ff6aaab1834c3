"""Tiny FastConformer checkpoints with seeded random weights.

`python tests/support/fastconformer.py`, with PyTorch and `transformers` installed, writes their golden outputs again.
"""

import json
import math
import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

GOLDEN = Path(__file__).parents[1] / "acoustic" / "golden" / "fastconformer.npz"
PIECES = ["<unk>", "▁a", "▁the", "▁c", "at", "s", "▁", "t"]
ENCODERS = {
    "biased": {"hidden_size": 24, "num_attention_heads": 2, "intermediate_size": 70, "subsampling_conv_channels": 5},
    "unbiased": {
        "hidden_size": 144,
        "num_attention_heads": 2,
        "intermediate_size": 256,
        "subsampling_conv_channels": 72,
        "subsampling_factor": 4,
        "num_mel_bins": 128,
        "conv_kernel_size": 5,
        "attention_bias": False,
        "convolution_bias": False,
        "scale_input": False,
    },
}
LENGTHS = (1600, 17_001, 88_000)


def sound(length):
    """Seeded noise and a rising tone, both swelling and fading."""
    time = np.arange(length) / 16000
    mixed = np.random.default_rng(length).normal(0, 0.02, length) + 0.1 * np.sin(900 * time * (1 + time))
    return (mixed * (1.1 + np.sin(17 * time))).astype(np.float32)


def encoder_weights(config, rng):
    """The tensors of an encoder with this `encoder_config`."""
    size, wide, channels = config["hidden_size"], config["intermediate_size"], config["subsampling_conv_channels"]
    factor, weights = config.get("subsampling_factor", 8), {}
    attention_bias, convolution_bias = config.get("attention_bias", True), config.get("convolution_bias", True)

    def add(name, *shape, bias=True):
        weights[f"{name}.weight"] = rng.normal(len(shape) == 1, 1 / math.sqrt(math.prod(shape[1:]) + 4), shape)
        if bias:
            weights[f"{name}.bias"] = rng.normal(0, 0.1, shape[0])

    add("subsampling.layers.0", channels, 1, 3, 3)
    for level in range(1, factor.bit_length() - 1):
        add(f"subsampling.layers.{3 * level - 1}", channels, 1, 3, 3)
        add(f"subsampling.layers.{3 * level}", channels, channels, 1, 1)
    add("subsampling.linear", size, channels * config.get("num_mel_bins", 80) // factor)
    for layer in (f"layers.{number}" for number in range(config["num_hidden_layers"])):
        for name in ("norm_feed_forward1", "norm_self_att", "norm_conv", "norm_feed_forward2", "norm_out", "conv.norm"):
            add(f"{layer}.{name}", size)
        for number in (1, 2):
            add(f"{layer}.feed_forward{number}.linear1", wide, size, bias=attention_bias)
            add(f"{layer}.feed_forward{number}.linear2", size, wide, bias=attention_bias)
        for part in ("q", "k", "v", "o", "relative_k"):
            add(f"{layer}.self_attn.{part}_proj", size, size, bias=attention_bias and len(part) == 1)
        for part in "uv":
            weights[f"{layer}.self_attn.bias_{part}"] = rng.normal(0, 1, size).reshape(
                config["num_attention_heads"], -1
            )
        add(f"{layer}.conv.pointwise_conv1", 2 * size, size, 1, bias=convolution_bias)
        add(f"{layer}.conv.depthwise_conv", size, 1, config.get("conv_kernel_size", 9), bias=convolution_bias)
        add(f"{layer}.conv.pointwise_conv2", size, size, 1, bias=convolution_bias)
        weights[f"{layer}.conv.norm.running_mean"] = rng.normal(0, 0.1, size)
        weights[f"{layer}.conv.norm.running_var"] = rng.uniform(0.2, 1, size)
    return {f"encoder.{name}": value.astype(np.float32) for name, value in weights.items()}


def write_ctc_checkpoint(folder, kind="biased"):
    """Write a `parakeet_ctc` checkpoint with one of the `ENCODERS`, and return its folder."""
    rng, encoder = np.random.default_rng(0), ENCODERS[kind] | {"num_hidden_layers": 2}
    weights, size, blank = encoder_weights(encoder, rng), encoder["hidden_size"], len(PIECES)
    weights["ctc_head.weight"] = rng.normal(0, 2 / math.sqrt(size), (blank + 1, size, 1)).astype(np.float32)
    weights["ctc_head.bias"] = rng.normal(0, 0.1, blank + 1).astype(np.float32)
    folder.mkdir(parents=True)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    files = {
        "config": {
            "model_type": "parakeet_ctc",
            "encoder_config": encoder,
            "vocab_size": blank + 1,
            "pad_token_id": blank,
        },
        "preprocessor_config": {"feature_size": encoder.get("num_mel_bins", 80)},
        "tokenizer": {
            "model": {"vocab": {piece: column for column, piece in enumerate(PIECES)}},
            "added_tokens": [{"id": blank, "content": "<pad>"}],
        },
    }
    for name, value in files.items():
        (folder / f"{name}.json").write_text(json.dumps(value))
    return folder


def _write_golden():
    from transformers import ParakeetFeatureExtractor, ParakeetForCTC

    outputs = {}
    for kind in ENCODERS:
        with tempfile.TemporaryDirectory() as temporary:
            folder = write_ctc_checkpoint(Path(temporary, kind), kind)
            model, extract = ParakeetForCTC.from_pretrained(folder), ParakeetFeatureExtractor.from_pretrained(folder)
            for length in LENGTHS:
                inputs = extract(sound(length), sampling_rate=16000, return_tensors="pt")
                frames = model._get_subsampling_output_length(inputs.attention_mask.sum()).item()
                outputs[f"{kind}-{length}"] = model(**inputs).logits[0, :frames].log_softmax(1).detach().numpy()
    GOLDEN.parent.mkdir(exist_ok=True)
    np.savez_compressed(GOLDEN, **outputs)


if __name__ == "__main__":
    _write_golden()
