"""A whole network of any design."""

from itertools import pairwise
from typing import Any, Unpack

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from passband.base.errors import check_count
from passband.base.settings import checked, defaults, takes
from passband.designs.base.design import Design
from passband.designs.registry import resolve
from passband.nn.inputs.features import dense
from passband.nn.models.architecture import Architecture
from passband.nn.models.layers import Dense, graph_layers
from passband.nn.models.settings import NetworkSettings
from passband.nn.ops.dropout import dropout

EMBEDDING_WIDTH = 64


@takes(NetworkSettings)
class Network(torch.nn.Module):
    """A whole model of any design: what ``train`` trains.

    Layers are followed by a ReLU; GAT's by an ELU, and GIN's by a ReLU and batch normalization.

    Args:
        model: A design, or its name. The settings after it are those of ``train``; here they
            default to the mode "full", one hidden layer of 64 and no dropout.
        embed: x holds numbers of nodes, and each has learned features. The number ``in_channels``
            stands for an unknown node.
        extra_channels: With ``embed``, the width of ``extra``: given features beside the learned.
        graph: For "bruna", the graph that it is tied to.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        model: str | Design = "gcn",
        *,
        embed: bool = False,
        extra_channels: int = 0,
        graph: Any = None,
        **settings: Unpack[NetworkSettings],
    ) -> None:
        super().__init__()
        check_count("in_channels", in_channels, 1)
        check_count("out_channels", out_channels, 1)
        settings = defaults(NetworkSettings) | checked(NetworkSettings, settings)
        self.shape = shape = Architecture(resolve(model, "model"), settings)
        self.embedding = node_embedding(in_channels) if embed else None
        widths = [EMBEDDING_WIDTH + extra_channels if embed else in_channels, *shape.hidden]
        layers = graph_layers(shape, widths if shape.has_head else [*widths, out_channels], graph)
        self.layers = torch.nn.ModuleList(layer.module for layer in layers)
        self._graph_arguments = [layer.graph_arguments for layer in layers]
        is_normalized = settings["residual"] or shape.design.network.batch_norm
        norm = torch.nn.LayerNorm if settings["residual"] else torch.nn.BatchNorm1d
        self.norms = torch.nn.ModuleList(map(norm, shape.hidden if is_normalized else ()))
        head: Any = settings["head"] or ()
        ends = [widths[-1], *head, out_channels] if shape.has_head else []
        self.head = torch.nn.ModuleList(Dense(*pair) for pair in pairwise(ends))
        self.head_norm = None
        if settings["head_norm"]:
            self.head_norm = torch.nn.BatchNorm1d(widths[-1], eps=1e-8, affine=False)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor | None,
        edge_weight: Tensor | None = None,
        batch: Tensor | None = None,
        lambda_max: Tensor | None = None,
        edge_type: Tensor | None = None,
        extra: Tensor | None = None,
    ) -> Tensor:
        """Logits or values. As in PyG, GAT, GIN and GraphSAGE take no notice of edge weights.

        In the mode "once", x may be rows of the first layer's ``filtered``, with no ``edge_index``.
        """
        shape, settings, layers = self.shape, self.shape.settings, list[Any](self.layers)
        graph, last = (edge_index, edge_weight, batch, lambda_max, edge_type), len(layers) - 1
        before_curve = last - 1 if shape.has_curve else None
        x = x if self.embedding is None else self.embedding(x)
        x = dropout(x, self._rate(settings["input_dropout"]))
        x = x if extra is None else torch.cat([x, extra], -1)
        for index, layer in enumerate(layers):
            before = x
            if edge_index is None and settings["mode"] == "once" and not index:
                x = torch.addmm(layer.bias, x.flatten(1), layer.weight.flatten(0, -2))
            else:
                x = layer(x, *graph[: self._graph_arguments[index]])
            if index == before_curve:
                x = dropout(x, self._rate(settings["filter_dropout"]))
            elif index < last or shape.has_head:
                rate = self._rate(settings["dropout"]) if index < last else 0.0
                x = self._activate(dense(x), before, index, rate)
        if settings["pooling"]:
            x = pool(x, batch, settings["pooling"])
        x = x if self.head_norm is None else self.head_norm(x)
        for index, layer in enumerate(self.head):
            x = layer(x.relu() if index and not settings["linear_head"] else x)
        return x

    def _rate(self, rate: float) -> float:
        return rate if self.training else 0.0

    def _activate(self, x: Tensor, before: Tensor, index: int, rate: float) -> Tensor:
        network = self.shape.design.network
        if self.shape.settings["residual"] and index < len(self.norms):
            x = x + before if index and before.shape == x.shape else x
            return dropout(self.norms[index](x), rate, relu=True)
        if network.activation == "relu" and not network.batch_norm:
            return dropout(x, rate, relu=True)
        x = getattr(torch.nn.functional, network.activation)(x)
        return dropout(self.norms[index](x) if index < len(self.norms) else x, rate)


def node_embedding(nodes: int) -> torch.nn.Embedding:
    """Small learned features for each node, and zeros for the unknown node after the last."""
    embedding = torch.nn.Embedding(nodes + 1, EMBEDDING_WIDTH, nodes)
    embedding.weight.data.mul_(0.1)
    return embedding


def pool(x: Tensor, batch: Tensor | None, how: str) -> Tensor:
    if batch is not None:
        return scatter(x, batch.long(), -2, reduce=how)
    return getattr(x, "amax" if how == "max" else how)(-2, keepdim=x.ndim == 2)
