"""Word grammars and their file formats."""
