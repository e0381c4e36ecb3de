from typing import Any

import torch
import torch_geometric.nn
from torch import Tensor

from passband.base.errors import PassbandError
from passband.nn.dropin.base import DropIn, output_dtype
from passband.nn.dropin.compiling import breaks_graph
from passband.nn.dropin.linears import leading_linear
from passband.nn.dropin.pairs import as_pair, bipartite_shape
from passband.nn.inputs.checks import check_features
from passband.nn.inputs.edges import read_edges
from passband.nn.inputs.features import dense, nodes_first, project, restored
from passband.nn.inputs.matrices import adjacency
from passband.nn.ops.dense import is_autocast
from passband.nn.ops.pattern import Matrix
from passband.nn.ops.sparse import step


class GINConv(torch_geometric.nn.GINConv, DropIn):
    """PyG's ``GINConv``: ``nn((A + (1 + ε) I) H)``, where ``train_eps=True`` learns ε.

    If ``nn`` starts with a linear module that narrows, the sum is taken on the narrow side of it.
    """

    def forward(self, x: Any, edge_index: Tensor, size: Any = None) -> Tensor:
        # Apart from the sum, so that ``torch.compile`` still sees the network.
        out, rest = self._sum(x, edge_index, size)
        for module in rest:
            out = module(out)
        return out

    @breaks_graph
    def _sum(self, x: Any, edge_index: Tensor, size: Any) -> tuple[Tensor, list[Any]]:
        """The sum, and what remains to be applied to it."""
        (sender, own), eps, node_dim, whole = as_pair(x), self.eps, self.node_dim, [self.nn]
        if self.is_for_pyg(edge_index, sender) or (self.is_reversed and own is not sender):
            out = self.propagate(edge_index, x=(sender, own), size=size)
            return out if own is None else out + (1 + eps) * own, whole

        check_features(sender)
        h = nodes_first(sender, node_dim)
        if own is not None and own is not sender:
            check_features(own)
        targets = None if own is None else own.shape[node_dim]
        shape = bipartite_shape(h.shape[0], targets, size, edge_index)
        matrix = adjacency(read_edges(edge_index, None, h, shape, self.is_reversed))
        dtype = output_dtype(sender, None if own is None else eps)
        if own is not sender:
            out = restored(step(matrix, dense(h)), dtype, node_dim)
            if own is not None and own.shape != out.shape:
                raise PassbandError(
                    f"the targets' x must have shape {tuple(out.shape)}, not {tuple(own.shape)}"
                )
            return out if own is None else out + (1 + eps) * dense(own), whole

        linear, rest = leading_linear(self.nn)
        if linear is not None and not is_autocast(h) and linear.weight.dtype is h.dtype:
            outputs, inputs = linear.weight.shape
            check_features(h, inputs, linear.weight)
            if outputs < inputs:
                out = self._with_own(matrix, project(h, linear.weight.T), linear.bias)
                return restored(out, dtype, node_dim), rest
        return restored(self._with_own(matrix, dense(h), None), dtype, node_dim), whole

    def _with_own(self, matrix: Matrix, h: Tensor, bias: Tensor | None) -> Tensor:
        eps = self.eps
        if eps.requires_grad and torch.is_grad_enabled():
            return step(matrix.with_diagonal((1 + eps.to(h.dtype)).expand(len(h))), h, bias=bias)
        return step(matrix, h, (1.0, 1.0 + float(eps.detach()), 0.0), bias=bias)
