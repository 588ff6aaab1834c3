"""Writes the steps of the conformer layers as the ONNX network that `OnProvider` runs."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from onnx import TensorProto

from wordlattice.acoustic.fastconformer.folding import Step
from wordlattice.acoustic.fastconformer.layers import ATTEND, CONVOLVE, INPUT, RENORM, SWISH
from wordlattice.acoustic.fastconformer.model import EncoderConfig
from wordlattice.acoustic.runtime.onnx_builder import OnnxGraph
from wordlattice.core.arrays import Floats


class _Graph(OnnxGraph):
    """Its inputs are the subsampled frames, 1 for each that is no padding, and a table for relative positions.

    That table is [query, key]: where their distance's score lies among all queries' scores for all distances.
    """

    def __init__(self, config: EncoderConfig, weights: Path) -> None:
        super().__init__(weights)
        self.size, self.heads = config.hidden_size, config.num_attention_heads
        self.frames = self.input("frames", "windows", "length", "inputs")
        present, one = self.input("present", "windows", "length"), np.array(1, np.float32)
        self.places = self.op("Cast", self.input("places", "length", "length"), to=TensorProto.INT64)
        self.keep = self.op("Unsqueeze", present, np.array([2]))
        self.mask = self.op("Unsqueeze", self.op("Mul", self.op("Sub", present, one), 1e9 * one), np.array([1, 2]))

    def part(self, x: str, number: int) -> str:
        return self.op("Slice", x, np.array([number * self.size]), np.array([(number + 1) * self.size]), np.array([2]))

    def gate(self, x: str, gates: str) -> str:
        return self.op("Mul", x, self.op("Sigmoid", gates))

    def attend(self, x: str, extras: Floats) -> str:
        by_head, size = np.array([0, 0, self.heads, -1]), self.size // self.heads
        query, key, value = (
            self.op("Transpose", self.op("Reshape", self.part(x, number), by_head), perm=order)
            for number, order in enumerate(([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]))
        )
        biased = self.op("Add", query, extras[: self.size].reshape(self.heads, 1, size))
        by_distance = self.op("MatMul", biased, extras[self.size :].reshape(self.heads, size, -1))
        by_key = self.op("Gather", self.op("Reshape", by_distance, np.array([0, 0, -1])), self.places, axis=2)
        shares = self.op("Softmax", self.op("Sum", self.op("MatMul", query, key), by_key, self.mask), axis=-1)
        return self.op(
            "Reshape", self.op("Transpose", self.op("MatMul", shares, value), perm=[0, 2, 1, 3]), np.array([0, 0, -1])
        )

    def convolve(self, x: str, extras: Floats) -> str:
        x = self.op("Transpose", self.op("Mul", self.gate(self.part(x, 0), self.part(x, 1)), self.keep), perm=[0, 2, 1])
        x = self.op("Conv", x, extras[:-1].T[:, None], extras[-1], group=self.size, pads=[len(extras) // 2 - 1] * 2)
        return self.op("Transpose", self.gate(x, x), perm=[0, 2, 1])


def export(steps: Iterable[Step], config: EncoderConfig, path: Path) -> None:
    """Write the network, with its weights in a file beside it."""
    graph = _Graph(config, path.with_suffix(".weights"))
    residual = hidden = graph.frames
    for step in steps:
        if step.kind == RENORM:
            residual = graph.op("LayerNormalization", residual, *step.extras)
        if step.kind <= RENORM:
            operand = graph.op("LayerNormalization", residual, np.ones(config.hidden_size, np.float32))
        elif step.kind == ATTEND:
            operand = graph.attend(hidden, step.extras)
        elif step.kind == CONVOLVE:
            operand = graph.convolve(hidden, step.extras)
        else:
            operand = graph.gate(hidden, hidden) if step.kind == SWISH else hidden
        hidden = graph.op("Add", graph.op("MatMul", operand, step.matrix.T), step.bias)
        if step.kind >= INPUT:
            residual = hidden if step.kind == INPUT else graph.op("Add", residual, hidden)
    graph.save(hidden, path)
