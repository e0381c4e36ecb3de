"""A task's items as calls of a network."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from passband.base.arrays import Array, spans
from passband.graph.graph import Graph
from passband.graph.lambda_max import member_lambda_max
from passband.nn.models.architecture import Architecture, model_design
from passband.training.model import Model, to_tensor

# Nodes in a batch that is only evaluated. More would leave the processor's cache.
_EVALUATED_NODES = 2**14


class Batch(NamedTuple):
    arguments: dict[str, Any]
    items: Tensor
    are_rows: bool
    """Whether the output has other rows than those of the items."""

    def output(self, network: torch.nn.Module) -> Tensor:
        output = network(**self.arguments)
        return output.index_select(0, self.items.to(output.device)) if self.are_rows else output


class Batches:
    """Nodes come all at once. Graphs are cut out of their collection's arrays, with their λmax."""

    def __init__(
        self, graph: Graph, x: Any, shape: Architecture, device: str | None = None
    ) -> None:
        self._device = device
        self._graph, self._x, self._per_graph = graph, x, shape.pooling is not None
        self._largest = None
        if getattr(model_design(shape.model), "relative", False):
            kind, starts = shape.laplacian, graph.offsets[:-1]
            self._largest = graph.remember(
                ("λmax of members", kind), lambda: member_lambda_max(graph, kind)[starts]
            )

    @cached_property
    def whole(self) -> dict[str, Any]:
        return self.arguments(np.arange(self._graph.num_graphs))

    def shuffled(self, items: Array, size: int) -> list[Array]:
        return shuffled(items, size) if self._per_graph else [items]

    def in_order(self, items: Array) -> Iterator[Batch]:
        if not self._per_graph:
            return iter([self.batch(items)])
        group = np.cumsum(np.diff(self._graph.offsets)[items]) // _EVALUATED_NODES
        return map(self.batch, np.split(items, np.flatnonzero(np.diff(group)) + 1))

    def batch(self, items: Array) -> Batch:
        arguments = self.arguments(items) if self._per_graph else self.whole
        return Batch(arguments, torch.from_numpy(items), not self._per_graph)

    def arguments(self, members: Array) -> dict[str, Any]:
        """The network's, for these graphs of the collection."""
        graph = self._graph
        first, last = graph.offsets[members], graph.offsets[members + 1]
        begin, end = graph.indptr[first], graph.indptr[last]
        nodes, sizes = spans(first, last), last - first
        entries = [slice(*span) for span in zip(begin.tolist(), end.tolist(), strict=True)]
        ends = np.empty((2, (end - begin).sum()), np.int32)
        np.concatenate([graph.indices[span] for span in entries], out=ends[0])
        ends[0] += np.repeat((np.cumsum(sizes) - last).astype(np.int32), end - begin)
        degrees = graph.indptr[nodes + 1] - graph.indptr[nodes]
        ends[1] = np.repeat(np.arange(len(nodes), dtype=np.int32), degrees)
        found: dict[str, Any] = {"edge_index": ends}
        if self._x is not None:
            found["x"] = self._x[nodes] if self._per_graph else self._x
        if graph.weights is not None:
            found["edge_weight"] = np.concatenate([graph.weights[s] for s in entries], dtype="f")
        if graph.num_graphs > 1:
            found["batch"] = np.repeat(np.arange(len(members)), sizes)
        if self._largest is not None:
            found["lambda_max"] = self._largest[members].astype(np.float32)
        return {name: to_tensor(values, self._device) for name, values in found.items()}


def shuffled(items: Array, size: int) -> list[Array]:
    """One epoch's batches, in an order from torch's generator."""
    order = items[torch.randperm(len(items)).numpy()]
    # A last batch of one item would give batch normalization too little.
    return np.split(order, range(size, len(order) - (size > 1), size))


def evaluate(network: torch.nn.Module, batches: Any) -> list[Tensor]:
    """The outputs of a network that is in eval mode, on the CPU."""
    with torch.no_grad():
        return [batch.output(network).cpu() for batch in batches]


def all_outputs(model: Model, batches: Any, count: int) -> Tensor:
    """For every item, as logits or in the user's units."""
    outputs = evaluate(model.network, batches.in_order(np.arange(count)))
    return model.restored(torch.cat(outputs).double())
