"""One call of a model: its arguments, and where its features, graph and outputs lie."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from passband.graph.convert import union
from passband.graph.edges import EdgeList
from passband.probing.arguments import (
    Arguments,
    main_output,
)
from passband.probing.hetero import Kinds
from passband.probing.packing import Packing


@dataclass(frozen=True)
class Nodes:
    """Where the nodes lie in a tensor: along one axis, or along (graphs, nodes) if dense."""

    shape: tuple[int, ...]
    real: Tensor | None = None
    """In a dense batch, the positions of the nodes that are not padding."""

    def axis(self, sizes: tuple[int, ...]) -> int | None:
        """The first node axis of a tensor of this shape, or None if no axis fits these nodes."""
        count = math.prod(self.shape)
        if sizes[: len(self.shape)] == self.shape or sizes[:1] == (count,):
            return 0
        return -2 if sizes[-2:-1] == (count,) else None

    def rows(self, tensor: Tensor) -> Tensor | None:
        """The tensor as ``(nodes, channels)``, or None if no axis fits these nodes."""
        if (axis := self.axis(tensor.shape)) is None:
            return None
        rows = tensor.movedim(axis, 0).reshape(math.prod(self.shape), -1)
        return rows if self.real is None else rows[self.real]


@dataclass(frozen=True)
class ModelCall:
    """One call of the model. Its ``inputs`` and ``graph`` are the user's objects, not copies.

    Attributes:
        edges: With the data's labels and masks, if it has any.
        holds_inputs: Whether the inputs are the model's own embedding tables.
    """

    arguments: Arguments
    inputs: Packing | None
    graph: Any
    edges: EdgeList
    nodes: Nodes
    kinds: Kinds | None = None
    holds_inputs: bool = False
    device: str | None = None

    @cached_property
    def x(self) -> Any:
        """The inputs as one tensor, or None if there are none."""
        return self.inputs and self.inputs.packed().detach().to(self.device)

    def result(self, output: Any, is_model: bool = True) -> Tensor | None:
        """The tensor that stands for what the model, or one of its modules, returned."""
        return self.kinds.result(output, is_model) if self.kinds else main_output(output)

    def is_pooled(self, result: Tensor | None) -> bool:
        """Whether the model's result has a row for each graph, and not for each node."""
        graphs = 1 if self.edges.offsets is None else len(self.edges.offsets) - 1
        has_rows = result is not None and torch.atleast_1d(result).shape[0] == graphs
        return has_rows and self.by_node(result) is None

    def by_node(self, result: Tensor | None) -> Tensor | None:
        """The model's result as ``(nodes, channels)``; None if it has no row for each node."""
        if result is None or not result.ndim:
            return None
        if self.kinds and self.kinds.labelled and len(result) < self.edges.num_nodes:
            rows = self.kinds.rows[self.kinds.labelled]
            if len(result) == rows.stop - rows.start:
                result = Packing(((result, rows.start),), self.edges.num_nodes).packed()
        return self.nodes.rows(result)


def joined(calls: list[ModelCall]) -> EdgeList:
    """The disjoint union of the calls' graphs."""
    if len(calls) == 1:
        return calls[0].edges
    starts = np.cumsum([0, *(call.edges.num_nodes for call in calls)])
    within = [[0] if p.edges.offsets is None else p.edges.offsets for p in calls]
    offsets = np.unique(np.concatenate([starts, *map(np.add, starts, within, strict=False)]))
    return replace(union([call.edges for call in calls]), offsets=offsets)
