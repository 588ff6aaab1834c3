"""Networks with the ports and metadata of each toolkit's ONNX export."""

import onnx
from onnx import TensorProto, helper

EXPORTS = {  # the inputs, the outputs with the scores' starred, the metadata, and whether time is the last axis
    "icefall": ("x x_lens", "*log_probs log_probs_len", {"model_type": "zipformer2_ctc"}, False),
    "wenet": ("speech speech_lengths", "encoder_out encoder_out_lens *ctc_log_probs beam_log_probs", {}, False),
    "nemo": (
        "audio_signal length",
        "*logprobs",
        {"model_type": "EncDecCTCModelBPE", "normalize_type": "per_feature"},
        True,
    ),
    "quartznet": ("audio_signal", "*logprobs", {}, True),
}


def echo_network(inputs, outputs, metadata, is_nemo, bins=80):
    """A network whose scores are its input."""
    features, *lengths = inputs.split()
    nodes = [
        helper.make_node("Transpose", [features], [name[1:]], perm=[0, 2, 1] if is_nemo else [0, 1, 2])
        if name[0] == "*"
        else helper.make_node("Cast", lengths, [name], to=TensorProto.FLOAT)
        for name in outputs.split()
    ]
    given = [
        helper.make_tensor_value_info(features, TensorProto.FLOAT, ["n", bins, "t"] if is_nemo else ["n", "t", bins])
    ]
    given += [helper.make_tensor_value_info(name, TensorProto.INT64, ["n"]) for name in lengths]
    made = [helper.make_tensor_value_info(node.output[0], TensorProto.FLOAT, None) for node in nodes]
    model = helper.make_model(
        helper.make_graph(nodes, "echo", given, made), opset_imports=[helper.make_opsetid("", 17)], ir_version=8
    )
    onnx.helper.set_model_props(model, metadata)
    return model.SerializeToString()
