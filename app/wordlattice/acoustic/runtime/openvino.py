"""Runs an ONNX network on the CPU, with OpenVINO."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from llvmlite.binding import get_host_cpu_features

from wordlattice.core.cpus import usable_cores
from wordlattice.core.errors import InferenceFailed, InvalidInput

Precision = Literal["f32", "bf16"]
INT8_GROUP = 128
"""Where weights have 8 bits, the runtime rounds their inputs too, with a scale for each so many channels."""


def gains_from_int8() -> bool:
    """Whether 8-bit weights are quicker on this processor.

    The runtime's 8-bit products need VNNI instructions, and don't use AMX, which is quicker in bfloat16.
    """
    features = get_host_cpu_features()
    return bool(features.get("avx512vnni") or features.get("avxvnni")) and not features.get("amx-bf16")


class Port(NamedTuple):
    """One input of a network."""

    name: str
    dtype: np.dtype
    shape: tuple[int | None, ...]  # None where any size will do


class Runnable(Protocol):
    """A loaded network, on any runtime."""

    inputs: list[Port]

    def run(self, inputs: Sequence[np.ndarray], output: int = 0) -> np.ndarray:
        """Run the network, and return one of its outputs."""


class Network:
    """An ONNX network compiled by OpenVINO.

    One inference at a time, on every core: threads take turns, so memory doesn't grow with the load.
    """

    def __init__(self, path: Path, precision: Precision) -> None:
        """`bf16` falls back to `f32` on a processor that would have to emulate it."""
        os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
        import openvino

        core = openvino.Core()
        if "BF16" not in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
            precision = "f32"
        settings = {
            "INFERENCE_PRECISION_HINT": precision,
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": INT8_GROUP,
            "ENABLE_CPU_PINNING": False,
            "INFERENCE_NUM_THREADS": usable_cores(),
        }
        try:
            model = core.compile_model(core.read_model(path), "CPU", settings)
        except RuntimeError as error:
            raise InvalidInput(f"it can't be loaded as an ONNX model: {failure_reason(error)}") from None
        self.inputs = [
            Port(
                port.any_name,
                np.dtype(port.element_type.to_dtype()),
                tuple(size.get_length() if size.is_static else None for size in port.partial_shape),
            )
            for port in model.inputs
        ]
        self._request, self._lock = model.create_infer_request(), threading.Lock()

    def run(self, inputs: Sequence[np.ndarray], output: int = 0) -> np.ndarray:
        """Run the network, and return one of its outputs."""
        return self.outputs(inputs)[output]

    def outputs(self, inputs: Sequence[np.ndarray]) -> Any:
        """Run the network, and return all its outputs, by position or by name."""
        with self._lock:
            try:
                return self._request.infer(list(inputs))
            except RuntimeError as error:
                raise InferenceFailed(f"the observation model failed: {failure_reason(error)}") from None


def failure_reason(error: Exception) -> str:
    """Shorten a runtime's error to what a user can act on."""
    lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith("Exception from")]
    return " ".join(lines)[:400]
