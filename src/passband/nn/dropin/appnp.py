import torch_geometric.nn
from torch import Tensor

from passband.designs.pagerank import pagerank_weights
from passband.nn import compat
from passband.nn.dropin.base import output_dtype
from passband.nn.dropin.compiling import breaks_graph
from passband.nn.dropin.normalized import Normalized
from passband.nn.inputs.checks import check_features
from passband.nn.inputs.features import dense, nodes_first, restored
from passband.nn.ops.polynomial import polynomial
from passband.nn.ops.sparse import PRODUCT


class APPNP(torch_geometric.nn.APPNP, Normalized):
    """PyG's ``APPNP``: K rounds of ``H ← (1 - α) Â H + α X``, with GCN's matrix Â.

    In training with ``dropout``, the matrix changes from round to round, so PyG's code runs.
    """

    @breaks_graph
    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        check_features(x)
        x, matrix = dense(x), None
        is_fixed = not ((self.training and self.dropout > 0) or isinstance(self.alpha, Tensor))
        if is_fixed and not self.is_for_pyg(edge_index, edge_weight):
            if self.prefers_pyg(x, edge_index, edge_weight):
                edge_index, edge_weight = self.edges_for_pyg(x, edge_index, edge_weight)
            else:
                h = nodes_first(x, self.node_dim)
                matrix = self.matrix(h, edge_index, edge_weight, 1.0)
        if matrix is None:
            compat.forget_cached(self)
            return super().forward(x, edge_index, edge_weight)
        weights = h.new_tensor(pagerank_weights(self.K, self.alpha)[:, None])
        out = polynomial(matrix, (PRODUCT,) * self.K, h, weights)
        return restored(out, output_dtype(x, edge_weight), self.node_dim)
