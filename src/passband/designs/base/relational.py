"""Further supports for a design: one for each direction and type of edge."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from passband.base.errors import PassbandError
from passband.designs.base.design import Design, Draws, PartFactory
from passband.graph.graph import Graph
from passband.graph.laplacians import NORMALIZED, Laplacian
from passband.graph.relations import Relations
from passband.kernels.sparse import SparseMatrix


@dataclass(frozen=True)
class RelationSupports(Design):
    """One support for each relation, made in the design's way, after the identity if it has one."""

    design: Design = field(repr=False)
    relations: Relations = field(repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "uses_edge_weights", self.design.uses_edge_weights)

    @property
    def label(self) -> str:
        return self.design.label

    @property
    def parts(self) -> list[str]:
        return ["self", *self.relations.names] if self.has_identity else self.relations.names

    def draw_count(self, graph: Graph) -> int:
        return self.design.draw_count(graph)

    def on(
        self, graph: Graph, dtype: DTypeLike, seed: int, laplacian: Laplacian = NORMALIZED
    ) -> list[Draws]:
        found = [self.design.on_relation(r, graph, dtype, seed) for r in self.relations.of(graph)]
        if not self.has_identity:
            return found
        none = np.zeros(graph.num_nodes + 1, np.int32)
        ones = np.ones(graph.num_nodes, dtype)
        return [Draws.fixed(SparseMatrix(none, none[:0], ones[:0], ones, symmetric=True)), *found]

    def part(self, parts: PartFactory) -> Any:
        if not self.design.network.is_linear:
            # This raises for a design that has a layer of its own.
            self.design.part(parts)
        return parts.relations(self)

    @property
    def has_identity(self) -> bool:
        """Whether the design sees the node itself, which the relations would otherwise lose."""
        adjacency, series = self.design.relation_adjacency, self.design.power_series()
        if self.design.has_curves or series is None or (adjacency and adjacency.self_loops):
            return False
        return bool(series[0].self_loops or series[1][:, 0].any())


def with_relations(design: Design, relations: Relations) -> list[Design]:
    """A basis keeps its curves of the undirected graph. A spatial design's sum is split up."""
    if not (relations and design.uses_graph):
        return [design]
    if not design.takes_relations:
        raise PassbandError(f"{design.label} has no supports for direction or for types of edge")
    further = RelationSupports(design, relations)
    return [design, further] if design.has_curves else [further]
