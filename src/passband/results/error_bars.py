"""The one width that estimates are calibrated for, figures draw and verdicts allow for."""

COVERAGE = 3
"""Error bars reach this many standard errors."""
