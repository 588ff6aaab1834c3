"""Keyword search: indexes of recordings, and queries on them."""
