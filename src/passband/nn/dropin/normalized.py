"""GCN's matrix, which ``GCNConv`` and ``APPNP`` share."""

from typing import Any

from torch import Tensor

from passband.nn.dropin.base import DropIn
from passband.nn.inputs.edges import read_edges
from passband.nn.inputs.features import is_sparse
from passband.nn.inputs.matrices import adjacency, gcn_matrix
from passband.nn.ops.pattern import Matrix


class Normalized(DropIn):
    def matrix(self, x: Tensor, edge_index: Any, edge_weight: Any, loop: float) -> Matrix | None:
        """GCN's matrix for x, whose nodes are on the first axis.

        None if the layer was swapped and PyG would read this sparse matrix in another way.
        """
        follows_pyg = self.was_swapped and isinstance(edge_index, Tensor) and is_sparse(edge_index)
        if follows_pyg and (edge_weight is not None or edge_index.shape[0] != x.shape[0]):
            return None
        edges = read_edges(edge_index, edge_weight, x, reverse=self.is_reversed)
        if not self.normalize:
            return adjacency(edges)
        if follows_pyg and self.add_self_loops and len(edges.graph.pattern.own_loops):
            return None
        return gcn_matrix(edges, loop if self.add_self_loops else None)
