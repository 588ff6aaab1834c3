"""The `wordlattice` command."""
