import numpy as np
import pytest

from wordlattice.acoustic.runtime.onnx_builder import OnnxGraph
from wordlattice.acoustic.runtime.openvino import Network
from wordlattice.acoustic.runtime.quantize import MOST_ERROR, quantized_matmul


def run_rounded(folder, matrix, sample, inputs):
    """The error as a share of how much the outputs vary, and the bytes stored for each weight."""
    graph = OnnxGraph()
    graph.save(quantized_matmul(graph, graph.input("x", 1, "rows", len(matrix)), matrix, sample), folder / "one.onnx")
    exact = inputs @ matrix
    error = Network(folder / "one.onnx", "f32").run([inputs[None]])[0] - exact
    return np.sqrt(np.square(error).mean() / exact.var(0).mean()), (folder / "one.weights").stat().st_size / matrix.size


def test_loud_channels_do_not_drown_the_others(tmp_path):
    rng, loudness = np.random.default_rng(0), np.where(np.arange(1024) % 100, 1, 300).astype(np.float32)
    matrix = rng.standard_normal((1024, 512), np.float32) / loudness[:, None]
    sample, inputs = rng.standard_normal((2, 100, 1024), np.float32) * loudness
    error, size = run_rounded(tmp_path, matrix, sample, inputs)
    assert error < MOST_ERROR
    assert size < 1.1


@pytest.mark.parametrize(("rows", "offset"), [(1024, 50), (1030, 0), (128, 0)], ids=["offset", "ragged", "small"])
def test_a_product_that_would_lose_too_much_or_gain_too_little_stays_exact(rows, offset, tmp_path):
    rng = np.random.default_rng(0)
    matrix, inputs = rng.standard_normal((rows, 512), np.float32), rng.standard_normal((100, rows), np.float32) + offset
    error, size = run_rounded(tmp_path, matrix, inputs, inputs)
    assert error < 1e-3
    assert size == 4
