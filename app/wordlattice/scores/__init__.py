"""Score matrices: their file formats and their checks."""
