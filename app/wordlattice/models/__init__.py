"""Model folders: their settings, their checks and their prepared files."""
