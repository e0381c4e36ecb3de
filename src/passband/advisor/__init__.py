"""Which design suits a task, from regressions in closed form. None of it needs torch."""
