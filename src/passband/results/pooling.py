"""Many frequencies gathered into a few cells, whose centres run evenly from 0 to ``top``."""

import numpy as np

from passband.base.arrays import Array


def cell_sums(frequencies: Array, values: Array, top: float, cells: int) -> Array:
    """The sum of the values in each cell.

    A value is split between its two nearest cells. Otherwise some cells would get one more of the
    evenly spaced bands than others, and a flat curve would look jagged.
    """
    position = np.round(frequencies / top * (cells - 1), 6).clip(0, cells - 1)
    cell = np.minimum(position.astype(int), cells - 2)
    filled, upper = np.nan_to_num(values), position - cell
    return np.bincount(cell, filled * (1 - upper), cells) + np.bincount(
        cell + 1, filled * upper, cells
    )


def cell_means(frequencies: Array, weights: Array, values: Array, top: float, cells: int) -> Array:
    """Weighted means that skip NaN values; NaN for a cell that has no others."""
    total = cell_sums(frequencies, weights * np.isfinite(values), top, cells)
    sums = cell_sums(frequencies, weights * values, top, cells)
    return np.divide(sums, total, out=np.full(cells, np.nan), where=total > 0)
