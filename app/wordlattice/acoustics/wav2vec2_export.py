"""Writes a wav2vec2 CTC checkpoint as the three ONNX networks that `Wav2Vec2` runs."""

from pathlib import Path

import numpy as np

from wordlattice.acoustics.checkpoint import Checkpoint
from wordlattice.acoustics.onnx_graph import OnnxGraph
from wordlattice.acoustics.wav2vec2 import ENCODER, FEATURES, FIRST_LAYER, PIECE_FRAMES, POSITIONS
from wordlattice.core.errors import ModelError

_ACTIVATIONS: dict[str, tuple[str, dict[str, str]]] = {
    "gelu": ("Gelu", {}),
    "gelu_new": ("Gelu", {"approximate": "tanh"}),
    "relu": ("Relu", {}),
}


class _Network(OnnxGraph):
    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.checkpoint, self.config = checkpoint, checkpoint.config
        self.weights = {name.removeprefix("wav2vec2."): array for name, array in checkpoint.weights().items()}

    def weight(self, *names: str) -> np.ndarray:
        for name in names:
            if name in self.weights:
                return self.weights.pop(name).astype(np.float32, copy=False)
        raise ModelError(f"{self.checkpoint.weight_files[0]}: it has no {names[0]}; is it a model fine-tuned for CTC?")

    def activation(self, x: str, setting: str) -> str:
        name = self.config.get(setting, "gelu")
        if name not in _ACTIVATIONS:
            raise ModelError(f"{self.checkpoint.folder / 'config.json'}: activation {name!r} can't be run")
        kind, attributes = _ACTIVATIONS[name]
        return self.op(kind, x, **attributes)

    def linear(self, x: str, name: str) -> str:
        return self.op("Add", self.op("MatMul", x, self.weight(f"{name}.weight").T), self.weight(f"{name}.bias"))

    def layer_norm(self, x: str, name: str, epsilon: float | None = None) -> str:
        scale, bias = self.weight(f"{name}.weight"), self.weight(f"{name}.bias")
        return self.op("LayerNormalization", x, scale, bias, epsilon=epsilon or self.config.get("layer_norm_eps", 1e-5))

    def swap(self, x: str) -> str:
        return self.op("Transpose", x, perm=[0, 2, 1])

    def features(self, first_layer: Path) -> str:
        """A piece's frames from its samples. Group norm spans the whole input, so its scale and shift are inputs."""
        kernels, strides, size = self.config["conv_kernel"], self.config["conv_stride"], PIECE_FRAMES
        for kernel, stride in zip(kernels[::-1], strides[::-1], strict=True):
            size = (size - 1) * stride + kernel
        x = self.op("Unsqueeze", self.input("samples", 1, size), np.array([1]))
        by_layer = self.config.get("feat_extract_norm") == "layer"
        for number, stride in enumerate(strides):
            name, by_group = f"feature_extractor.conv_layers.{number}", number == 0 and not by_layer
            filters = self.weight(f"{name}.conv.weight")
            bias = [self.weight(f"{name}.conv.bias")] if self.config.get("conv_bias") and not by_group else []
            x = self.op("Conv", x, filters, *bias, strides=[stride])
            if by_layer:
                x = self.swap(self.layer_norm(self.swap(x), f"{name}.layer_norm", 1e-5))
            elif by_group:
                gain, shift = self.weight(f"{name}.layer_norm.weight"), self.weight(f"{name}.layer_norm.bias")
                np.savez(first_layer, filters=filters[:, 0], stride=stride, gain=gain, bias=shift)
                scaled = self.op("Mul", x, self.input("scale", 1, len(filters), 1))
                x = self.op("Add", scaled, self.input("shift", 1, len(filters), 1))
            x = self.activation(x, "feat_extract_activation")
        x = self.layer_norm(self.swap(x), "feature_projection.layer_norm")
        return self.linear(x, "feature_projection.projection")

    def positions(self) -> str:
        """What a piece's frames get added, from them and their neighbours."""
        name = "encoder.pos_conv_embed.conv"
        size = self.weight(f"{name}.weight_g", f"{name}.parametrizations.weight.original0")
        direction = self.weight(f"{name}.weight_v", f"{name}.parametrizations.weight.original1")
        filters = size * direction / np.sqrt(np.square(direction).sum((0, 1), keepdims=True))
        channels, per_group, width = filters.shape
        x = self.swap(self.input("features", 1, PIECE_FRAMES + width - 1, channels))
        x = self.op("Conv", x, filters, self.weight(f"{name}.bias"), group=channels // per_group)
        return self.swap(self.activation(x, "feat_extract_activation"))

    def attention(self, x: str, name: str) -> str:
        heads = self.config["num_attention_heads"]
        size = self.config["hidden_size"] // heads
        for part in ("weight", "bias"):
            self.weights[f"{name}.q_proj.{part}"] = self.weight(f"{name}.q_proj.{part}") * np.float32(size**-0.5)
        query, key, value = (
            self.op(
                "Transpose",
                self.op("Reshape", self.linear(x, f"{name}.{part}_proj"), np.array([1, -1, heads, size])),
                perm=order,
            )
            for part, order in (("q", [0, 2, 1, 3]), ("k", [0, 2, 3, 1]), ("v", [0, 2, 1, 3]))
        )
        logits = self.op("Add", self.op("MatMul", query, key), "mask")
        mixed = self.op("MatMul", self.op("Softmax", logits, axis=-1), value)
        joined = self.op("Reshape", self.op("Transpose", mixed, perm=[0, 2, 1, 3]), np.array([1, -1, heads * size]))
        return self.linear(joined, f"{name}.out_proj")

    def feed_forward(self, x: str, name: str) -> str:
        hidden = self.activation(self.linear(x, f"{name}.intermediate_dense"), "hidden_act")
        return self.linear(hidden, f"{name}.output_dense")

    def encoder(self) -> str:
        norm_first = self.config.get("do_stable_layer_norm", False)
        x = self.input("hidden", 1, "frames", self.config["hidden_size"])
        self.input("mask", 1, 1, 1, "frames")
        if not norm_first:
            x = self.layer_norm(x, "encoder.layer_norm")
        for number in range(self.config["num_hidden_layers"]):
            layer = f"encoder.layers.{number}"
            for block, name, norm in (
                (self.attention, f"{layer}.attention", f"{layer}.layer_norm"),
                (self.feed_forward, f"{layer}.feed_forward", f"{layer}.final_layer_norm"),
            ):
                x = self.op("Add", x, block(self.layer_norm(x, norm) if norm_first else x, name))
                x = x if norm_first else self.layer_norm(x, norm)
        return self.linear(self.layer_norm(x, "encoder.layer_norm") if norm_first else x, "lm_head")


def export(checkpoint: Checkpoint, folder: Path) -> None:
    network = _Network(checkpoint)
    try:
        network.save(network.features(folder / FIRST_LAYER), folder / FEATURES)
        network.save(network.positions(), folder / POSITIONS)
        network.save(network.encoder(), folder / ENCODER)
    except KeyError as error:
        raise ModelError(f"{checkpoint.folder / 'config.json'}: it lacks {error}") from None
