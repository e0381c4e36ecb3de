"""Whole networks, for every design."""
