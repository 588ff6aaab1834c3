"""Forced alignment: when each word of a known transcript is said."""
