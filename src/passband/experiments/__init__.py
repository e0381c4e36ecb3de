"""The published experiments, one to a file. Each uses only the public API."""
