"""A model's output units: CTC tokens, HMM transitions and symbol tables."""
