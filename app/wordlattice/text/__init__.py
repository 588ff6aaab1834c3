"""Written text: cut into words, normalised, and verbalised."""
