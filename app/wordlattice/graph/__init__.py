"""The search graph and the OpenFst files that it is read from."""
