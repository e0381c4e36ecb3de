"""A task's items as calls of a network."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from passband.base.arrays import Array, spans
from passband.data.levels import Level
from passband.graph.graph import Graph
from passband.graph.lambda_max import member_lambda_max
from passband.graph.laplacians import as_laplacian
from passband.training.model import Model, to_tensor

# Nodes in a batch that is only evaluated. More would not fit in the processor's cache.
_EVALUATED_NODES = 2**14


class Batch(NamedTuple):
    arguments: dict[str, Any]
    items: Tensor
    are_rows: bool
    """Whether the items are some of the output's rows, rather than all of them."""

    def output(self, network: torch.nn.Module) -> Tensor:
        output = network(**self.arguments)
        return output.index_select(0, self.items.to(output.device)) if self.are_rows else output


class Batches(Protocol):
    def shuffled(self, items: Array, size: int) -> list[Array]:
        """One epoch's batches."""

    def in_order(self, items: Array) -> Iterator[Any]:
        """Batches to evaluate."""

    def batch(self, items: Array) -> Any: ...


class GraphInputs:
    """Cuts the network's arguments out of a collection's arrays, with each graph's λmax."""

    def __init__(self, graph: Graph, x: Any, model: Model, device: str | None = None) -> None:
        self._graph, self._device, self._largest = graph, device, None
        self._x = None if x is None else model.scaled(x)
        if model.design.relative:
            kind, starts = as_laplacian(model.settings["laplacian"]), graph.offsets[:-1]
            self._largest = graph.remember(
                ("λmax of members", kind), lambda: member_lambda_max(graph, kind)[starts]
            )

    @cached_property
    def whole(self) -> dict[str, Any]:
        return self.arguments(np.arange(self._graph.num_graphs), is_whole=True)

    def arguments(self, members: Array, is_whole: bool = False) -> dict[str, Any]:
        """For these graphs of the collection."""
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
            found["x"] = self._x if is_whole else self._x[nodes]
        if graph.weights is not None:
            found["edge_weight"] = np.concatenate([graph.weights[s] for s in entries], dtype="f")
        if graph.num_graphs > 1:
            found["batch"] = np.repeat(np.arange(len(members)), sizes)
        if self._largest is not None:
            found["lambda_max"] = self._largest[members].astype(np.float32)
        return {name: to_tensor(values, self._device) for name, values in found.items()}


class NodeBatches(GraphInputs):
    """All nodes go through the network at once."""

    def shuffled(self, items: Array, size: int) -> list[Array]:
        return [items]

    def in_order(self, items: Array) -> Iterator[Batch]:
        return iter([self.batch(items)])

    def batch(self, items: Array) -> Batch:
        return Batch(self.whole, torch.from_numpy(items), are_rows=True)


class GraphBatches(GraphInputs):
    def shuffled(self, items: Array, size: int) -> list[Array]:
        return shuffled(items, size)

    def in_order(self, items: Array) -> Iterator[Batch]:
        group = np.cumsum(np.diff(self._graph.offsets)[items]) // _EVALUATED_NODES
        return map(self.batch, np.split(items, np.flatnonzero(np.diff(group)) + 1))

    def batch(self, items: Array) -> Batch:
        return Batch(self.arguments(items), torch.from_numpy(items), are_rows=False)


_BATCHES: dict[str, Any] = {"node": NodeBatches, "graph": GraphBatches}


def make_batches(
    level: Level, graph: Graph, x: Any, model: Model, device: str | None = None
) -> Batches:
    return _BATCHES[level.item](graph, x, model, device)


def shuffled(items: Array, size: int) -> list[Array]:
    """One epoch's batches, in an order from torch's generator."""
    order = items[torch.randperm(len(items)).numpy()]
    # Batch normalization fails on a single item, so a last one joins the batch before it.
    return np.split(order, range(size, len(order) - (size > 1), size))


def evaluate(network: torch.nn.Module, batches: Iterable[Any]) -> list[Tensor]:
    """The outputs of a network that is in eval mode, on the CPU."""
    with torch.no_grad():
        return [batch.output(network).cpu() for batch in batches]


def all_outputs(model: Model, batches: Batches, count: int) -> Tensor:
    """For every item, as logits or in the user's units."""
    outputs = evaluate(model.network, batches.in_order(np.arange(count)))
    return model.restored(torch.cat(outputs).double())
