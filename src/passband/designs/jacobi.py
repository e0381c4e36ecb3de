from dataclasses import dataclass

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import check_between, check_count
from passband.designs.base.basis import PolynomialBasis
from passband.designs.base.design import DefaultNetwork


@dataclass(frozen=True)
class Jacobi(PolynomialBasis):
    """JacobiConv: ``P_k^(a,b)(1 - λ)`` for k = 0..order, orthogonal under ``λ^a (2 - λ)^b``."""

    order: int = 10
    a: float = 1.0
    b: float = 1.0

    name = "jacobi"
    network = DefaultNetwork("channel")
    simplicity = {"node": 50}
    always_searched = ("node",)

    def __post_init__(self) -> None:
        check_count("order", self.order, 0, 255)
        check_between("a", self.a, -1, 1e6)
        check_between("b", self.b, -1, 1e6)

    @property
    def parts(self) -> list[str]:
        return [f"P{k}" for k in range(self.order + 1)]

    def steps(self) -> Array:
        a, b = self.a, self.b
        rows = [np.array([a + b + 2, a - b, 0]) / 2]
        for k in range(2, self.order + 1):
            s = 2 * k + a + b
            terms = (
                (s - 1) * s * (s - 2),
                (s - 1) * (a - b) * (a + b),
                -2 * s * (k + a - 1) * (k + b - 1),
            )
            rows.append(np.divide(terms, 2 * k * (k + a + b) * (s - 2)))
        slope, offset, earlier = np.array(rows)[: self.order].T
        # slope·z + offset, for z = 1 - λ.
        return np.column_stack([-slope, slope + offset, earlier])
