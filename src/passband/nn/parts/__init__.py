"""Each kind of design as a part of ``SpectralConv``."""
