"""Writes a wav2vec2 CTC checkpoint as the three ONNX networks that `Wav2Vec2` runs."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from wordlattice.acoustic.checkpoint import Checkpoint
from wordlattice.acoustic.runtime.onnx_builder import OnnxGraph
from wordlattice.acoustic.runtime.quantize import ActivationStats, quantized_matmul
from wordlattice.acoustic.wav2vec2.model import ENCODER, FEATURES, FIRST_LAYER, PIECE_FRAMES, POSITIONS, Wav2Vec2
from wordlattice.core.arrays import Floats
from wordlattice.core.errors import ModelError

_ACTIVATIONS: dict[str, tuple[str, dict[str, str]]] = {
    "gelu": ("Gelu", {}),
    "gelu_new": ("Gelu", {"approximate": "tanh"}),
    "relu": ("Relu", {}),
}


class _Network(OnnxGraph):
    """Until the survey was `taken`, it writes exact networks for taking it."""

    def __init__(self, checkpoint: Checkpoint, activations: ActivationStats, taken: bool, int8: bool) -> None:
        super().__init__()
        self.checkpoint, self.config = checkpoint, checkpoint.config
        self.activations, self.taken, self.int8 = activations, taken, int8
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

    def product(self, x: str, matrix: np.ndarray, name: str) -> str:
        if not self.taken:
            self.expose(x, name)
        if self.taken and self.int8:
            return quantized_matmul(self, x, matrix, self.activations.inputs(name))
        return self.op("MatMul", x, matrix)

    def linear(self, x: str, name: str) -> str:
        return self.op("Add", self.product(x, self.weight(f"{name}.weight").T, name), self.weight(f"{name}.bias"))

    def convolution(self, x: str, filters: np.ndarray, length: int, stride: int, name: str) -> str:
        """Of frames x channels, as one matrix product."""
        width, axis = filters.shape[2], np.array([1])
        taps = (
            self.op("Slice", x, np.array([tap]), np.array([length - width + tap + 1]), axis, np.array([stride]))
            for tap in range(width)
        )
        return self.product(self.op("Concat", *taps, axis=2), filters.T.reshape(-1, len(filters)), name)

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
        x = self.op("Unsqueeze", self.input("samples", 1, size), np.array([2]))
        by_layer = self.config.get("feat_extract_norm") == "layer"
        for number, stride in enumerate(strides):
            name, by_group = f"feature_extractor.conv_layers.{number}", number == 0 and not by_layer
            filters = self.weight(f"{name}.conv.weight")
            x, size = self.convolution(x, filters, size, stride, name), (size - kernels[number]) // stride + 1
            if self.config.get("conv_bias") and not by_group:
                x = self.op("Add", x, self.weight(f"{name}.conv.bias"))
            if by_layer:
                x = self.layer_norm(x, f"{name}.layer_norm", 1e-5)
            elif by_group:
                gain, shift = self.weight(f"{name}.layer_norm.weight"), self.weight(f"{name}.layer_norm.bias")
                np.savez(first_layer, filters=filters[:, 0], stride=stride, gain=gain, bias=shift)
                scaled = self.op("Mul", x, self.input("scale", 1, 1, len(filters)))
                x = self.op("Add", scaled, self.input("shift", 1, 1, len(filters)))
            x = self.activation(x, "feat_extract_activation")
        x = self.layer_norm(x, "feature_projection.layer_norm")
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
        if self.taken:  # softmax ignores what all keys share, and in bfloat16 that would drown how they differ
            weights = self.weights[f"{name}.k_proj.weight"] = self.weight(f"{name}.k_proj.weight")
            self.weights[f"{name}.k_proj.bias"] = -weights @ self.activations.inputs(f"{name}.k_proj").mean(0)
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

    def write(self, folder: Path) -> None:
        try:
            self.save(self.features(folder / FIRST_LAYER), folder / FEATURES)
            self.save(self.positions(), folder / POSITIONS)
            self.save(self.encoder(), folder / ENCODER)
        except KeyError as error:
            raise ModelError(f"{self.checkpoint.folder / 'config.json'}: it lacks {error}") from None


def export(checkpoint: Checkpoint, folder: Path, speech: Floats, int8: bool) -> None:
    """Write a checkpoint's three networks into a folder.

    `speech` is a few seconds of any, from which to learn the sizes of the values inside the networks.
    """
    activations = ActivationStats()
    with TemporaryDirectory(dir=folder) as exact:
        _Network(checkpoint, activations, taken=False, int8=False).write(Path(exact))
        Wav2Vec2(checkpoint, Path(exact), activations.load)(speech)
    _Network(checkpoint, activations, taken=True, int8=int8).write(folder)
