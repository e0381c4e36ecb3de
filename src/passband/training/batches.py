"""A task's items as calls of a network."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from passband.base.arrays import Array, spans
from passband.data.levels import Level
from passband.data.periods import Period
from passband.data.splits import Problem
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
        self._by_node = {} if x is None else model.node_inputs(graph, x)
        self._relations = model.edge_use.relations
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
        nodes, sizes = spans(first, last), last - first
        # What is added to the numbers of each graph's nodes, so that they follow each other.
        moves = (np.cumsum(sizes) - last).astype(np.int32)
        if self._relations:
            found = self._listed_edges(members, moves)
        else:
            found = self._undirected_edges(members, moves, nodes)
        found |= {name: rows if is_whole else rows[nodes] for name, rows in self._by_node.items()}
        if graph.num_graphs > 1:
            found["batch"] = np.repeat(np.arange(len(members)), sizes)
        if self._largest is not None:
            found["lambda_max"] = self._largest[members].astype(np.float32)
        return {name: to_tensor(values, self._device) for name, values in found.items()}

    def _undirected_edges(self, members: Array, moves: Array, nodes: Array) -> dict[str, Any]:
        graph = self._graph
        begin, end = graph.indptr[graph.offsets[members]], graph.indptr[graph.offsets[members + 1]]
        entries = [slice(*span) for span in zip(begin.tolist(), end.tolist(), strict=True)]
        ends = np.empty((2, (end - begin).sum()), np.int32)
        np.concatenate([graph.indices[span] for span in entries], out=ends[0])
        ends[0] += np.repeat(moves, end - begin)
        degrees = graph.indptr[nodes + 1] - graph.indptr[nodes]
        ends[1] = np.repeat(np.arange(len(nodes), dtype=np.int32), degrees)
        found: dict[str, Any] = {"edge_index": ends}
        if graph.weights is not None:
            found["edge_weight"] = np.concatenate([graph.weights[s] for s in entries], dtype="f")
        return found

    def _listed_edges(self, members: Array, moves: Array) -> dict[str, Any]:
        (order, starts, types), listed = self._records, self._graph.listed
        begin, end = starts[members], starts[members + 1]
        records = order[spans(begin, end)]
        ends = np.array([listed.sources[records], listed.targets[records]])
        found: dict[str, Any] = {"edge_index": ends + np.repeat(moves, end - begin)}
        if self._graph.weights is not None and listed.weights is not None:
            found["edge_weight"] = listed.weights[records].astype(np.float32)
        return found if types is None else found | {"edge_type": types[records]}

    @cached_property
    def _records(self) -> tuple[Array, Array, Array | None]:
        """The listed edges graph by graph, where each graph's begin, and the edges' types."""
        graph, weights = self._graph, self._graph.listed.weights
        kept = np.arange(len(graph.listed)) if weights is None else np.flatnonzero(weights)
        owners = graph.offsets.searchsorted(graph.listed.sources[kept], "right") - 1
        starts = np.r_[0, np.cumsum(np.bincount(owners, minlength=graph.num_graphs))]
        types = self._relations.type_codes(graph) if self._relations.types else None
        return kept[np.argsort(owners, kind="stable")], starts, types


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


class PeriodBatches:
    """For a split by time. Training, validation and the rest each see the graph of their period."""

    def __init__(self, problem: Problem, model: Model, device: str | None) -> None:
        task = problem.task
        periods = *problem.periods, Period(task, np.arange(task.graph.num_nodes))
        self._nodes = [period.nodes for period in periods]
        self._each = [NodeBatches(own.graph, task.inputs[n], model, device) for own, n in periods]
        self._periods = np.full(problem.task.graph.num_nodes, 2, np.int8)
        self._periods[problem.split.train], self._periods[problem.split.validation] = 0, 1

    def shuffled(self, items: Array, size: int) -> list[Array]:
        return [items]

    def in_order(self, items: Array) -> Iterator[Any]:
        return iter([self.batch(items)])

    def batch(self, items: Array) -> Any:
        periods = self._periods[items]
        each = [
            self._each[period].batch(self._nodes[period].searchsorted(items[periods == period]))
            for period in np.unique(periods)
        ]
        places = np.argsort(np.argsort(periods, kind="stable"))
        return _Joined(each, torch.from_numpy(items), torch.from_numpy(places))


class _Joined(NamedTuple):
    batches: list[Batch]
    items: Tensor
    places: Tensor
    """Where each item's row lies when the batches' outputs follow each other."""

    def output(self, network: torch.nn.Module) -> Tensor:
        output = torch.cat([batch.output(network) for batch in self.batches])
        return output.index_select(0, self.places.to(output.device))


def own_batches(problem: Problem, model: Model, device: str | None = None) -> Batches:
    """For the data that a model is trained on."""
    if problem.periods:
        return PeriodBatches(problem, model, device)
    task = problem.task
    return make_batches(task.level, task.graph, task.inputs, model, device)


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
