"""Runs an ONNX network on one of ONNX Runtime's execution providers, such as a GPU's."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wordlattice.acoustic.runtime.openvino import Port, failure_reason
from wordlattice.core.errors import InferenceFailed, InvalidInput

_DTYPES = {"float": "float32", "double": "float64"}


class ProvidedNetwork:
    """An ONNX network on an ONNX Runtime provider.

    One inference at a time. ONNX Runtime would fall back to the CPU with a warning; this refuses to.
    """

    def __init__(self, path: Path, provider: str) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        try:
            import onnxruntime
        except ImportError:
            raise InvalidInput("`provider` needs ONNX Runtime; install this package with its `gpu` extra") from None
        onnxruntime.disable_telemetry_events()
        if provider not in (available := onnxruntime.get_available_providers()):
            raise InvalidInput(f"this ONNX Runtime has no {provider}, only {', '.join(available)}")
        try:
            self._session = onnxruntime.InferenceSession(path, providers=[provider])
        except Exception as error:  # its errors share no other base
            raise InvalidInput(f"it can't be loaded as an ONNX model: {failure_reason(error)}") from None
        if provider not in self._session.get_providers():
            raise InvalidInput(f"{provider} didn't start; its device, driver or libraries may be missing")
        self._session.disable_fallback()
        self.inputs = [
            Port(
                port.name,
                np.dtype(_DTYPES.get(kind := port.type.removeprefix("tensor(").removesuffix(")"), kind)),
                tuple(size if isinstance(size, int) else None for size in port.shape),
            )
            for port in self._session.get_inputs()
        ]
        self._outputs, self._lock = [port.name for port in self._session.get_outputs()], threading.Lock()

    def run(self, inputs: Sequence[np.ndarray], output: int = 0) -> np.ndarray:
        """Run the network, and return one of its outputs."""
        given = {port.name: np.asarray(value, port.dtype) for port, value in zip(self.inputs, inputs, strict=True)}
        with self._lock:
            try:
                return self._session.run([self._outputs[output]], given)[0]
            except Exception as error:
                raise InferenceFailed(f"the observation model failed: {failure_reason(error)}") from None
