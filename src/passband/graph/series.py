"""Chebyshev series on [-1, 1]: the one way in which curves are applied without eigenvectors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.kernels import panels
from passband.kernels.sparse import SparseMatrix

MOST_TERMS = 4096
_USUAL_TERMS = 256


def chebyshev_steps(terms: int) -> Array:
    """``T_1 = x T_0``, then ``T_k = 2x T_(k-1) - T_(k-2)``, as rows ``(a, b, c)``."""
    return np.array([[1.0, 0.0, 0.0]] + [[2.0, 0.0, -1.0]] * terms)[: terms - 1]


def shifted_steps(terms: int, top: float) -> Array:
    """The steps of ``T_k(2x/top - 1)``, whose interval is ``[0, top]``."""
    a, b, c = chebyshev_steps(terms).T
    return np.column_stack([2 * a / top, b - a, c])


def terms_at(steps: Array, x: Array) -> Array:
    """A recurrence's polynomials at some numbers: ``(terms, numbers)``."""
    terms = [np.zeros_like(x), np.ones_like(x)]
    for a, b, c in steps:
        terms.append((a * x + b) * terms[-1] + c * terms[-2])
    return np.array(terms[1:])


def points(count: int) -> Array:
    """The Chebyshev points, from near 1 down to near -1."""
    return np.cos(np.pi * (np.arange(count) + 0.5) / count)


def to_coefficients(values: Any, xp: Any = np) -> Any:
    """The series that takes these values at the Chebyshev points, along the last axis.

    With ``xp=torch`` it is differentiable.
    """
    count = values.shape[-1]
    transform = xp.fft.rfft(values, 2 * count)[..., :count]
    turn = xp.asarray(np.exp(-0.5j * np.pi * np.arange(count) / count), device="cpu")
    coefficients = (transform * turn).real * 2 / count
    coefficients[..., 0] /= 2
    return coefficients


def to_values(coefficients: Array, count: int) -> Array:
    """A series at ``count`` Chebyshev points, which must be at least as many as its terms."""
    turned = coefficients * np.exp(-0.5j * np.pi * np.arange(coefficients.shape[-1]) / count)
    return np.fft.fft(turned, 2 * count)[..., :count].real


@dataclass(frozen=True)
class SeriesFit:
    coefficients: Array
    """Shape ``(curves, terms)``."""
    error: float
    """A bound on the largest error, relative to each curve's peak."""


def fit(curves: Callable[[Array], Array], tolerance: float, most_terms: int) -> SeriesFit:
    """The shortest series within ``tolerance`` of each curve's peak, or else the longest."""
    # The Chebyshev points exclude -1 and 1, so evaluate there too: an infinite curve then raises.
    curves(np.array([-1.0, 1.0]))
    if (
        most_terms > _USUAL_TERMS
        and (short := fit(curves, tolerance, _USUAL_TERMS)).error <= tolerance
    ):
        return short
    values = curves(points(max(4096, 4 * most_terms)))
    coefficients = to_coefficients(values)
    peak = np.abs(values).max(axis=1, keepdims=True)
    sizes = np.abs(coefficients) / np.where(peak > 0, peak, 1)
    # Thousands of coefficients that are mere rounding would add up to a false error.
    sizes[sizes < 1e-15] = 0
    left_out = np.cumsum(sizes[:, ::-1], axis=1)[:, ::-1].max(axis=0)
    terms = min(max(int(np.count_nonzero(left_out > tolerance)), 1), most_terms)
    return SeriesFit(coefficients[:, :terms], float(left_out[terms]))


def too_sharp(label: str, error: float, tolerance: float) -> str:
    return (
        f"{label} is too sharp for a series: {MOST_TERMS} terms come within "
        f"{error:.1g} of its peak, not {tolerance:g}; smooth it or raise the tolerance"
    )


def apply_series(
    matrix: SparseMatrix, coefficients: Array, columns: Array, recurrence: Array | None = None
) -> Array:
    """``Σ_k coefficients[s, k] T_k(matrix) columns`` for each s: ``(curves, nodes, columns)``.

    ``recurrence`` gives the steps of other polynomials than Chebyshev's.
    """
    steps = chebyshev_steps(coefficients.shape[1]) if recurrence is None else recurrence
    results = np.empty((len(coefficients), *columns.shape), columns.dtype)

    def run(current: Array, block: slice) -> None:
        previous = panels.zeros(current.shape, current.dtype)
        sums = panels.zeros((len(coefficients), *current.shape), current.dtype)
        np.multiply(coefficients[:, :1, None], current, out=sums)
        matrix.recur(steps, current, previous, weights=coefficients[:, 1:].T, sums=sums)
        results[:, :, block] = sums[:, :, : block.stop - block.start]

    matrix.map_columns(run, columns)
    return results


@dataclass(frozen=True)
class SeriesOperator:
    """One series in a symmetric matrix, as an operator."""

    matrix: SparseMatrix
    coefficients: Array

    @property
    def T(self) -> SeriesOperator:
        return self

    def __matmul__(self, panel: Array) -> Array:
        return apply_series(self.matrix, self.coefficients[None], panel)[0]
