from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from passband.base.arrays import Array
from passband.base.errors import check_between
from passband.designs.base.design import Draws, SpatialSupport
from passband.graph.graph import Graph
from passband.graph.matrices import scaled_adjacency


@dataclass(frozen=True)
class GIN(SpatialSupport):
    """``C = A + (1+ε) I``. On a p-regular graph, ``p + 1 + ε - pλ``."""

    eps: float = 0.0

    name = "gin"

    def __post_init__(self) -> None:
        check_between("eps", self.eps, -np.inf, np.inf)

    def on(self, graph: Graph, dtype: DTypeLike, seed: int) -> list[Draws]:
        return [Draws.fixed(scaled_adjacency(graph, 1, 1, 1 + self.eps, dtype, symmetric=True))]

    def theory(self, frequencies: Array, degree: float) -> Array:
        return degree + 1 + self.eps - degree * frequencies
