from dataclasses import dataclass

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import check_count
from passband.designs.base.basis import PolynomialBasis
from passband.designs.base.design import DefaultNetwork
from passband.graph import series


@dataclass(frozen=True)
class ChebyshevInterpolation(PolynomialBasis):
    """ChebNetII: polynomials that are 1 at one Chebyshev point of [0, 2] and 0 at the others.

    A layer's coefficients are then its response at those ``order + 1`` points, in ascending λ.
    """

    order: int = 10

    name = "chebnetii"
    network = DefaultNetwork("shared")

    def __post_init__(self) -> None:
        check_count("order", self.order, 0, 255)

    @property
    def parts(self) -> list[str]:
        return [f"x{j}" for j in range(self.order + 1)]

    def steps(self) -> Array:
        return series.shifted_steps(self.order + 1, 2)

    def mixing(self) -> Array:
        return series.to_coefficients(np.eye(self.order + 1)[::-1])
