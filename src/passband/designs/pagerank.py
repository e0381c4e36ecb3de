from dataclasses import dataclass

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import check_between, check_count, check_flag
from passband.designs.base.basis import PolynomialBasis
from passband.designs.base.design import DefaultNetwork, SearchRange
from passband.designs.monomial import Monomial


@dataclass(frozen=True)
class PageRank(PolynomialBasis):
    """APPNP: ``order`` rounds of ``H ← (1 - α) Â H + α X``, with GCN's matrix Â. One support.

    With ``self_loops=False``, Â is ``I - L``, and the support is a curve of λ.
    """

    order: int = 10
    alpha: float = 0.1
    self_loops: bool = True

    name = "pagerank"
    network = DefaultNetwork("shared")
    simplicity = {"node": 20}
    search_ranges = {"alpha": SearchRange(0.1, 0.05, 0.5, 0.05)}

    def __post_init__(self) -> None:
        check_count("order", self.order, 0, 4095)
        check_between("alpha", self.alpha, 0, 1)
        check_flag("self_loops", self.self_loops)

    def steps(self) -> Array:
        return np.repeat(Monomial(1).steps(), self.order, axis=0)

    def mixing(self) -> Array:
        return pagerank_weights(self.order, self.alpha)[None]


def pagerank_weights(order: int, alpha: float) -> Array:
    """The weight of each power of the adjacency, from 0 to ``order``."""
    weights = (1.0 - alpha) ** np.arange(order + 1)
    weights[:-1] *= alpha
    return weights
