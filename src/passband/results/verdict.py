"""A frequency response in one word."""

import numpy as np

from passband.base.arrays import Array
from passband.results.error_bars import COVERAGE
from passband.results.pooling import cell_means

_CELLS = 33
_HALF_POWER = 0.707
_BLOCKED = 0.25
_END_SHARE = 1 / 8


def verdict(
    frequencies: Array, density: Array, response: Array, stderr: Array, at_zero: float = np.nan
) -> str:
    """A frequency passes if the size of its response is within 3 dB of the peak.

    The verdict says whether the two ends of the graph's spectrum pass, and whether all between them
    does. Single eigenvalues are pooled first, and very uncertain bands are left out.
    ``at_zero`` is the response at frequency 0 itself, where the first column is a whole band.
    """
    size = np.abs(response)
    sure_peak = np.nanmax(size - COVERAGE * stderr)
    if sure_peak <= 0:
        return "all-stop"
    certain = COVERAGE * stderr <= 0.25 * sure_peak
    if certain.any():
        size = np.where(certain, size, np.nan)
    means = cell_means(frequencies, density, size, frequencies[-1] or 1, _CELLS)
    cells = np.flatnonzero(np.isfinite(means))
    levels = means[cells] / means[cells].max()
    # With D - A, hubs stretch the axis until the first cell holds most eigenvalues, and its mean
    # would hide that the lowest frequency itself is blocked.
    lowest = (size[0] if np.isnan(at_zero) else abs(at_zero)) / means[cells].max()
    if lowest < _BLOCKED <= levels[0]:
        cells, levels = np.r_[cells[0], cells], np.r_[lowest, levels]
    passing = np.flatnonzero(levels >= _HALF_POWER)
    if len(passing) == len(levels):
        return "all-pass"
    if levels[passing[0] : passing[-1] + 1].min() < _BLOCKED:
        return "band-stop"

    def passes(end: int) -> bool:
        # Tiny components crowd the very ends of real spectra, so an end is judged with its
        # neighbourhood, unless it is all but blocked.
        is_near = np.abs(cells - cells[end]) <= _END_SHARE * np.ptp(cells)
        return bool(levels[is_near].max() >= _HALF_POWER and levels[end] >= _BLOCKED)

    if passes(0):
        return "band-stop" if passes(-1) else "low-pass"
    return "high-pass" if passes(-1) else "band-pass"
