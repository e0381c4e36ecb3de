"""Windows, exact and estimated profiles, and the spectra of signals."""
