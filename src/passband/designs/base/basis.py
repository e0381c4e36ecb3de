"""Designs whose supports are curves of a Laplacian."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import DTypeLike

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.designs.base.design import Design, Draws, PartFactory
from passband.graph import series
from passband.graph.graph import Graph
from passband.graph.laplacians import NORMALIZED, Laplacian
from passband.graph.matrices import NormalizedAdjacency

TRAINING_TOLERANCE = 1e-3
"""For curves that are no polynomials. The weights adapt to the series, so a short one will do."""
# Gains are roots of sums of squares, which must not overflow.
_LARGEST_VALUE = 1e100
_HIGHEST_POWER = 10


@dataclass(frozen=True)
class Basis(Design, ABC):
    """A spectral design, ``C_s = U diag(Φ_s(λ)) Uᵀ``. A subclass needs only ``shapes``."""

    has_curves = True
    local = False
    may_change = False
    """Whether the curves may differ from one call to the next, so that none may be kept."""
    highest_frequency = np.inf
    """Beyond this, the curves are not known."""

    @abstractmethod
    def shapes(self, x: Array) -> Array:
        """The curves at a vector of λ, or of ``λ / λmax`` if ``relative``: ``(supports, m)``."""

    @property
    def parts(self) -> list[str]:
        """A short name for each support. A design with a single support needs none."""
        count = len(self.shapes(np.ones(1)))
        return [""] if count == 1 else list(map(str, range(count)))

    def recurrence(self) -> tuple[Array, Array | None] | None:
        """The ``steps`` and the ``mixing`` of a polynomial basis. Any other is fitted a series."""
        return None

    def check(self) -> None:
        x = np.linspace(0, 1 if self.relative else 2, 5)
        with np.errstate(all="ignore"):
            values = np.asarray(self.shapes(x))
            if values.ndim != 2 or values.shape != (len(self.parts), len(x)):
                raise PassbandError(
                    f"{self.label}'s shapes must give a row for each support and a column for "
                    f"each frequency; for {len(x)} frequencies it gave shape {values.shape}"
                )
        if not (np.abs(values) < _LARGEST_VALUE).all():
            raise PassbandError(f"the curves of {self.label} are too large, or not finite")

    def on(
        self, graph: Graph, dtype: DTypeLike, seed: int, laplacian: Laplacian = NORMALIZED
    ) -> list[Draws]:
        tolerance = 1e-5 if dtype == np.float32 else 1e-12
        matrix, fit = self.as_series(graph, laplacian, tolerance, dtype)
        return [Draws.fixed(series.SeriesOperator(matrix, row)) for row in fit.coefficients]

    @property
    def relation_adjacency(self) -> NormalizedAdjacency:
        return NORMALIZED.adjacency

    def power_series(self) -> tuple[NormalizedAdjacency, Array] | None:
        # A longer series would lose its digits when it is rewritten in powers.
        fit = self.fit_up_to(2.0, 1e-9).coefficients
        if not self.self_loops or fit.shape[1] > _HIGHEST_POWER + 1:
            return None
        powers = np.zeros_like(fit)
        for row, coefficients in zip(powers, fit, strict=True):
            # The series is in L - I, which is -M.
            found = chebyshev.cheb2poly(coefficients)
            row[: len(found)] = found * (-1.0) ** np.arange(len(found))
        return NORMALIZED.with_self_loops().adjacency, powers

    def part(self, parts: PartFactory) -> Any:
        return parts.curves(self)

    def to_data(self, largest: Callable[[], float]) -> dict[str, Any]:
        highest = None
        if (recurrence := self.recurrence()) is None:
            highest = 1.0 if self.relative else largest()
            fit = self.fit_up_to(highest, TRAINING_TOLERANCE)
            if fit.error > TRAINING_TOLERANCE:
                raise PassbandError(series.too_sharp(self.label, fit.error, TRAINING_TOLERANCE))
            recurrence = series.shifted_steps(fit.coefficients.shape[1], highest), fit.coefficients
        steps, mixing = recurrence
        return {
            "label": self.label,
            "parts": list(self.parts),
            "steps": np.asarray(steps, float).reshape(-1, 3).tolist(),
            "mixing": None if mixing is None else np.asarray(mixing, float).tolist(),
            "highest_frequency": None if self.relative else highest,
            "relative": bool(self.relative),
            "self_loops": bool(self.self_loops),
            "network": self.network._asdict(),
        }


@dataclass(frozen=True)
class PolynomialBasis(Basis):
    """A basis whose terms start from the identity and grow by ``a·Lx + b·x + c·previous``."""

    @abstractmethod
    def steps(self) -> Array:
        """One row ``(a, b, c)`` for each term after the first."""

    def mixing(self) -> Array | None:
        """Each support as a sum of terms, ``(supports, terms)``. By default each term is one."""
        return None

    def shapes(self, x: Array) -> Array:
        terms, mixing = series.terms_at(self.steps(), x), self.mixing()
        return terms if mixing is None else mixing @ terms

    def recurrence(self) -> tuple[Array, Array | None]:
        return self.steps(), self.mixing()
