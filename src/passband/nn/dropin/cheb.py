from functools import cache
from typing import Any

import torch
import torch_geometric.nn
from torch import Tensor

from passband.graph.series import chebyshev_steps
from passband.nn.dropin.base import DropIn
from passband.nn.dropin.compiling import breaks_graph
from passband.nn.dropin.linears import check_input, is_plain
from passband.nn.filtering import Series, apply_series
from passband.nn.inputs.checks import check_batch, read_lambda_max
from passband.nn.inputs.edges import read_edges
from passband.nn.inputs.features import dense, nodes_first, restored, widened
from passband.nn.inputs.matrices import default_lambda_max, scaled_laplacian
from passband.nn.ops.pattern import Pattern
from passband.nn.ops.sparse import Steps, as_steps


class ChebConv(torch_geometric.nn.ChebConv, DropIn):
    """PyG's ``ChebConv``: ``Σ_k T_k(2L/λmax - I) H W_k`` over K terms.

    With ``normalization=None``, the default λmax is that of each graph in ``batch`` taken alone.
    """

    @breaks_graph
    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        batch: Tensor | None = None,
        lambda_max: Any = None,
    ) -> Tensor:
        lins = list(self.lins)
        for linear in lins:
            check_input(linear, x)
        runs_pyg = self.is_for_pyg(edge_index) or not all(map(is_plain, lins))
        if not runs_pyg and self.prefers_pyg(x, edge_index, edge_weight):
            runs_pyg, x = True, dense(x)
            edge_index, edge_weight = self.edges_for_pyg(x, edge_index, edge_weight)
        if runs_pyg:
            if lambda_max is None and self.normalization is None:
                lambda_max = self._default_lambda_max(x, edge_index, edge_weight, batch)
            return super().forward(x, edge_index, edge_weight, batch, lambda_max)

        weights = torch.stack([linear.weight for linear in lins]).mT
        dtype, x = weights.dtype, nodes_first(x, self.node_dim)
        check_batch(batch, x)
        edges = read_edges(edge_index, edge_weight, x)
        matrix = scaled_laplacian(edges, self.normalization, read_lambda_max(lambda_max, x), batch)
        series = Series(matrix.T if self.is_reversed else matrix, _steps(len(lins)))
        bias = None if self.bias is None else widened(self.bias)
        return restored(apply_series(series, x, widened(weights), bias), dtype, self.node_dim)

    def _default_lambda_max(
        self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None, batch: Tensor | None
    ) -> Tensor:
        nodes = x.shape[self.node_dim]
        weights = x.new_ones(edge_index.shape[1]) if edge_weight is None else edge_weight
        pattern = Pattern(edge_index[0], edge_index[1], (nodes, nodes))
        bound = default_lambda_max(pattern, weights, None, batch)
        return bound.masked_fill(bound == 0, 1)


@cache
def _steps(terms: int) -> Steps:
    return as_steps(chebyshev_steps(terms))
