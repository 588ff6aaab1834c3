"""The frame-synchronous beam search on a decoding graph."""
