"""Builds ONNX networks operation by operation. The onnx package is slow to import, so import this when needed."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.external_data_helper import set_external_data

_OPSET = 20


class OnnxGraph:
    """An ONNX graph under construction. Values are known by their names."""

    def __init__(self, weights: Path | None = None) -> None:
        """With a file for them, beside where the graph will be saved, large weights are not kept in memory."""
        self.graph, self._weights = onnx.GraphProto(name="network"), weights

    def input(self, name: str, *shape: int | str) -> str:
        """Declare a float input, and return its name. An axis given by name has any length."""
        self.graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return name

    def expose(self, value: str, name: str) -> None:
        """Make a further output."""
        self.graph.node.append(helper.make_node("Identity", [value], [name]))
        self.graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))

    def save(self, output: str, path: Path) -> None:
        """Write the graph so far and begin another. The weights go beside it, since an ONNX file holds only 2 GB."""
        self.graph.output.insert(0, helper.make_tensor_value_info(output, TensorProto.FLOAT, None))
        model = helper.make_model(self.graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=9)
        onnx.save(model, path, save_as_external_data=self._weights is None, location=f"{path.stem}.weights")
        self.graph = onnx.GraphProto(name="network")

    def op(self, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """Add an operator, and return the name of its output. An array among the inputs becomes a weight."""
        name, names = f"{kind}_{len(self.graph.node)}", []
        for position, value in enumerate(inputs):
            if not isinstance(value, str):
                self.graph.initializer.append(self._weight(value, f"{name}_{position}"))
            names.append(value if isinstance(value, str) else f"{name}_{position}")
        self.graph.node.append(helper.make_node(kind, names, [name], **attributes))
        return name

    def _weight(self, value: np.ndarray, name: str) -> TensorProto:
        tensor = numpy_helper.from_array(value, name)
        if self._weights and value.nbytes > 1024:
            with self._weights.open("ab") as file:
                set_external_data(tensor, self._weights.name, file.tell(), value.nbytes)
                file.write(tensor.raw_data)
            tensor.ClearField("raw_data")
        return tensor
