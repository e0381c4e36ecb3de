from dataclasses import dataclass

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import check_count
from passband.filters.series import chebyshev_steps
from passband.filters.support import PolynomialBasis


@dataclass(frozen=True)
class Chebyshev(PolynomialBasis):
    """ChebNet: ``Φ_k = T_k(2λ/λmax - 1)`` for k below ``terms``, with the graph's true λmax."""

    terms: int = 5

    name = "chebnet"
    relative = True

    def __post_init__(self) -> None:
        check_count("terms", self.terms, 1, 256)

    @property
    def parts(self) -> list[str]:
        return [f"T{k}" for k in range(self.terms)]

    def steps(self) -> Array:
        a, b, c = chebyshev_steps(self.terms).T
        # a·(2x - 1) + b, for x = λ/λmax.
        return np.column_stack([2 * a, b - a, c])
