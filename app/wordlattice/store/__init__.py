"""Keyword indexes, and all SQL."""
