"""Tiny ONNX networks."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from support.folders import write_model


def network(inputs, nodes, **constants):
    graph = helper.make_graph(
        [helper.make_node(kind, names, [output], **attributes) for kind, names, output, attributes in nodes],
        "test",
        [helper.make_tensor_value_info(*port) for port in inputs],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=8).SerializeToString()


def level_network():
    """Each 10 ms is blank, "up" or "down" by its mean level."""
    kernel = np.array([0, 1, -1], "f4")[:, None, None] * np.ones(160, "f4")
    nodes = [
        ("Unsqueeze", ["x", "axis"], "channel", {}),
        ("Conv", ["channel", "kernel", "bias"], "z", {"strides": [160]}),
        ("Transpose", ["z"], "y", {"perm": [0, 2, 1]}),
    ]
    return network(
        [("x", TensorProto.FLOAT, [1, "n"])], nodes, axis=[1], kernel=kernel, bias=np.array([20, 0, 0], "f4")
    )


def onnx_model(folder, data, units="<blank>\nup\ndown", frame_shift=0.01, **observation):
    files = {"n.onnx": data, "u.txt": units}
    return write_model(
        folder, files, units="u.txt", frame_shift=frame_shift, observation={"source": "n.onnx"} | observation
    )
