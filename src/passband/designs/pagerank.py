from dataclasses import dataclass

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import check_between, check_count
from passband.designs.base.design import PolynomialBasis
from passband.designs.monomial import Monomial


@dataclass(frozen=True)
class PageRank(PolynomialBasis):
    """APPNP: ``order`` rounds of ``h ← (1 - α)(1 - λ) h + α``, from h = 1. One support."""

    order: int = 10
    alpha: float = 0.1

    name = "pagerank"

    def __post_init__(self) -> None:
        check_count("order", self.order, 0, 4095)
        check_between("alpha", self.alpha, 0, 1)

    def steps(self) -> Array:
        return np.repeat(Monomial(1).steps(), self.order, axis=0)

    def mixing(self) -> Array:
        return pagerank_weights(self.order, self.alpha)[None]


def pagerank_weights(order: int, alpha: float) -> Array:
    """The weight of each power of the adjacency, from 0 to ``order``."""
    weights = (1.0 - alpha) ** np.arange(order + 1)
    weights[:-1] *= alpha
    return weights
