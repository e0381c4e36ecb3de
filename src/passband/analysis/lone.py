"""The eigenvectors of bands that hold only a few, as the lowest band of most large graphs does.

A trace over such a band averages over few directions, so random vectors estimate it slowly. With
its eigenvectors at hand, each further sample costs a dot product in place of a filter.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from passband.analysis.density import Density
from passband.analysis.energy import band_energies
from passband.analysis.request import Request
from passband.analysis.sampling import sign_array, standard_error
from passband.base.arrays import Array
from passband.graph.lambda_max import upper_bound
from passband.graph.series import apply_series
from passband.graph.windows import Windows

_FEW = 30
_VECTORS, _ITERATIONS = 32, 3
# A vector with less than this of its frequency's weight in the thin bands is not worth keeping.
_LEAST_WEIGHT = 0.05


class Lone(NamedTuple):
    vectors: Array
    """Orthonormal rows, which are close to eigenvectors."""
    windows: Array
    """Each band's window at each one's frequency: ``(vectors, bands)``."""

    def other_energies(self, request: Request, columns: Array) -> Array:
        """Each column's energy in each band, less what lies along these vectors."""
        along = np.square(self.vectors @ columns, dtype=np.float64)
        return band_energies(request, columns)[1] - along.T @ self.windows

    def refined(self, request: Request, density: Density) -> Density:
        """With these vectors counted exactly, in the bands where that makes the error smaller."""
        others = self.other_energies(request, _signs(request, 16, 5))
        error = standard_error(others[None])
        counts = self.windows.sum(axis=0) + others.mean(axis=0)
        is_better = (density.axis.density < _FEW) & (error < density.stderr) & (counts > 0)
        axis = replace(density.axis, density=np.where(is_better, counts, density.axis.density))
        return Density(axis, np.where(is_better, error, density.stderr))


def lone_eigenvectors(request: Request, density: Density) -> Lone | None:
    """None if every band holds several eigenvalues or none."""
    is_thin = density.axis.occupied & (density.axis.density < _FEW)
    if not is_thin.any():
        return None
    graph, kind = request.graph, request.laplacian
    windows = Windows(len(is_thin), upper_bound(graph, kind))
    matrix = kind.matrix(graph, np.float32, 2 / windows.top, -1)
    thin = windows.coefficients[is_thin].sum(axis=0)
    span = _signs(request, _VECTORS, 4)
    for _ in range(_ITERATIONS):
        span = _orthonormal(apply_series(matrix, thin[None], span)[0])
    values, turn = np.linalg.eigh(span.T @ (matrix.scipy @ span).astype(np.float32))
    frequencies = (values.clip(-1, 1) + 1) * windows.top / 2
    weights = windows.at(frequencies.astype(float)).T
    kept = weights[:, is_thin].sum(axis=1) >= _LEAST_WEIGHT
    return Lone(turn.T[kept] @ span.T, weights[kept]) if kept.any() else None


def _orthonormal(columns: Array) -> Array:
    """Where fewer eigenvectors pass a filter than there are columns, the rest is rounding."""
    powers, axes = np.linalg.eigh(columns.T.astype(np.float64) @ columns)
    is_real = powers > 1e-8 * powers[-1]
    return columns @ (axes[:, is_real] / np.sqrt(powers[is_real])).astype(np.float32)


def _signs(request: Request, count: int, stream: int) -> Array:
    size = request.graph.num_nodes * count
    return sign_array(size, [request.seed, 0, stream]).reshape(-1, count)
