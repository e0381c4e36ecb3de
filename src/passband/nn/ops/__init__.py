"""Differentiable operations on tensors: compiled on the CPU, through torch elsewhere."""
