"""Bases (spectral designs), supports (spatial designs) and filtering."""
