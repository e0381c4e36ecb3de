from dataclasses import dataclass

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import check_count, check_flag
from passband.designs.base.basis import PolynomialBasis
from passband.designs.base.design import DefaultNetwork


@dataclass(frozen=True)
class Monomial(PolynomialBasis):
    """GPR-GNN: the powers ``Â^k`` of GCN's matrix, for k = 0..order.

    With ``self_loops=False`` they are the curves ``(1 - λ)^k``.
    """

    order: int = 10
    self_loops: bool = True

    name = "monomial"
    network = DefaultNetwork("shared")

    def __post_init__(self) -> None:
        check_count("order", self.order, 0, 255)
        check_flag("self_loops", self.self_loops)

    @property
    def parts(self) -> list[str]:
        return [f"A{k}" for k in range(self.order + 1)]

    def steps(self) -> Array:
        return np.tile([-1.0, 1.0, 0.0], (self.order, 1))
