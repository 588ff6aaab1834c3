"""One segment for each label of a transcript, under a model of their lengths."""
