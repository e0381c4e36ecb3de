"""Sparse products on raw arrays."""
