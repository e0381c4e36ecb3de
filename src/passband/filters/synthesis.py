"""From a wanted curve to a basis, an order, a zoom and coefficients."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from passband.base.arrays import Array, to_finite
from passband.base.errors import PassbandError, check_between
from passband.designs.base.basis import Basis
from passband.designs.base.design import Design
from passband.designs.cayley import Cayley
from passband.designs.interpolation import ChebyshevInterpolation
from passband.designs.registry import name_of, resolve
from passband.graph import series

_AIM = 0.02
_HIGHEST_ORDER, _HIGHEST_CAYLEY_ORDER = 64, 8
_ZOOMS = (1, 1.5, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
# A Cayley filter takes many more sparse products for each coefficient than a polynomial does, so
# its coefficients count this many times.
_CAYLEY_HANDICAP = 1.5
# Without this penalty, nearly dependent curves would get huge coefficients that cancel.
_RIDGE = 1e-9
# Chebyshev points are densest near 0 and 2, where narrow curves need them. The weights undo that
# density, so that the error counts equally everywhere.
_GRID = 1 + series.points(512)
_ROOT_WEIGHTS = (_GRID * (2 - _GRID)) ** 0.25


@dataclass(frozen=True)
class DesignedFilter(Basis):
    """The curve ``Σ_s coefficients[s] Φ_s(λ)``. Layers and ``train`` start from it and learn on.

    Attributes:
        error: The root mean square distance from the wanted curve, as a share of that curve's.
    """

    basis: Design
    coefficients: tuple[float, ...] = field(repr=False)
    error: float = 0.0

    def __post_init__(self) -> None:
        _check_basis(self.basis)
        values, count = to_finite(self.coefficients, "the coefficients"), len(self.basis.parts)
        if values.shape != (count,):
            raise PassbandError(f"{self.basis.label} needs {count} coefficients, not {values.size}")
        object.__setattr__(self, "coefficients", tuple(values.astype(float).tolist()))
        object.__setattr__(self, "self_loops", self.basis.self_loops)

    @property
    def label(self) -> str:
        return f"designed {self.basis.label}"

    @property
    def model(self) -> str:
        """The basis with its order and zoom, as a model's name."""
        return name_of(self.basis)

    def shapes(self, x: Array) -> Array:
        return np.array([self.coefficients]) @ self.basis.shapes(x)

    def trainable(self) -> tuple[Design, tuple[float, ...]]:
        return self.basis, self.coefficients


def design_filter(curve: Any, basis: Any = None, tolerance: float | None = None) -> DesignedFilter:
    """The filter of fewest coefficients that follows a curve over λ from 0 to 2.

    Args:
        curve: A function of λ; values at even steps from 0 to 2; a pair of frequencies and values;
            or a design with one curve, such as "heat:time=3".
        basis: Use this one. By default it is a polynomial, or a Cayley filter where a zoom on the
            low frequencies saves a third of the coefficients.
        tolerance: The largest ``error`` to accept. By default it aims at 2%, and takes the closest
            if the curve is too sharp for that.

    >>> design_filter(lambda x: (x - 1) ** 2).model
    'chebnetii:order=2'
    """
    if tolerance is not None:
        check_between("tolerance", tolerance, 0, 1)
    wanted = _as_function(curve)(_GRID)
    if not wanted.any():
        raise PassbandError("the curve is zero everywhere")
    tried = []
    for candidates in _by_size() if basis is None else [[_without_loops(resolve(basis))]]:
        tried.append(min((_fit(each, wanted) for each in candidates), key=lambda fit: fit.error))
        if tried[-1].error <= (tolerance or _AIM):
            return tried[-1]
    closest = min(tried, key=lambda fit: fit.error)
    if tolerance is not None:
        raise PassbandError(
            f"{closest.basis.label} comes within {closest.error:.2g} of the curve, and nothing "
            f"within {tolerance:g}; smooth the curve or raise the tolerance"
        )
    return closest


def _without_loops(basis: Design) -> Design:
    """With self-loops the filter would follow the curve at other frequencies than the graph's."""
    can_choose = any(each.name == "self_loops" for each in fields(basis))
    return replace(basis, self_loops=False) if can_choose else basis  # type: ignore[call-arg]


def _by_size() -> Iterator[list[Design]]:
    """Groups of bases, from the cheapest on."""
    sizes: dict[float, list[Design]] = {
        order + 1: [ChebyshevInterpolation(order)] for order in range(_HIGHEST_ORDER + 1)
    }
    for order in range(1, _HIGHEST_CAYLEY_ORDER + 1):
        sizes[_CAYLEY_HANDICAP * (2 * order + 1) + 0.1] = [Cayley(h, order) for h in _ZOOMS]
    return (sizes[size] for size in sorted(sizes))


def _fit(basis: Any, wanted: Array) -> DesignedFilter:
    _check_basis(basis)
    peak = np.abs(wanted).max()
    curves, target = basis.shapes(_GRID) * _ROOT_WEIGHTS, wanted / peak * _ROOT_WEIGHTS
    gram = curves @ curves.T
    solved = np.linalg.solve(gram + _RIDGE * np.diag(np.diag(gram) + 1e-30), curves @ target)
    error = np.linalg.norm(solved @ curves - target) / np.linalg.norm(target)
    return DesignedFilter(basis, tuple(peak * solved), float(error))


def _check_basis(basis: Any) -> None:
    if not getattr(basis, "has_curves", False) or basis.relative:
        raise PassbandError(
            f"{getattr(basis, 'label', basis)} cannot start from a curve, since what it passes "
            "depends on the graph; use bernstein, jacobi, chebnetii or cayleynet"
        )


def _as_function(curve: Any) -> Callable[[Array], Array]:
    if isinstance(curve, str | Design) or callable(curve):
        design = resolve(curve)
        if not design.has_curves or len(design.parts) > 1:
            raise PassbandError(f"{design.label} is not a single curve")
        return lambda x: design.curves(x)[0]
    points = to_finite(curve, "the curve").astype(np.float64)
    if points.ndim == 1:
        points = np.array([np.linspace(0, 2, len(points)), points])
    if points.ndim != 2 or len(points) != 2 or points.shape[1] < 2:
        raise PassbandError("a curve needs two values or more, or a pair of frequencies and values")
    frequencies, values = points
    if (np.diff(frequencies) <= 0).any() or frequencies[0] < 0 or frequencies[-1] > 2:
        raise PassbandError("a curve's frequencies must rise, and lie between 0 and 2")
    from scipy.interpolate import PchipInterpolator  # A slow import.

    between = PchipInterpolator(frequencies, values)
    return lambda x: between(np.clip(x, frequencies[0], frequencies[-1]))
