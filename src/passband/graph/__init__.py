"""The Graph, its Laplacians, spectrum and Fourier transform, and generators."""
