"""Fitting a model's confidences and word times to transcribed recordings."""
