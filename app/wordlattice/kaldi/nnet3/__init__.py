"""Feed-forward nnet3 networks: their file format, and their translation to ONNX."""
