"""Settings, the catalog of loaded models and the decoding of one request. Knows no HTTP."""
