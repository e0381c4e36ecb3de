from contextlib import nullcontext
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
from passband.nn.inputs.features import dense, is_sparse, nodes_first, project, restored
from passband.nn.inputs.matrices import adjacency
from passband.nn.lazy.between import BetweenLayers
from passband.nn.ops.dense import is_autocast
from passband.nn.ops.pattern import Matrix
from passband.nn.ops.polynomial import polynomial
from passband.nn.ops.sparse import step


class GINConv(torch_geometric.nn.GINConv, DropIn):
    """PyG's ``GINConv``: ``nn((A + (1 + ε) I) H)``, where ``train_eps=True`` learns ε.

    If ``nn`` starts with a linear module, that is applied in the same pass as the sum.
    """

    gains_on_small_graphs = False

    def forward(self, x: Any, edge_index: Tensor, size: Any = None) -> Tensor:
        # ``nn`` runs outside ``_sum``, so that ``torch.compile`` can still compile it.
        out, rest = self._sum(x, edge_index, size)
        with BetweenLayers() if self.was_swapped else nullcontext():
            for module in rest:
                out = module(out)
        return out

    @breaks_graph
    def _sum(self, x: Any, edge_index: Tensor, size: Any) -> tuple[Tensor, list[Any]]:
        """The sum over each node and its neighbours, and the modules still to be applied to it."""
        (sender, own), eps, node_dim, whole = as_pair(x), self.eps, self.node_dim, [self.nn]
        if self.is_for_pyg(edge_index, sender) or (self.is_reversed and own is not sender):
            return self._pyg_sum(sender, own, edge_index, size), whole

        check_features(sender)
        h = nodes_first(sender, node_dim)
        if own is not None and own is not sender:
            check_features(own)
        targets = None if own is None else own.shape[node_dim]
        shape = bipartite_shape(h.shape[0], targets, size, edge_index)
        if self.prefers_pyg(sender, edge_index):
            return self._sum_on_device(sender, own, edge_index, size, shape)
        matrix = adjacency(read_edges(edge_index, None, h, shape, self.is_reversed))
        dtype = output_dtype(sender, None if own is None else eps)
        if own is not sender:
            out = restored(step(matrix, dense(h)), dtype, node_dim)
            if own is not None and own.shape != out.shape:
                raise PassbandError(
                    f"the targets' x must have shape {tuple(out.shape)}, not {tuple(own.shape)}"
                )
            return out if own is None else out + (1 + eps) * dense(own), whole

        linear, rest = self._first_linear(h)
        if linear is not None and h.ndim == 2 and not (is_sparse(h) or self._learns_eps()):
            steps = ((1.0, 1.0 + float(eps.detach()), 0.0),)
            return polynomial(matrix, steps, h, linear.weight.t()[None], linear.bias), rest
        if linear is not None and _reduces(linear):
            out = self._with_own(matrix, project(h, linear.weight.T), linear.bias)
            return restored(out, dtype, node_dim), rest
        return restored(self._with_own(matrix, dense(h), None), dtype, node_dim), whole

    def _pyg_sum(self, sender: Any, own: Any, edge_index: Tensor, size: Any) -> Tensor:
        out = self.propagate(edge_index, x=(sender, own), size=size)
        return out if own is None else out + (1 + self.eps) * own

    def _sum_on_device(
        self, sender: Tensor, own: Any, edge_index: Tensor, size: Any, shape: tuple[int, int]
    ) -> tuple[Tensor, list[Any]]:
        """``_sum`` through PyG's code, which takes only dense features."""
        if not (isinstance(edge_index, Tensor) and is_sparse(edge_index)):
            edge_index, _ = self.edges_for_pyg(sender, edge_index, None, shape)
        if own is sender and is_sparse(sender):
            # A bag of words may be too large to make dense, or to copy for each edge.
            linear, rest = self._first_linear(sender)
            if linear is not None and _reduces(linear):
                h = sender @ linear.weight.T
                out = self._pyg_sum(h, h, edge_index, size)
                return out if linear.bias is None else out + linear.bias, rest
        h = dense(sender)
        own = h if own is sender else None if own is None else dense(own)
        return self._pyg_sum(h, own, edge_index, size), [self.nn]

    def _first_linear(self, h: Tensor) -> tuple[Any, list[Any]]:
        """The first module of ``nn`` and the others, if its weight can be used directly."""
        linear, rest = leading_linear(self.nn)
        if linear is None or is_autocast(h) or linear.weight.dtype is not h.dtype:
            return None, []
        check_features(h, linear.weight.shape[1], linear.weight)
        return linear, rest

    def _learns_eps(self) -> bool:
        return self.eps.requires_grad and torch.is_grad_enabled()

    def _with_own(self, matrix: Matrix, h: Tensor, bias: Tensor | None) -> Tensor:
        """``(A + (1 + ε) I) h + bias``."""
        eps = self.eps
        if self._learns_eps():
            return step(matrix.with_diagonal((1 + eps.to(h.dtype)).expand(len(h))), h, bias=bias)
        return step(matrix, h, (1.0, 1.0 + float(eps.detach()), 0.0), bias=bias)


def _reduces(linear: Any) -> bool:
    return linear.weight.shape[0] < linear.weight.shape[1]
