"""The beam search of a transducer: RNN-T, or TDT, which also predicts how many frames to skip."""
