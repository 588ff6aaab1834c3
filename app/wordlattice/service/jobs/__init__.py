"""Requests that are stored, and answered later by any worker."""
