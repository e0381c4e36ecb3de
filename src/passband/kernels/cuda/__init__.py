"""Triton kernels for CUDA cards. Only ``formulas`` and ``rows`` can be imported without Triton."""
