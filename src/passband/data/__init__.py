"""Graph files, node tables and named data sets."""
