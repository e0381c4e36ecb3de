"""One reader for each format of graph file that is not a table."""
