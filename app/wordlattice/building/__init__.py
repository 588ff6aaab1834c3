"""Makes model folders from lexicons, grammars and text."""
