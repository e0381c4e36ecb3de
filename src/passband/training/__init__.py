"""Training, saved runs and predictions."""
