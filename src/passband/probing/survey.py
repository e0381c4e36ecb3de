"""A first run without gradients: which modules are graph layers, and what can be measured."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from passband.base.errors import unknown_name
from passband.graph.graph import Graph
from passband.nn.inputs.features import dense
from passband.probing.arguments import (
    features_key,
    graph_key,
    is_edge_index,
    is_float,
    is_square,
    node_inputs,
    tensors_in,
)
from passband.probing.call_reading import GRAPH_LAYERS, held_by
from passband.probing.model_calls import ModelCall
from passband.probing.packing import Packing, side_by_side
from passband.probing.probed_model import ProbedModel, Visit
from passband.probing.supports import Extracted, extract


@dataclass
class LayerCall:
    """One call of a graph layer."""

    name: str
    position: int
    """The position of the argument that holds the features."""
    obstacle: str = ""
    """Why the layer's own gain cannot be measured; empty if it can."""
    is_rewired: bool = False
    """Whether it is given other edges than the model is."""
    supports: Extracted | str | None = None
    """Its supports; or why they could not be read; or None if its kind of layer has none."""


@dataclass
class Survey:
    layers: dict[str, LayerCall] = field(default_factory=dict)
    embedding: tuple[str, str] | None = None
    """The label and name of the module that turns integers into features."""
    features: Tensor | None = None
    output: Tensor | None = None
    output_shapes: list[tuple[int, int]] = field(default_factory=list)
    """The rows and channels of each layer's output, and of the model's."""

    def count(self, output: Tensor) -> None:
        channels = output.shape[-1] if output.ndim > 1 else 1
        self.output_shapes.append((output.numel() // channels, channels))


def survey(
    probed: ProbedModel, call: ModelCall, chosen: Collection[str] | None, with_supports: bool
) -> Survey:
    surveyor = _Surveyor(call, chosen, with_supports)
    for name in chosen or ():
        if name not in probed.modules:
            raise unknown_name("module", name, probed.modules)
    inside = {
        id(m) for k in probed.modules.values() if isinstance(k, GRAPH_LAYERS) for m in _below(k)
    }
    names = [n for n, m in probed.modules.items() if id(m) not in inside or n in (chosen or ())]

    def feed(inputs: Packing) -> dict[int, Tensor]:
        return inputs.unpacked(dense(call.x).clone())

    surveyor.root = next(iter(probed.modules), "")
    with probed.called(call, names, surveyor.visit, feed) as output:
        surveyor.found.output = output
    if surveyor.found.output is not None:
        surveyor.found.count(surveyor.found.output)
    if is_float(call.x):
        surveyor.found.features = call.nodes.rows(dense(call.x.detach()))
    return surveyor.found


def layer_inputs(call: ModelCall, visit: Visit) -> Packing | None:
    """All the node features that a layer is given. Its gain is with respect to them together."""
    graph = graph_key(visit.named)
    key = features_key(visit.named, graph) or ""
    if call.kinds is not None:
        return call.kinds.layer_inputs(visit.named[key], visit.named.get(graph or ""))
    return side_by_side(node_inputs(visit.named, key, graph))


def _are_one(tensors: list[Tensor]) -> bool:
    return all(tensor is tensors[0] for tensor in tensors)


def _below(module: torch.nn.Module) -> list[torch.nn.Module]:
    return list(module.modules())[1:]


class _Surveyor:
    root = ""

    def __init__(
        self, call: ModelCall, chosen: Collection[str] | None, with_supports: bool
    ) -> None:
        self.call, self.chosen, self.with_supports = call, chosen, with_supports
        self.found = Survey()
        self._has_pooled = False

    def visit(self, visit: Visit) -> Any:
        layers, before = self.found.layers, len(self.found.layers)
        had_pooled, embedding = self._has_pooled, self.found.embedding
        output = visit.arguments.call(visit.forward)
        result, graph = self.call.result(output, is_model=False), graph_key(visit.named)
        key = features_key(visit.named, graph)
        given = tensors_in([visit.named.get(key or "")])
        self._has_pooled |= type(visit.module).__module__.startswith("torch_geometric.nn.pool")
        if result is None or not given:
            return output
        # A module that hands its input back, as PyG's TrimToLayer does, is no layer.
        is_innermost = len(layers) == before and result is not given[0]
        if self._is_layer(visit, visit.named.get(graph or ""), given[0], is_innermost):
            layer = layers[visit.label] = LayerCall(visit.name, list(visit.named).index(key or ""))
            self.found.count(result)
            if self.call.kinds is None:
                self._examine(layer, given, visit.named.get(graph or ""), had_pooled)
            elif layer_inputs(self.call, visit) is None:
                layer.obstacle = "its edges are none of the graph's relations"
            is_plain = self.call.nodes.real is None and self.call.kinds is None
            if self.with_supports and is_plain and not layer.obstacle and _are_one(given):
                layer.supports = extract(visit, layer.position, given[0], result)
        elif not (layers or embedding or is_float(self.call.x) or is_float(given[0])):
            rows = self.call.nodes.rows(result)
            if rows is not None and graph is None:
                self.found.embedding, self.found.features = (visit.label, visit.name), rows.clone()
        return output

    def _is_layer(self, visit: Visit, graph: Any, x: Tensor, is_innermost: bool) -> bool:
        if self.chosen is not None:
            return visit.name in self.chosen
        if isinstance(visit.module, GRAPH_LAYERS):
            return True
        has_graph = is_edge_index(graph) or (is_square(graph) and graph.size(-1) in x.shape[:2])
        has_graph = has_graph or held_by(visit.module, x.shape[:2]) is not None
        return has_graph and is_innermost and is_float(x) and visit.name != self.root

    def _examine(self, layer: LayerCall, given: list[Tensor], graph: Any, had_pooled: bool) -> None:
        x, nodes = given[0], self.call.edges.num_nodes
        if not is_float(x):
            layer.obstacle = "its input is integers, which have no derivative"
        elif self.call.nodes.axis(x.shape) is None:
            layer.obstacle = (
                f"the node set has changed: its input has shape {tuple(x.shape)}, "
                f"and the graph has {nodes:,} nodes"
            )
        elif not _are_one(given) and any(h.ndim != 2 or len(h) != nodes for h in given):
            layer.obstacle = "it takes a pair of node sets, which share no frequencies"
        elif graph is not None and not _is_same(graph, self.call.graph):
            layer.is_rewired, may_be_renumbered = self._compare(graph)
            if layer.is_rewired and (had_pooled or may_be_renumbered):
                layer.obstacle = "the node set has changed: its nodes are pooled or renumbered"

    def _compare(self, given: Any) -> tuple[bool, bool]:
        """Whether these edges differ from the graph's, and whether they may be it renumbered."""
        edges = self.call.edges
        if len(self.call.nodes.shape) > 1 or not isinstance(given, Tensor) or given.ndim > 2:
            return False, False
        ends = given if is_edge_index(given) else given.to_sparse_coo().coalesce().indices()
        if ends.numel() and int(ends.max()) >= edges.num_nodes:
            return True, False
        own, other = (
            Graph.from_edges(pairs, num_nodes=edges.num_nodes)
            for pairs in (np.array([edges.sources, edges.targets]), ends)
        )
        if np.array_equal(own.indptr, other.indptr) and np.array_equal(own.indices, other.indices):
            return False, False
        return True, np.array_equal(np.sort(own.degrees), np.sort(other.degrees))


def _is_same(one: Any, other: Any) -> bool:
    is_plain = all(isinstance(t, Tensor) and t.layout is torch.strided for t in (one, other))
    return is_plain and one.dtype == other.dtype and torch.equal(one, other)
