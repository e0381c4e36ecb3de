from dataclasses import dataclass
from math import comb

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import check_count
from passband.designs.base.basis import PolynomialBasis
from passband.designs.base.design import DefaultNetwork
from passband.graph import series


@dataclass(frozen=True)
class Bernstein(PolynomialBasis):
    """BernNet: ``C(K, k) (λ/2)^k (1 - λ/2)^(K-k)`` for k = 0..K, where K is the order.

    They are rewritten in Chebyshev polynomials, so all of them together take K products.
    """

    order: int = 10

    name = "bernstein"
    network = DefaultNetwork("shared")
    simplicity = {"node": 60, "graph": 85}

    def __post_init__(self) -> None:
        check_count("order", self.order, 0, 255)

    @property
    def parts(self) -> list[str]:
        return [f"b{k}" for k in range(self.order + 1)]

    def shapes(self, x: Array) -> Array:
        order, t = self.order, x / 2
        return np.array([comb(order, k) * t**k * (1 - t) ** (order - k) for k in range(order + 1)])

    def steps(self) -> Array:
        return series.shifted_steps(self.order + 1, 2)

    def mixing(self) -> Array:
        return series.to_coefficients(self.shapes(series.points(self.order + 1) + 1))
