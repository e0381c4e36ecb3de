"""The supports of direction and edge types, all in one sparse product."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from passband.base.errors import PassbandError
from passband.designs.base.relational import RelationSupports
from passband.graph.graph import Graph
from passband.nn.inputs.features import project
from passband.nn.inputs.relations import listed_graph
from passband.nn.ops.pattern import Matrix, Pattern
from passband.nn.ops.sparse import step
from passband.nn.parts.part import Call, Part


class OnRelations(Part):
    design: RelationSupports

    def convolve(self, call: Call, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        graph = self._graph(call)
        key = "interleaved", self.design, weights.dtype
        matrix = graph.remember(key, lambda: self._interleaved(graph, weights))
        if weights.ndim == 3:
            sources = project(x, weights.transpose(0, 1).flatten(1)).unflatten(-1, (self.count, -1))
        else:
            sources = x.unsqueeze(-2) * weights
        return step(matrix, sources.movedim(-2, 1).flatten(0, 1), bias=bias)

    def operators(self, call: Call) -> list[Any]:
        return self._matrices(self._graph(call))

    def _graph(self, call: Call) -> Graph:
        edges = call.listed_edges
        if not self.design.uses_edge_weights:
            edges = edges._replace(weights=None)
        if torch.is_grad_enabled() and getattr(edges.weights, "requires_grad", False):
            raise PassbandError("with direction or types, edge weights have no gradient")
        return listed_graph(edges, call.edge_type, self.design.relations)

    def _matrices(self, graph: Graph) -> list[Any]:
        each: list[Any] = [draws.matrix(0) for draws in self.design.on(graph, np.float64, 0)]
        return [matrix.scipy for matrix in each]

    def _interleaved(self, graph: Graph, like: Tensor) -> Matrix:
        """Column ``j·count + s`` is column j of support s, to match the rows of ``x W_s``."""
        nodes, entries = graph.num_nodes, sp.hstack(self._matrices(graph), "csr").tocoo()
        support, source = np.divmod(entries.col, nodes)
        with torch.inference_mode(False):
            sources, targets = (
                torch.tensor(ends, dtype=torch.int32, device=like.device)
                for ends in (source * self.count + support, entries.row)
            )
            values = torch.tensor(entries.data, dtype=like.dtype, device=like.device)
        return Matrix(Pattern(sources, targets, (nodes, nodes * self.count)), values)
