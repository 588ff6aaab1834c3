"""A transducer's predictor, an LSTM over the pieces so far, and its joint, which scores the next piece at a frame."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wordlattice.acoustic.transducer.linear import Linear, apply_linear
from wordlattice.core.arrays import Flags, Floats, Ints, readonly
from wordlattice.jit.compile import f32, inner, kernel


class TransducerWeights(NamedTuple):
    """The predictor and the joint. Each three arrays after the first are the fields of a `Linear`."""

    embedding: Floats  # [unit, width] the blank's row starts a sentence
    lstm_weights: NDArray[np.int8]  # stacked: for each layer, that of its input and then that of its own last output
    lstm_scale: Floats
    lstm_bias: Floats
    projection_weights: NDArray[np.int8]
    projection_scale: Floats
    projection_bias: Floats
    joint_weights: NDArray[np.int8]  # its outputs are the units, and then the durations
    joint_scale: Floats
    joint_bias: Floats

    @staticmethod
    def of(tensor: Callable[[str], np.ndarray], layers: int) -> "TransducerWeights":
        """Round the tensors of a checkpoint, which are named as in `transformers`."""

        def linear(name: str) -> Linear:
            return Linear.of(tensor(name.format("weight")), tensor(name.format("bias")))

        lstm = [linear(f"decoder.lstm.{{}}_{side}_l{layer}") for layer in range(layers) for side in ("ih", "hh")]
        return TransducerWeights._make(
            (
                readonly(tensor("decoder.embedding.weight"), np.float32),
                *(readonly(np.stack(arrays)) for arrays in zip(*lstm, strict=True)),
                *linear("decoder.decoder_projector.{}"),
                *linear("joint.head.{}"),
            )
        )

    def sharpened(self, units: int, sharpness: float) -> "TransducerWeights":
        """The weights with the logits of the joint's `units` multiplied. Those of its durations stay."""
        factor = np.where(np.arange(len(self.joint_bias)) < units, sharpness, 1)
        scale, bias = (readonly(factor * values, np.float32) for values in (self.joint_scale, self.joint_bias))
        return self._replace(joint_scale=scale, joint_bias=bias)

    def without(self, units: Flags) -> "TransducerWeights":
        """The weights with which the joint never writes the flagged units."""
        bias = self.joint_bias.copy()
        bias[np.flatnonzero(units)] = -np.inf
        return self._replace(joint_bias=readonly(bias))


@inner
def _tanh(x: float) -> float:
    """Lambert's continued fraction, which is within 1e-4. Unlike the C library's function, it can be vectorised."""
    x = min(max(x, f32(-4.97)), f32(4.97))
    square = x * x
    above = x * (f32(135135) + square * (f32(17325) + square * (f32(378) + square)))
    return above / (f32(135135) + square * (f32(62370) + square * (f32(3150) + square * f32(28))))


@inner
def _sigmoid(x: float) -> float:
    return f32(0.5) + f32(0.5) * _tanh(f32(0.5) * x)


@kernel
def predict(weights: TransducerWeights, pieces: Ints, states: Floats) -> None:
    """Advance the predictor's `states` by one of the `pieces` each, in place.

    `states` is hypotheses x vectors x width. The vectors are each layer's output and cell, and last the projection that
    the joint reads. They are 0 before the first piece.
    """
    rows, width = len(pieces), states.shape[2]
    below, own = np.empty((rows, width), np.float32), np.empty((rows, width), np.float32)
    gates = np.empty((rows, weights.lstm_bias.shape[1]), np.float32)
    for row in range(rows):
        for at in range(width):
            below[row, at] = weights.embedding[pieces[row], at]
    for first in range(0, len(weights.lstm_weights), 2):
        for row in range(rows):
            for at in range(width):
                own[row, at] = states[row, first, at]
        for part in range(first, first + 2):
            layer = Linear(weights.lstm_weights[part], weights.lstm_scale[part], weights.lstm_bias[part])
            apply_linear(layer, below if part == first else own, gates, part > first)
        for row in range(rows):
            cell, output, onward = states[row, first + 1], states[row, first], below[row]
            let_in, keep = gates[row], gates[row, width:]
            fresh, let_out = gates[row, 2 * width :], gates[row, 3 * width :]
            for at in range(width):
                cell[at] = _sigmoid(keep[at]) * cell[at] + _sigmoid(let_in[at]) * _tanh(fresh[at])
            for at in range(width):
                output[at] = onward[at] = _sigmoid(let_out[at]) * _tanh(cell[at])
    projection = Linear(weights.projection_weights, weights.projection_scale, weights.projection_bias)
    apply_linear(projection, below, gates, np.bool_(False))
    for row in range(rows):
        for at in range(width):
            states[row, states.shape[1] - 1, at] = gates[row, at]


@kernel
def joint(weights: TransducerWeights, frame: Floats, states: Floats, slots: Ints, logits: Floats) -> None:
    """Write a row of `logits` for each of the `slots` of `states`, at one `frame` of the encoder's projected output."""
    hidden = np.empty((len(slots), len(frame)), np.float32)
    for row in range(len(slots)):
        predicted = states[slots[row], states.shape[1] - 1]
        for at in range(len(frame)):
            hidden[row, at] = max(frame[at] + predicted[at], f32(0))
    layer = Linear(weights.joint_weights, weights.joint_scale, weights.joint_bias)
    apply_linear(layer, hidden, logits, np.bool_(False))
