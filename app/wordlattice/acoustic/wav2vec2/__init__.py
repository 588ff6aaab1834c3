"""The wav2vec2 CTC family."""
