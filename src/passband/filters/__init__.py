"""Applying a design to signals, and designing a filter for a curve."""
