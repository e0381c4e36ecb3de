"""``propagate`` and ``edge_updater`` with lazy ``x_j`` and ``x_i``, or else PyG's own."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.nn import MessagePassing, aggr
from torch_geometric.utils import is_sparse

from passband.nn import compat
from passband.nn.lazy import steps
from passband.nn.lazy.gathered import Gathered
from passband.nn.lazy.graphs import Links, incidence
from passband.nn.lazy.messages import Affine, Message, flat
from passband.nn.lazy.tensor import Lazy, current, is_plain, real, suits_kernels
from passband.nn.lazy.trace import Trace
from passband.nn.ops.extremum import extremum

_REDUCTIONS = {
    aggr.SumAggregation: "sum",
    aggr.MeanAggregation: "mean",
    aggr.MaxAggregation: "max",
    aggr.MinAggregation: "min",
}


class Propagation:
    """Stands before a PyG layer's class. A property wins over a method that PyG sets on a layer."""

    inspector: Any
    aggr_module: Any
    node_dim: int
    flow: str
    fuse: bool
    message: Callable[..., Any]
    aggregate: Callable[..., Any]
    update: Callable[..., Any]
    edge_update: Callable[..., Any]

    @property
    def propagate(self) -> Callable[..., Any]:
        return self._propagate

    def _propagate(self, edge_index: Any, *more: Any, **given: Any) -> Any:
        trace: Any = current.trace
        standard = type(self).aggregate is MessagePassing.aggregate
        methods = ("message", "update") if standard else ("message", "update", "aggregate")
        with compat.without_modes():
            call = None if more else _Call.of(self, trace, methods, edge_index, given)
        if call is None:
            if trace is not None and not (self.fuse and is_sparse(edge_index)):
                trace.steps.add(steps.IN_PYG)
            return super().propagate(edge_index, *more, **given)  # type: ignore[misc]
        with call:
            messages = self.message(**call.take("message"))
            if not standard:
                out = self.aggregate(messages, **call.take("aggregate"))
                if type(messages) is not Lazy:
                    trace.steps.add(steps.UNKNOWN)
            elif (out := self._aggregate(trace, messages)) is None:
                out = self.aggregate(messages, trace.index, None, call.links.pattern.shape[0])
        return self.update(out, **call.take("update"))

    def _aggregate(self, trace: Trace, messages: Any) -> Tensor | None:
        module = self.aggr_module
        is_multiple = type(module) is aggr.MultiAggregation
        modules = [*module.aggrs] if is_multiple else [module]
        reductions = [_REDUCTIONS.get(type(each)) for each in modules]
        if None in reductions or any(map(compat.has_hooks, {module, *modules})):
            trace.steps.add(steps.UNKNOWN)
            return None
        with compat.without_modes():
            results = [reduced(trace, messages, self.node_dim, str(each)) for each in reductions]
        if any(result is None for result in results):
            return None
        return module.combine(results) if is_multiple else results[0]

    def edge_updater(self, edge_index: Any, *more: Any, **given: Any) -> Any:
        with compat.without_modes():
            call = (
                None if more else _Call.of(self, current.trace, ("edge_update",), edge_index, given)
            )
        if call is None:
            return super().edge_updater(edge_index, *more, **given)  # type: ignore[misc]
        with call:
            return self.edge_update(**call.take("edge_update"))


def reduced(trace: Trace, messages: Any, axis: int, reduce: str) -> Tensor | None:
    """The sum, mean, max or min of the current edges' messages, unless PyG should do it."""
    links = trace.links
    if links is None or not isinstance(messages, Tensor) or not messages.ndim:
        return None
    axis %= messages.ndim
    if type(messages) is Lazy and isinstance(formula := messages.formula, Message):
        is_along_edges = (
            axis == getattr(formula, "axis", 0) if type(formula) is Gathered else not axis
        )
        if formula.links is links and is_along_edges:
            outcome = formula.aggregated(reduce)
            if outcome is not None:
                messages.is_absorbed = True
                return trace.deferred(outcome)
    links.steps.add(steps.UNKNOWN)
    if axis or not suits_kernels(messages) or len(messages) != links.pattern.size:
        return None
    if not links.is_worth_a_kernel(messages.numel() // len(messages)):
        return None
    rows = flat(real(messages))
    if reduce in ("sum", "mean"):
        out = links.scatter(rows, None, reduce == "mean")
    else:
        out = extremum(incidence(links.pattern), rows, None, reduce == "max")
    return out if messages.ndim == 2 else out.view(-1, *messages.shape[1:])


class _Call:
    """The arguments of one ``propagate``, collected as PyG collects them."""

    def __init__(self, layer: Any, trace: Trace, links: Links, edges: Tensor, given: Any) -> None:
        self.layer, self.trace, self.links, self.edges, self.given = (
            layer,
            trace,
            links,
            edges,
            given,
        )
        self.target = 0 if layer.flow == "target_to_source" else 1
        self.index = edges[self.target]

    @staticmethod
    def of(layer: Any, trace: Any, methods: Any, edges: Any, given: Any) -> _Call | None:
        """None if the call is unusual or wrong. PyG then runs it, or says what is wrong."""
        if trace is None or not trace.can_defer():
            return None
        sizes, reverse = given.get("size") or (None, None), layer.flow == "target_to_source"
        if type(edges) is EdgeIndex:
            sizes, edges = edges.sparse_size(), edges.as_tensor()
        if not (is_plain(edges) and edges.ndim == 2 and edges.shape[1] > 1 and len(sizes) == 2):
            return None
        if edges.dtype not in (torch.int64, torch.int32):
            return None
        counts: Any = [{size} - {None} for size in (sizes[::-1] if reverse else sizes)]
        for method in methods:
            for name in _argument_names(layer, method):
                if name in MessagePassing.special_args:
                    continue
                side = _SIDES.get(name[-2:])
                if (name if side is None else name[:-2]) not in given:
                    return None
                if side is not None and not _count(given[name[:-2]], side, layer, counts):
                    return None
        sources, targets = counts[0] or counts[1], counts[1] or counts[0]
        if len(sources) != 1 or len(targets) != 1:
            return None
        graph = trace.known.graph(edges, (int(*targets), int(*sources)), reverse)
        if graph is None:
            return None
        return _Call(
            layer, trace, Links(graph, trace.known, trace.steps, given.values()), edges, given
        )

    def __enter__(self) -> None:
        trace = self.trace
        self._outer = trace.links, trace.index
        trace.links, trace.index = self.links, self.index

    def __exit__(self, *_: Any) -> None:
        self.trace.links, self.trace.index = self._outer

    def take(self, method: str) -> dict[str, Any]:
        names = _argument_names(self.layer, method)
        if not names:
            return {}
        with compat.without_modes():
            return {name: self._argument(name) for name in names}

    def _argument(self, name: str) -> Any:
        targets, sources = self.links.pattern.shape
        match name:
            case "index" | "edge_index_i":
                return self.index
            case "edge_index_j":
                return self.edges[1 - self.target]
            case "edge_index":
                return self.edges
            case "size_i" | "dim_size":
                return targets
            case "size_j":
                return sources
            case "size":
                return [sources, targets] if self.target else [targets, sources]
            case "ptr" | "adj_t":
                return None
        side = _SIDES.get(name[-2:])
        if side is None:
            return self.given[name]
        nodes = self.given[name[:-2]]
        nodes = nodes[side] if isinstance(nodes, (tuple, list)) else nodes
        return self._lifted(nodes, side) if isinstance(nodes, Tensor) else nodes

    def _lifted(self, x: Tensor, side: int) -> Tensor:
        axis, links = self.layer.node_dim % x.ndim, self.links
        shape = *x.shape[:axis], links.pattern.size, *x.shape[axis + 1 :]
        if not axis and suits_kernels(x):
            if type(x) is Lazy and isinstance(x.formula, Message):
                real(x)
            ends = (None, flat(x)) if side else (flat(x), None)
            return self.trace.deferred(Affine(links, shape, x.dtype, *ends))
        if not side and is_plain(real(x)) and x.is_floating_point() and x.numel():
            return self.trace.deferred(Gathered(links, shape, x.dtype, x, axis))
        return real(x).index_select(axis, self.index if side else self.edges[1 - self.target])


# The place of an argument's tensor in a pair for sources and targets, by the argument's suffix.
_SIDES = {"_j": 0, "_i": 1}


def _argument_names(layer: Any, method: str) -> list[str]:
    return list(layer.inspector.get_param_dict(method))


def _count(value: Any, side: int, layer: Any, counts: list[set[int]]) -> bool:
    """Add the numbers of sources and of targets that an argument shows. False if PyG is needed."""
    places = [(side, value)]
    if isinstance(value, (tuple, list)):
        # PyG's two versions of ``propagate`` read a pair differently when the flow is reversed.
        if len(value) != 2 or (layer.flow == "target_to_source" and value[0] is not value[1]):
            return False
        places = [*enumerate(value)]
    for place, tensor in places:
        if isinstance(tensor, Tensor):
            is_usual = type(tensor) is Lazy or is_plain(tensor)
            if not (is_usual and -tensor.ndim <= layer.node_dim < tensor.ndim):
                return False
            counts[place].add(tensor.shape[layer.node_dim])
    return True
