"""Tiny wav2vec2 checkpoints with random weights, and the architecture written out in numpy."""

import json
import math

import numpy as np
from safetensors.numpy import save_file

VOCABULARY = {"|": 0, "a": 1, "ü": 2, "[UNK]": 3, "[PAD]": 4}
WIDTH, HEADS, KERNELS, STRIDES = 8, 2, (10, 8, 8), (5, 8, 8)


def write_checkpoint(folder, layer_norm_kind):
    rng, weights = np.random.default_rng(0), {}

    def add(name, *shape, bias=True):
        weights[f"{name}.weight"] = rng.normal(len(shape) == 1, 1 / math.sqrt(math.prod(shape[1:]) + 4), shape)
        if bias:
            weights[f"{name}.bias"] = rng.normal(0, 0.1, shape[0])

    for number, kernel in enumerate(KERNELS):
        add(f"feature_extractor.conv_layers.{number}.conv", 6, 6 if number else 1, kernel, bias=layer_norm_kind)
        if layer_norm_kind or number == 0:
            add(f"feature_extractor.conv_layers.{number}.layer_norm", 6)
    add("feature_projection.layer_norm", 6)
    add("feature_projection.projection", WIDTH, 6)
    add("encoder.layer_norm", WIDTH)
    names = ("parametrizations.weight.original0", "parametrizations.weight.original1")
    for name, shape in zip(
        (*(names if layer_norm_kind else ("weight_g", "weight_v")), "bias"),
        ((1, 1, 4), (WIDTH, 4, 4), WIDTH),
        strict=True,
    ):
        weights[f"encoder.pos_conv_embed.conv.{name}"] = rng.normal(0, 1, shape)
    for layer in ("encoder.layers.0", "encoder.layers.1"):
        for part in ("q", "k", "v", "out"):
            add(f"{layer}.attention.{part}_proj", WIDTH, WIDTH)
        add(f"{layer}.layer_norm", WIDTH)
        add(f"{layer}.final_layer_norm", WIDTH)
        add(f"{layer}.feed_forward.intermediate_dense", 12, WIDTH)
        add(f"{layer}.feed_forward.output_dense", WIDTH, 12)
    add("lm_head", 7, WIDTH)
    config = {
        "model_type": "wav2vec2",
        "conv_dim": [6] * 3,
        "conv_kernel": KERNELS,
        "conv_stride": STRIDES,
        "conv_bias": layer_norm_kind,
        "feat_extract_norm": "layer" if layer_norm_kind else "group",
        "do_stable_layer_norm": layer_norm_kind,
        "hidden_size": WIDTH,
        "intermediate_size": 12,
        "num_attention_heads": HEADS,
        "num_hidden_layers": 2,
        "num_conv_pos_embeddings": 4,
        "num_conv_pos_embedding_groups": 2,
        "vocab_size": 7,
        "pad_token_id": 4,
    }
    folder.mkdir(parents=True)
    stored = {("" if "lm_head" in name else "wav2vec2.") + name: value.astype("f4") for name, value in weights.items()}
    save_file(stored, folder / "model.safetensors", {"format": "pt"})
    for name, value in (("config", config), ("vocab", VOCABULARY), ("added_tokens", {"<s>": 5, "</s>": 6})):
        (folder / f"{name}.json").write_text(json.dumps(value))
    return weights


def reference_log_probs(weights, samples, layer_norm_kind):
    def gelu(x):
        return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2

    def norm(x, name, axis=1):
        centred = x - x.mean(axis, keepdims=True)
        return (
            centred / np.sqrt(x.var(axis, keepdims=True) + 1e-5) * weights[f"{name}.weight"] + weights[f"{name}.bias"]
        )

    def linear(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def convolve(x, kernel, stride=1):
        return np.einsum(
            "tik,oik->to", np.lib.stride_tricks.sliding_window_view(x, kernel.shape[2], 0)[::stride], kernel
        )

    def attend(x, name):
        q, k, v = (linear(x, f"{name}.{part}_proj").reshape(len(x), HEADS, -1) for part in "qkv")
        attention = np.exp(np.einsum("thd,shd->hts", q, k) / math.sqrt(WIDTH / HEADS))
        mixed = np.einsum("hts,shd->thd", attention / attention.sum(2, keepdims=True), v)
        return linear(mixed.reshape(len(x), -1), f"{name}.out_proj")

    def feed(x, name):
        return linear(gelu(linear(x, f"{name}.intermediate_dense")), f"{name}.output_dense")

    x = ((samples - samples.mean()) / np.sqrt(samples.var() + 1e-7))[:, None]
    for number, stride in enumerate(STRIDES):
        name = f"feature_extractor.conv_layers.{number}"
        x = convolve(x, weights[f"{name}.conv.weight"], stride) + weights.get(f"{name}.conv.bias", 0)
        x = gelu(norm(x, f"{name}.layer_norm", int(layer_norm_kind)) if layer_norm_kind or number == 0 else x)
    x = linear(norm(x, "feature_projection.layer_norm"), "feature_projection.projection")
    size, direction, bias = (value for name, value in weights.items() if "pos_conv" in name)
    kernel, padded = size * direction / np.linalg.norm(direction, axis=(0, 1)), np.pad(x, ((2, 2), (0, 0)))
    x = x + gelu(np.hstack([convolve(padded[:, g : g + 4], kernel[g : g + 4]) for g in (0, 4)])[:-1] + bias)
    x = x if layer_norm_kind else norm(x, "encoder.layer_norm")
    for layer in ("encoder.layers.0", "encoder.layers.1"):
        if layer_norm_kind:
            x = x + attend(norm(x, f"{layer}.layer_norm"), f"{layer}.attention")
            x = x + feed(norm(x, f"{layer}.final_layer_norm"), f"{layer}.feed_forward")
        else:
            x = norm(x + attend(x, f"{layer}.attention"), f"{layer}.layer_norm")
            x = norm(x + feed(x, f"{layer}.feed_forward"), f"{layer}.final_layer_norm")
    logits = linear(norm(x, "encoder.layer_norm") if layer_norm_kind else x, "lm_head")
    return logits - np.logaddexp.reduce(logits, 1, keepdims=True)
