from typing import Any

import torch
import torch_geometric.nn
from torch import Tensor

from passband.base.errors import PassbandError
from passband.nn.dropin.base import DropIn, output_dtype
from passband.nn.dropin.compiling import breaks_graph
from passband.nn.dropin.pairs import as_pair, bipartite_shape
from passband.nn.inputs.checks import check_features
from passband.nn.inputs.edges import read_edges
from passband.nn.inputs.features import dense, nodes_first, restored
from passband.nn.inputs.matrices import adjacency
from passband.nn.ops.sparse import step


class GINConv(torch_geometric.nn.GINConv, DropIn):
    """PyG's ``GINConv``: ``nn((A + (1 + ε) I) H)``, where ``train_eps=True`` learns ε."""

    def forward(self, x: Any, edge_index: Tensor, size: Any = None) -> Tensor:
        # Apart from the sum, so that ``torch.compile`` still sees the network.
        return self.nn(self._sum(x, edge_index, size))

    @breaks_graph
    def _sum(self, x: Any, edge_index: Tensor, size: Any) -> Tensor:
        (sender, own), eps, node_dim = as_pair(x), self.eps, self.node_dim
        if self.is_for_pyg(edge_index, sender) or (self.is_reversed and own is not sender):
            out = self.propagate(edge_index, x=(sender, own), size=size)
            return out if own is None else out + (1 + eps) * own

        check_features(sender)
        h = nodes_first(dense(sender), node_dim)
        if own is not None and own is not sender:
            check_features(own)
        targets = None if own is None else own.shape[node_dim]
        shape = bipartite_shape(h.shape[0], targets, size, edge_index)
        matrix = adjacency(read_edges(edge_index, None, h, shape, self.is_reversed))
        dtype = output_dtype(sender, None if own is None else eps)
        if own is sender:
            if eps.requires_grad and torch.is_grad_enabled():
                out = step(matrix.with_diagonal((1 + eps.to(h.dtype)).expand(len(h))), h)
            else:
                out = step(matrix, h, (1.0, 1.0 + float(eps.detach()), 0.0))
            return restored(out, dtype, node_dim)
        out = restored(step(matrix, h), dtype, node_dim)
        if own is not None and own.shape != out.shape:
            raise PassbandError(
                f"the targets' x must have shape {tuple(out.shape)}, not {tuple(own.shape)}"
            )
        return out if own is None else out + (1 + eps) * dense(own)
