"""Columns of any ordinary kind as numbers for a model, by rules that a run stores as JSON."""
