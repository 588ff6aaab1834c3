"""What numba kernels share: how they are compiled, and the data structures that they can use."""
