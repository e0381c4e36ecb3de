"""Designs that take one weighted sum over each node's neighbours."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from passband.base.arrays import Array
from passband.designs.base.design import Design, Draws, PartFactory
from passband.graph.graph import Graph
from passband.graph.laplacians import NORMALIZED, Laplacian
from passband.graph.matrices import NormalizedAdjacency


@dataclass(frozen=True)
class Aggregation(Design):
    """A spatial design, ``C_s = a_s I + b_s M`` with ``M = D^target A D^source``.

    Attributes:
        degree_powers: The exponents ``target`` and ``source``.
    """

    degree_powers: ClassVar[tuple[float, float]] = (0.0, 0.0)

    def mixing(self) -> Array:
        """One row ``(a, b)`` for each support. By default there is one, M itself."""
        return np.array([[0.0, 1.0]])

    @property
    def adjacency(self) -> NormalizedAdjacency:
        return NormalizedAdjacency(*self.degree_powers, self.self_loops, self.uses_edge_weights)

    @property
    def relation_adjacency(self) -> NormalizedAdjacency:
        # The node itself gets a support of its own, as in R-GCN and Dir-GNN.
        return replace(self.adjacency, self_loops=False)

    def on(
        self, graph: Graph, dtype: DTypeLike, seed: int, laplacian: Laplacian = NORMALIZED
    ) -> list[Draws]:
        return [Draws.fixed(self.adjacency.matrix(graph, dtype, b, a)) for a, b in self.mixing()]

    def theory(self, frequencies: Array, degree: float) -> Array:
        own, neighbours = self.mixing().T[..., None]
        return own + neighbours * self.adjacency.on_regular_graph(frequencies, degree)

    def power_series(self) -> tuple[NormalizedAdjacency, Array]:
        return self.adjacency, self.mixing()

    def part(self, parts: PartFactory) -> Any:
        return parts.aggregation(self)
