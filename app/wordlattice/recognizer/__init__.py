"""The library's front door: a model in, results out, with no server."""
