from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from passband.base.errors import check_count
from passband.nn.bruna import FreeSpectralConv
from passband.nn.curve import SpectralFilter
from passband.nn.dropin.gat import GATConv
from passband.nn.dropin.gin import GINConv
from passband.nn.inputs.features import dense
from passband.nn.models.architecture import Architecture
from passband.nn.models.layers import Dense, graph_layers
from passband.nn.ops.dropout import dropout
from passband.nn.spectral import SpectralConv

_EMBEDDING_WIDTH = 64


class Network(torch.nn.Module):
    """A whole model of any design: what ``train`` trains.

    Layers are followed by a ReLU; GAT's by an ELU, and GIN's by a ReLU and batch normalization.

    Args:
        model, settings: As in ``train``: ``hidden``, ``mode``, ``dropout``, ``pooling`` and so on.
        embed: x holds numbers of nodes, and each has learned features. The number ``in_channels``
            stands for an unknown node.
        graph: For "bruna", the graph that it is tied to.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        model: str = "gcn",
        *,
        embed: bool = False,
        graph: Any = None,
        **settings: Any,
    ) -> None:
        super().__init__()
        check_count("in_channels", in_channels, 1)
        check_count("out_channels", out_channels, 1)
        self.shape = shape = Architecture(model=model, **settings)
        self.embedding = None
        if embed:
            self.embedding = torch.nn.Embedding(in_channels + 1, _EMBEDDING_WIDTH, in_channels)
            self.embedding.weight.data.mul_(0.1)
            in_channels = _EMBEDDING_WIDTH
        widths = [in_channels, *shape.hidden, *[out_channels] * (not shape.has_head)]
        self.layers = torch.nn.ModuleList(graph_layers(shape, widths, graph))
        is_normalized = shape.residual or isinstance(self.layers[0], GINConv)
        norm = torch.nn.LayerNorm if shape.residual else torch.nn.BatchNorm1d
        self.norms = torch.nn.ModuleList(map(norm, shape.hidden * is_normalized))
        ends = [widths[-1], *(shape.head or ()), out_channels] if shape.has_head else []
        self.head = torch.nn.ModuleList(Dense(*pair) for pair in pairwise(ends))
        self.head_norm = None
        if shape.head_norm:
            self.head_norm = torch.nn.BatchNorm1d(widths[-1], eps=1e-8, affine=False)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor | None,
        edge_weight: Tensor | None = None,
        batch: Tensor | None = None,
        lambda_max: Tensor | None = None,
    ) -> Tensor:
        """Logits or values. As in PyG, GAT and GIN take no notice of edge weights.

        In the mode "once", x may be rows of the first layer's ``filtered``, with no ``edge_index``.
        """
        shape, layers = self.shape, list[Any](self.layers)
        x = x if self.embedding is None else self.embedding(x)
        x = dropout(x, shape.input_dropout * self.training)
        for index, layer in enumerate(layers):
            following = layers[index + 1] if index + 1 < len(layers) else None
            before = x
            if edge_index is None and shape.mode == "once" and not index:
                x = torch.addmm(layer.bias, x.flatten(1), layer.weight.flatten(0, -2))
            elif isinstance(layer, SpectralConv):
                x = layer(x, edge_index, edge_weight, batch, lambda_max)
            elif isinstance(layer, FreeSpectralConv):
                x = layer(x, edge_index, edge_weight)
            else:
                x = layer(x) if isinstance(layer, Dense) else layer(x, edge_index)
            if isinstance(following, SpectralFilter):
                x = dropout(x, shape.filter_dropout * self.training)
            elif following is not None or shape.has_head:
                rate = shape.dropout * (self.training and following is not None)
                x = self._activate(dense(x), before, index, rate)
        if shape.pooling:
            x = _pool(x, batch, shape.pooling)
        x = x if self.head_norm is None else self.head_norm(x)
        for index, layer in enumerate(self.head):
            x = layer(x.relu() if index and not shape.linear_head else x)
        return x

    def _activate(self, x: Tensor, before: Tensor, index: int, rate: float) -> Tensor:
        layer = self.layers[index]
        if self.shape.residual and index < len(self.norms):
            x = x + before if index and before.shape == x.shape else x
            return dropout(self.norms[index](x), rate, relu=True)
        if isinstance(layer, GATConv):
            return dropout(torch.nn.functional.elu(x), rate)
        if isinstance(layer, GINConv):
            return dropout(self.norms[index](x.relu()), rate)
        return dropout(x, rate, relu=True)


def _pool(x: Tensor, batch: Tensor | None, how: str) -> Tensor:
    if batch is not None:
        return scatter(x, batch.long(), -2, reduce=how)
    return getattr(x, "amax" if how == "max" else how)(-2, keepdim=x.ndim == 2)
