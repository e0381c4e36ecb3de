from dataclasses import dataclass

from numpy.typing import DTypeLike

from passband.designs.base.design import Draws, SpatialSupport
from passband.graph.graph import Graph
from passband.graph.matrices import scaled_adjacency


@dataclass(frozen=True)
class Mean(SpatialSupport):
    """``C = (D+I)^-1 (A+I)``: the mean over a node and its neighbours."""

    name = "mean"

    def on(self, graph: Graph, dtype: DTypeLike, seed: int) -> list[Draws]:
        share = 1 / (graph.degrees + 1)
        return [Draws.fixed(scaled_adjacency(graph, share, 1, share, dtype, symmetric=False))]
