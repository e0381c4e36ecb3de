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
from passband.nn.inputs.features import is_sparse, widened
from passband.nn.ops.attention import attention
from passband.nn.ops.dense import mix
from passband.nn.ops.pattern import Matrix
from passband.nn.ops.sparse import step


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

        (h, at_targets), (of_source, of_target) = self._transform(*pair)
        targets = None if at_targets is None else len(at_targets)
        shape = bipartite_shape(len(h), targets, size, edge_index)
        if of_target is None:
            of_target = h.new_zeros(shape[0], heads)
        edges = attended(read_edges(edge_index, None, h, shape, reverse), self.add_self_loops)
        of_edge = self._edge_scores(edges, edge_index, edge_attr, min(shape))
        weights = attention(
            edges.pattern,
            self.negative_slope,
            of_source,
            of_target,
            None if of_edge is None else of_edge.to(h.dtype),
            private=not return_attention_weights,
        )
        if self.training and self.dropout > 0:
            mask = torch.nn.functional.dropout(torch.ones_like(weights), self.dropout)
            weights = weights * edges.from_listed(mask)

        dtype, bias = output_dtype(pair[0], self.att_src), self.bias
        bias = None if bias is None else widened(bias)
        is_averaged = heads > 1 and not self.concat
        out = step(Matrix(edges.pattern, weights), h, bias=None if is_averaged else bias)
        if is_averaged:
            out = out.view(-1, heads, self.out_channels).mean(1)
            out = out if bias is None else out + bias
        if self.res is not None and pair[1] is not None:
            out = out + apply_linear(self.res, pair[1])
        if return_attention_weights:
            listed = edges.edge_index(reverse).to(edge_index.dtype)
            return out.to(dtype), (listed, edges.to_listed(weights).to(dtype))
        return out.to(dtype)

    def _transform(self, x_src: Any, x_dst: Any) -> tuple[Any, Any]:
        """``W h`` at both ends, and both ends' scores for each head."""
        linears = (self.lin_src, self.lin_dst) if self.lin is None else (self.lin, self.lin)
        for linear, x in ((self.res, x_dst), (linears[0], x_src), (linears[1], x_dst)):
            if linear is not None and (x is not None or x_src is None):
                check_input(linear, x)
                if x.ndim != 2:
                    raise PassbandError(f"GATConv's x must have two axes, not {tuple(x.shape)}")
        h = apply_linear(linears[0], x_src)
        if x_dst is x_src and self.lin is not None:
            scores = mix(h, _scorer(torch.cat([self.att_src, self.att_dst])))
            return (h, h), scores.split(self.heads, 1)
        other = None if x_dst is None else apply_linear(linears[1], x_dst)
        of_other = None if other is None else mix(other, _scorer(self.att_dst))
        return (h, other), (mix(h, _scorer(self.att_src)), of_other)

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
        if not is_plain(linear):
            return mix(widened(linear(columns)), _scorer(self.att_edge))
        return mix(widened(columns), mix(widened(linear.weight).T, _scorer(self.att_edge)))


def _scorer(vectors: Tensor) -> Tensor:
    """From ``(n, heads, channels)``, the matrix that gives each head's n products with them."""
    count, heads, channels = vectors.shape
    blocks = torch.diag_embed(widened(vectors).permute(2, 0, 1), dim1=0, dim2=3)
    return blocks.reshape(heads * channels, count * heads)
