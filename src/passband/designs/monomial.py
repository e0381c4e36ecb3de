from dataclasses import dataclass

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import check_count
from passband.designs.base.design import PolynomialBasis


@dataclass(frozen=True)
class Monomial(PolynomialBasis):
    """GPR-GNN: ``(1 - λ)^k`` for k = 0..order, the powers of the normalized adjacency."""

    order: int = 10

    name = "monomial"

    def __post_init__(self) -> None:
        check_count("order", self.order, 0, 255)

    @property
    def parts(self) -> list[str]:
        return [f"A{k}" for k in range(self.order + 1)]

    def steps(self) -> Array:
        return np.tile([-1.0, 1.0, 0.0], (self.order, 1))
