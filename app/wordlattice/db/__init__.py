"""The database that keyword indexes and jobs share."""
