"""A few filter coefficients added to the outputs of a trained model, and what they gain."""
