import torch
import torch_geometric.nn
from torch import Tensor

from passband.base.errors import PassbandError
from passband.nn import compat
from passband.nn.dropin.base import output_dtype
from passband.nn.dropin.compiling import breaks_graph
from passband.nn.dropin.linears import apply_linear, check_input, is_plain
from passband.nn.dropin.normalized import Normalized
from passband.nn.dropin.pairs import PAIR_TYPES
from passband.nn.inputs.features import is_sparse, nodes_first, restored, widened
from passband.nn.ops.dense import is_autocast
from passband.nn.ops.polynomial import polynomial
from passband.nn.ops.sparse import PRODUCT, step


class GCNConv(torch_geometric.nn.GCNConv, Normalized):
    """PyG's ``GCNConv``: ``D^-1/2 (A + I) D^-1/2 H W``.

    The graph is always cached and never stale, whatever ``cached`` says. ``improved=True`` works
    without edge weights too, and a sparse matrix keeps its own loops as an ``edge_index`` does.
    """

    @breaks_graph
    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        if isinstance(x, PAIR_TYPES):
            raise PassbandError("GCNConv takes one x, not a pair for a bipartite graph")
        linear, node_dim, matrix = self.lin, self.node_dim, None
        check_input(linear, x)
        if not self.is_for_pyg(edge_index, edge_weight):
            if self.prefers_pyg(x, edge_index, edge_weight):
                edge_index, edge_weight = self.edges_for_pyg(x, edge_index, edge_weight)
            else:
                h = nodes_first(x, node_dim)
                matrix = self.matrix(h, edge_index, edge_weight, 2.0 if self.improved else 1.0)
        if matrix is None:
            compat.forget_cached(self)
            is_list = isinstance(edge_index, Tensor) and not is_sparse(edge_index)
            if self.improved and edge_weight is None and is_list:
                edge_weight = torch.ones_like(edge_index[0], dtype=x.dtype)
            return super().forward(x, edge_index, edge_weight)

        bias = None if self.bias is None else widened(self.bias)
        if is_plain(linear) and not (is_autocast(x) or is_sparse(x)):
            out = polynomial(matrix, (PRODUCT,), h, widened(linear.weight).t().unsqueeze(0), bias)
        else:
            out = step(matrix, nodes_first(apply_linear(linear, x), node_dim), bias=bias)
        return restored(out, output_dtype(x, self.bias, edge_weight), node_dim)
