"""Writing, quantising and running ONNX networks."""
