"""GCN's matrix, for the two layers that PyG builds on it."""

from typing import Any

from torch import Tensor

from passband.nn.dropin.base import DropIn
from passband.nn.inputs.edges import read_edges
from passband.nn.inputs.features import is_sparse
from passband.nn.inputs.matrices import adjacency, gcn_matrix
from passband.nn.ops.pattern import Matrix


class Normalized(DropIn):
    def matrix(self, x: Tensor, edge_index: Any, edge_weight: Any, loop: float) -> Matrix | None:
        """The matrix for x, whose nodes come first. None where ``accelerate`` must follow PyG."""
        keeps_quirks = self.was_swapped and isinstance(edge_index, Tensor) and is_sparse(edge_index)
        if keeps_quirks and (edge_weight is not None or edge_index.shape[0] != x.shape[0]):
            return None
        edges = read_edges(edge_index, edge_weight, x, reverse=self.is_reversed)
        if not self.normalize:
            return adjacency(edges)
        if keeps_quirks and self.add_self_loops and len(edges.graph.pattern.own_loops):
            return None
        return gcn_matrix(edges, loop if self.add_self_loops else None)

    def forget_graph(self) -> None:
        """Keep PyG's code from using an old graph."""
        self._cached_edge_index = self._cached_adj_t = None
