from typing import Any

import torch
import torch_geometric.nn
from torch import Tensor
from torch_geometric.utils import add_self_loops, remove_self_loops

from passband.base.errors import PassbandError
from passband.nn.dropin.base import DropIn, output_dtype
from passband.nn.dropin.compiling import breaks_graph
from passband.nn.dropin.linears import apply_linear, check_input, is_plain
from passband.nn.dropin.pairs import as_pair, bipartite_shape
from passband.nn.inputs.attended import Attended, attended
from passband.nn.inputs.checks import check_floats
from passband.nn.inputs.edges import read_edges
from passband.nn.inputs.features import is_sparse, project, restored, widened
from passband.nn.ops.attention import AttentionInputs, attend, head_scores
from passband.nn.ops.masks import dropout_mask


class GATConv(torch_geometric.nn.GATConv, DropIn):
    """PyG's ``GATConv``: a softmax of ``LeakyReLU(aᵀ[W h_v ‖ W h_u])`` over v's edges, by head.

    It stores a number for each edge and head, and never a message. Given the same seed, ``dropout``
    drops the edges that PyG drops.
    """

    @breaks_graph
    def forward(
        self,
        x: Any,
        edge_index: Tensor,
        edge_attr: Tensor | None = None,
        size: Any = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        pair, heads, reverse = as_pair(x), self.heads, self.is_reversed
        is_matrix = isinstance(edge_index, Tensor) and is_sparse(edge_index)
        if (
            self.is_for_pyg(edge_index)
            or (is_matrix and (return_attention_weights or self.edge_dim or edge_index.dense_dim()))
            or (reverse and pair[1] is not pair[0])
        ):
            return super().forward(x, edge_index, edge_attr, size, return_attention_weights)

        linears = self._checked_linears(*pair)
        if self.prefers_pyg(pair[0], edge_index):
            targets = None if pair[1] is None else len(pair[1])
            shape = bipartite_shape(len(pair[0]), targets, size, edge_index)
            listed, _ = self.edges_for_pyg(pair[0], edge_index, None, shape)
            size = shape[::-1] if is_matrix else size
            return super().forward(x, listed, edge_attr, size, return_attention_weights)

        h, vectors, of_target = self._transform(linears, *pair)
        targets = None if pair[1] is None else (h if of_target is None else of_target).shape[0]
        shape = bipartite_shape(h.shape[0], targets, size, edge_index)
        if targets is None:
            of_target = h.new_zeros(shape[0], heads)
        edges = attended(read_edges(edge_index, None, h, shape, reverse), self.add_self_loops)
        of_edge, mask = self._edge_scores(edges, edge_index, edge_attr, min(shape)), None
        if self.training and self.dropout > 0:
            ones = h.new_ones(edges.pattern.size, heads)
            mask = dropout_mask(ones, self.dropout)
            mask = torch.nn.functional.dropout(ones, self.dropout) if mask is None else mask
            mask = edges.from_listed(mask)

        dtype, bias = output_dtype(pair[0], self.att_src), self.bias
        bias = None if bias is None else widened(bias)
        is_averaged = heads > 1 and not self.concat
        inputs = AttentionInputs(
            h, vectors, of_target, of_edge, mask, None if is_averaged else bias
        )
        out, weights = attend(edges.pattern, self.negative_slope, inputs)
        if is_averaged:
            out = out.view(-1, heads, self.out_channels).mean(1)
            out = out if bias is None else out + bias
        if self.res is not None and pair[1] is not None:
            out = out + apply_linear(self.res, pair[1])
        if return_attention_weights:
            listed = edges.edge_index(reverse).to(edge_index.dtype)
            return out.to(dtype), (listed, edges.to_listed(weights).to(dtype))
        return restored(out, dtype)

    def _checked_linears(self, x_src: Any, x_dst: Any) -> tuple[Any, Any]:
        """The linear modules for the sources and the targets, after checking x against them."""
        linears = (self.lin_src, self.lin_dst) if self.lin is None else (self.lin, self.lin)
        for linear, x in ((self.res, x_dst), (linears[0], x_src), (linears[1], x_dst)):
            if linear is not None and (x is not None or x_src is None):
                check_input(linear, x)
                if x.ndim != 2:
                    raise PassbandError(f"GATConv's x must have two axes, not {tuple(x.shape)}")
        return linears

    def _transform(
        self, linears: tuple[Any, Any], x_src: Tensor, x_dst: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """The ``h``, ``vectors`` and ``of_target`` of ``AttentionInputs``."""
        h = apply_linear(linears[0], x_src)
        if x_dst is x_src and self.lin is not None:
            return h, widened(torch.cat([self.att_src, self.att_dst])), None
        if x_dst is None:
            return h, widened(self.att_src), None
        return h, widened(self.att_src), _scores(linears[1], x_dst, self.att_dst)

    def _edge_scores(
        self, edges: Attended, edge_index: Tensor, edge_attr: Any, loops: int
    ) -> Tensor | None:
        linear = self.lin_edge
        if edge_attr is None or linear is None:
            return None
        check_floats("edge_attr", edge_attr, edge_index)
        count, width = edge_index.shape[1], self.edge_dim
        columns = edge_attr.unsqueeze(1) if edge_attr.ndim == 1 else edge_attr
        if columns.ndim != 2 or len(columns) != count or 0 < width != columns.shape[1]:
            raise PassbandError(
                f"edge_attr must have shape ({count}, {width}), not {tuple(edge_attr.shape)}"
            )
        check_input(linear, columns)
        if self.add_self_loops:
            without = remove_self_loops(edge_index.long(), edge_attr)
            edge_attr = add_self_loops(*without, self.fill_value, loops)[1]
        columns = edges.from_listed(edge_attr.reshape(-1, columns.shape[1]))
        return _scores(linear, columns, self.att_edge)


def _scores(linear: Any, x: Tensor, vectors: Tensor) -> Tensor:
    """Each head's product of ``linear(x)`` with its vector.

    Where it can, it multiplies the vectors into the weight first, and never forms ``linear(x)``.
    """
    if not is_plain(linear):
        return head_scores(widened(linear(x)), widened(vectors))[0]
    return project(widened(x), head_scores(widened(linear.weight).T, widened(vectors))[0])
