"""A frequency response in one word."""

import numpy as np

from passband.base.arrays import Array
from passband.report.pooling import cell_means

_CELLS = 33


def verdict(frequencies: Array, density: Array, response: Array, stderr: Array) -> str:
    """A frequency passes if the size of its response is at least half the peak.

    The verdict says whether the lowest and the highest frequencies of the graph pass, and whether
    all between them do. Single eigenvalues are pooled first, and very uncertain bands left out.
    """
    size = np.abs(response)
    sure_peak = np.nanmax(size - 3 * stderr)
    if sure_peak <= 0:
        return "all-stop"
    certain = 3 * stderr <= 0.25 * sure_peak
    if certain.any():
        size = np.where(certain, size, np.nan)
    means = cell_means(frequencies, density, size, frequencies[-1] or 1, _CELLS)
    means = means[np.isfinite(means)]
    passes = means >= (0.5 - 1e-9) * means.max()
    if passes.all():
        return "all-pass"
    if passes[0]:
        return "band-stop" if passes[-1] else "low-pass"
    return "high-pass" if passes[-1] else "band-pass"
