"""Fuzzing of the file readers: `targets` lists them, and `__main__` runs atheris on them."""
