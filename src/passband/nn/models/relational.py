"""GAT's and GIN's layers, with weights of their own for each direction and type of edge."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from passband.graph.relations import Relations
from passband.nn.inputs.edges import read_edges
from passband.nn.inputs.relations import relation_edges


class RelationalAttention(torch.nn.Module):
    """The sum of one attention layer for each relation."""

    def __init__(self, make: Callable[[], torch.nn.Module], relations: Relations) -> None:
        super().__init__()
        self.relations = relations
        self.convs = torch.nn.ModuleList(make() for _ in relations.names)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_weight: Any = None,
        batch: Any = None,
        lambda_max: Any = None,
        edge_type: Tensor | None = None,
    ) -> Tensor:
        each = relation_edges(read_edges(edge_index, None, x), edge_type, self.relations)
        first, *others = (conv(x, own) for conv, (own, _) in zip(self.convs, each, strict=True))
        return sum(others, first)


class RelationalIsomorphism(torch.nn.Module):
    """GIN's MLP, whose first layer has weights for the node and for each relation's sum."""

    def __init__(self, first: torch.nn.Module, last: torch.nn.Module) -> None:
        super().__init__()
        self.first, self.last = first, last

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_weight: Any = None,
        batch: Any = None,
        lambda_max: Any = None,
        edge_type: Tensor | None = None,
    ) -> Tensor:
        return self.last(self.first(x, edge_index, edge_type=edge_type).relu())
