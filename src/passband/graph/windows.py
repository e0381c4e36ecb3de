"""Frequency bands: hat functions, smoothed into polynomials by Jackson damping.

The windows are non-negative and sum to one. Being polynomials of L, they need no eigenvectors,
and the exact and the estimated profile can use the very same ones.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from passband.base.arrays import Array
from passband.graph import series

DEFAULT_BANDS = 33
MOST_BANDS = 513


@dataclass(frozen=True)
class Windows:
    """``count`` windows, centred evenly from 0 to ``top``.

    Flat ones are smoothed boxes in place of hats, and so can take nearly all of a band out.
    """

    count: int
    top: float
    is_flat: bool = False

    @property
    def centres(self) -> Array:
        return np.linspace(0, self.top, self.count)

    @property
    def coefficients(self) -> Array:
        """Each window's Chebyshev series in ``2λ/top - 1``: ``(count, terms)``."""
        return _damped_windows(self.count, self.is_flat)

    @property
    def terms(self) -> int:
        return self.coefficients.shape[1]

    def at(self, frequencies: Array) -> Array:
        """Each window at each frequency: ``(count, frequencies)``."""
        x = 2 * frequencies / self.top - 1
        pieces = np.array_split(x, 1 + len(x) * self.terms // 2**22)
        return np.hstack([self.coefficients @ chebvander(x, self.terms - 1).T for x in pieces])


def is_occupied(squared_weight: Array) -> Array:
    """Which bands hold an eigenvalue, given ``tr k(L)²``.

    A window's tails reach everywhere, so its density is never quite zero, and beside a large
    eigenspace not even small. Squaring leaves almost nothing of the tails, and at least 0.01 of an
    eigenvalue that the window takes a tenth of.
    """
    return squared_weight >= 0.01


@lru_cache(maxsize=8)
def _damped_windows(count: int, is_flat: bool) -> Array:
    terms = 6 * (count - 1) if is_flat else max(2 * (count - 1), 16)
    position = (series.points(16 * terms) + 1) / 2 * (count - 1)
    distance = np.abs(position - np.arange(count)[:, None])
    shapes = (distance < 0.5).astype(float) if is_flat else np.maximum(1 - distance, 0)
    k, angle = np.arange(terms), np.pi / (terms + 1)
    jackson = (terms + 1 - k) * np.cos(k * angle) + np.sin(k * angle) / np.tan(angle)
    return series.to_coefficients(shapes)[:, :terms] * jackson / (terms + 1)
