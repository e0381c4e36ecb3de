"""What an estimate runs on: one scaled Laplacian, and each support in a form that suits it."""

from dataclasses import dataclass

import numpy as np

from passband.analysis.measures import Axis
from passband.analysis.request import Request
from passband.base.arrays import Array
from passband.designs.base.design import Design, Draws
from passband.graph import series
from passband.graph.lambda_max import axis_tolerance, lambda_max, upper_bound
from passband.graph.windows import Windows, is_occupied
from passband.kernels.devices import on_device

# A curve is replaced by a series this close to it, relative to its peak, or by the longest allowed.
_CURVE_TOLERANCE = 3e-4
_CURVE_TERMS = 256
_ERROR_GRID = 2048
_ROOT_OF_ROUNDING = 1e-4
# What float32 can add to a trace, where all the nodes round the same way.
_ROUNDING_PER_NODE = 4e-8


@dataclass(frozen=True)
class FittedCurve:
    coefficients: Array
    """A Chebyshev series over the plan's interval."""
    misfit: Array
    """The largest squared distance from the true curve, in each band."""


class EstimatePlan:
    """The recurrence runs on ``matrix = 2L/reach - I``, whose spectrum lies in [-1, 1]."""

    def __init__(self, request: Request) -> None:
        assert request.bands is not None
        graph, kind = request.graph, request.laplacian
        self.windows = Windows(request.bands, upper_bound(graph, kind))
        self.reach = self._largest = self.windows.top
        self._doubt = 0.0
        designs = request.designs.values()
        if graph.num_graphs == 1 and any(design.relative for design in designs):
            # Curves of λ/λmax grow without bound past λmax, so the interval has to end there.
            tolerance = axis_tolerance(graph)
            self._largest = lambda_max(graph, kind, tolerance) or self.reach
            self._doubt = min(tolerance, self.reach / self._largest - 1)
            self.reach = min(self.reach, self._largest * (1 + 4 * tolerance))
        matrix = kind.matrix(graph, np.float32, 2 / self.reach, -1)
        self.matrix = on_device(matrix, request.device)
        self.null = kind.null_vector(graph)

        self.supports: list[FittedCurve | Draws] = []
        self.is_spectral: list[bool] = []
        for design in designs:
            is_spectral = design.is_spectral(kind)
            self.is_spectral += [is_spectral] * len(design.parts)
            # In a collection each graph has its own λmax, so a curve of λ/λmax is no function of
            # the whole collection's Laplacian.
            if is_spectral and not (design.relative and graph.num_graphs > 1):
                self.supports += self._fitted(design)
            else:
                self.supports += design.on(graph, np.float32, request.seed, kind)

    @property
    def spatial(self) -> list[Draws]:
        return [support for support in self.supports if isinstance(support, Draws)]

    @property
    def curve_degree(self) -> int:
        curves = [s for s in self.supports if isinstance(s, FittedCurve)]
        return max((len(curve.coefficients) - 1 for curve in curves), default=0)

    def frequencies(self, x: Array) -> Array:
        return (x + 1) * self.reach / 2

    def axis_integrands(self, moments: int) -> Array:
        """Series for ``k``, ``kλ`` and ``k²``, whose traces make the axis: ``(3, moments, m)``."""
        # The moments are odd in number, often prime, and one more point makes the FFT quick.
        frequencies = self.frequencies(series.points(moments + 1))
        k = self.windows.at(frequencies)
        return series.to_coefficients(np.array([k, k * frequencies, k * k]))[..., :moments].mT

    def axis(self, traces: Array) -> Axis:
        density, weighted, squared = traces
        rounding = _ROUNDING_PER_NODE * len(self.null)
        occupied = is_occupied(squared - rounding) & (density > 0.05)
        centroids = weighted / np.where(occupied, density, 1)
        return Axis(self.windows.centres, np.maximum(density, 0), centroids, occupied)

    def band_pairs(self, density: Array, values: Array | float = 1.0) -> Array:
        """``tr(k_a f k_b)``, from the density's moments and f at as many Chebyshev points."""
        count = len(density)
        # With these weights, the points integrate every series that the moments determine.
        weights = series.to_values(np.r_[density[0], 2 * density[1:]], count) / count
        k = self.windows.at(self.frequencies(series.points(count)))
        return k * (weights * values) @ k.T

    def null_moments(self, count: int) -> Array:
        """``uᵀ T_k u`` for the null vector u, where ``T_k(-1)`` alternates in sign."""
        return (-1.0) ** np.arange(count) * self.null.any()

    def _fitted(self, design: Design) -> list[FittedCurve]:
        def curves(x: Array, largest: float = self._largest) -> Array:
            return design.curves(self.frequencies(x), largest)

        coefficients = series.fit(curves, _CURVE_TOLERANCE, _CURVE_TERMS).coefficients
        grid = series.points(max(_ERROR_GRID, 4 * self.windows.terms))
        truth = curves(grid)
        error = np.abs(series.to_values(coefficients, len(grid)) - truth)
        error += np.abs(curves(grid, self._largest * (1 + self._doubt)) - truth)
        # Where a curve is zero, the root that gives its gain magnifies float32 rounding.
        error += _ROOT_OF_ROUNDING * np.ptp(truth, axis=1, keepdims=True)
        k = self.windows.at(self.frequencies(grid))
        return [
            FittedCurve(row, ((k > 0.02) * row_error**2).max(axis=1))
            for row, row_error in zip(coefficients, error, strict=True)
        ]
