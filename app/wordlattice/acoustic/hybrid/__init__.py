"""Kaldi's GMM and nnet3 models, with their i-vectors."""
