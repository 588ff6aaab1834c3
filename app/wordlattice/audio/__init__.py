"""Recordings, from files and streams to samples."""
