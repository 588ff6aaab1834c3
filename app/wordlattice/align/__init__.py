"""Finds when known words or labels occur."""
