"""The FastConformer family: the encoder of NVIDIA's Parakeet models."""
