"""Audio, score matrices and the observation models that turn one into the other."""
