"""The width of an error bar. Estimates, figures and verdicts all use the same one."""

COVERAGE = 3
"""Error bars reach this many standard errors."""
