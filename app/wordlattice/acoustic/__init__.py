"""Observation (acoustic) models, which turn samples into scores."""
