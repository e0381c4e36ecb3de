from dataclasses import dataclass

from numpy.typing import DTypeLike

from passband.base.arrays import Array
from passband.designs.base.design import Draws, SpatialSupport
from passband.graph.graph import Graph
from passband.graph.matrices import scaled_adjacency


@dataclass(frozen=True)
class GCN(SpatialSupport):
    """``C = (D+I)^-1/2 (A+I) (D+I)^-1/2``. On a p-regular graph, ``1 - λp/(p+1)``."""

    name = "gcn"

    def on(self, graph: Graph, dtype: DTypeLike, seed: int) -> list[Draws]:
        scale = (graph.degrees + 1) ** -0.5
        return [Draws.fixed(scaled_adjacency(graph, scale, scale, scale**2, dtype, symmetric=True))]

    def theory(self, frequencies: Array, degree: float) -> Array:
        return 1 - frequencies * degree / (degree + 1)
