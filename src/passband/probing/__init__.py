"""From a trained model to its gain at each frequency."""
