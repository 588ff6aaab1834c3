"""Stored jobs, and the durable queue that hands them to workers."""
