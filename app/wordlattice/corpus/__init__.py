"""Sets of recordings: files, folders, archives and Kaldi data directories."""
