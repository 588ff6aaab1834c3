"""Writes a wav2vec2 CTC checkpoint as an ONNX graph from samples [1, n] to logits [1, frames, units]."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from wordlattice.acoustics.checkpoint import Checkpoint
from wordlattice.core.errors import ModelError

_OPSET = 20
_ACTIVATIONS: dict[str, tuple[str, dict[str, str]]] = {
    "gelu": ("Gelu", {}),
    "gelu_new": ("Gelu", {"approximate": "tanh"}),
    "relu": ("Relu", {}),
}


class _Network:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint, self.config = checkpoint, checkpoint.config
        self.weights = {name.removeprefix("wav2vec2."): array for name, array in checkpoint.weights().items()}
        self.graph = helper.make_graph(
            [],
            "wav2vec2",
            [helper.make_tensor_value_info("samples", TensorProto.FLOAT, [1, "samples"])],
            [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, "frames", len(checkpoint.unit_names)])],
        )

    def weight(self, *names: str) -> np.ndarray:
        for name in names:
            if name in self.weights:
                return self.weights.pop(name).astype(np.float32, copy=False)
        raise ModelError(f"{self.checkpoint.weight_files[0]}: it has no {names[0]}; is it a model fine-tuned for CTC?")

    def op(self, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        name, names = f"{kind}_{len(self.graph.node)}", []
        for position, value in enumerate(inputs):
            if not isinstance(value, str):
                self.graph.initializer.append(numpy_helper.from_array(value, f"{name}_{position}"))
            names.append(value if isinstance(value, str) else f"{name}_{position}")
        self.graph.node.append(helper.make_node(kind, names, [name], **attributes))
        return name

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

    def features(self, x: str) -> str:
        x = self.op("Unsqueeze", x, np.array([1]))
        for number, stride in enumerate(self.config["conv_stride"]):
            name = f"feature_extractor.conv_layers.{number}"
            bias = [self.weight(f"{name}.conv.bias")] if self.config.get("conv_bias") else []
            x = self.op("Conv", x, self.weight(f"{name}.conv.weight"), *bias, strides=[stride])
            if self.config.get("feat_extract_norm") == "layer":
                x = self.swap(self.layer_norm(self.swap(x), f"{name}.layer_norm", 1e-5))
            elif number == 0:
                scale, shift = self.weight(f"{name}.layer_norm.weight"), self.weight(f"{name}.layer_norm.bias")
                x = self.op("InstanceNormalization", x, scale, shift, epsilon=1e-5)
            x = self.activation(x, "feat_extract_activation")
        x = self.layer_norm(self.swap(x), "feature_projection.layer_norm")
        return self.linear(x, "feature_projection.projection")

    def positions(self, x: str) -> str:
        name = "encoder.pos_conv_embed.conv"
        size = self.weight(f"{name}.weight_g", f"{name}.parametrizations.weight.original0")
        direction = self.weight(f"{name}.weight_v", f"{name}.parametrizations.weight.original1")
        kernel = size * direction / np.sqrt(np.square(direction).sum((0, 1), keepdims=True))
        width, groups = kernel.shape[2], kernel.shape[0] // kernel.shape[1]
        pads = [width // 2, (width - 1) // 2]
        y = self.op("Conv", self.swap(x), kernel, self.weight(f"{name}.bias"), group=groups, pads=pads)
        return self.op("Add", x, self.swap(self.activation(y, "feat_extract_activation")))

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
        mixed = self.op("MatMul", self.op("Softmax", self.op("MatMul", query, key), axis=-1), value)
        joined = self.op("Reshape", self.op("Transpose", mixed, perm=[0, 2, 1, 3]), np.array([1, -1, heads * size]))
        return self.linear(joined, f"{name}.out_proj")

    def feed_forward(self, x: str, name: str) -> str:
        hidden = self.activation(self.linear(x, f"{name}.intermediate_dense"), "hidden_act")
        return self.linear(hidden, f"{name}.output_dense")

    def encoder(self, x: str) -> str:
        norm_first = self.config.get("do_stable_layer_norm", False)
        x = self.positions(x)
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
        return self.layer_norm(x, "encoder.layer_norm") if norm_first else x


def write_onnx(checkpoint: Checkpoint, path: Path) -> None:
    """The weights go in a file beside `path`, since ONNX's own holds only 2 GB."""
    network = _Network(checkpoint)
    try:
        logits = network.linear(network.encoder(network.features("samples")), "lm_head")
    except KeyError as error:
        raise ModelError(f"{checkpoint.folder / 'config.json'}: it lacks {error}") from None
    network.graph.node.append(helper.make_node("Identity", [logits], ["logits"]))
    model = helper.make_model(network.graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=9)
    onnx.save(model, path, save_as_external_data=True, location=f"{path.stem}.weights")
