"""Reading a probe's arguments as calls of the model, each with its features, graph and labels."""

import inspect
import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import MessagePassing

from passband.base.arrays import to_array
from passband.base.errors import PassbandError
from passband.graph.convert import from_edge_index, from_matrix, to_edge_list, union
from passband.graph.edges import EdgeList, WeightError, check_weights
from passband.graph.hetero import MASKS
from passband.nn import compat
from passband.nn.bruna import FreeSpectralConv
from passband.nn.inputs.features import widened
from passband.nn.spectral import SpectralConv
from passband.probing.arguments import (
    Arguments,
    features_key,
    graph_key,
    is_edge_index,
    is_float,
    is_square,
    node_inputs,
    parameters,
    tensors_in,
)
from passband.probing.hetero import is_relations, read_hetero
from passband.probing.isolation import copied
from passband.probing.model_calls import ModelCall, Nodes
from passband.probing.packing import Packing, side_by_side
from passband.probing.tables import embedding_tables

_ASK_FOR_GRAPH = "give the graph whose frequencies you want as graph="
GRAPH_LAYERS = MessagePassing, SpectralConv, FreeSpectralConv
_DATA = Data, HeteroData


class NoGraphError(PassbandError):
    """Neither the arguments nor the model hold a graph."""


def read_calls(
    model: torch.nn.Module,
    forward: Callable[..., Any],
    given: Arguments,
    graph: Any,
    device: str | None,
) -> list[ModelCall]:
    """One call for the model's own arguments, or one for each batch of a loader."""
    signature = signature_of(forward)
    first: Any = given.positional[0] if len(given.positional) == 1 else None
    is_float32 = {parameter.dtype for parameter in model.parameters()} == {torch.float32}

    def read(arguments: Arguments) -> ModelCall:
        if is_float32:
            arguments = _widened(arguments)
        if device is not None:
            arguments = Arguments(*copied(tuple(arguments), {}, device))
        call = read_call(model, signature, arguments, graph)
        if call.inputs is None and call.kinds is None:
            call = _with_tables(call, model, forward, may_have_more=graph is None, device=device)
        return replace(call, device=device)

    if not _is_loader(first):
        return [read(given)]
    if graph is not None:
        raise PassbandError("each batch of a loader has its own graph; leave graph= out")
    batches = (tuple(item) if isinstance(item, tuple | list) else (item,) for item in first)
    calls = [read(Arguments(batch, given.keywords)) for batch in batches]
    if not calls:
        raise PassbandError("the loader is empty")
    return calls


def _widened(arguments: Arguments) -> Arguments:
    """The arguments with 16-bit floats, which autocast lets a float32 model take, as float32."""
    tensors = tensors_in(arguments)
    memo = {id(t): widened(t.detach()) if t.is_floating_point() else t for t in tensors}
    if all(memo[id(tensor)].dtype is tensor.dtype for tensor in tensors):
        return arguments
    return Arguments(*copied(tuple(arguments), memo))


def _is_loader(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return all(isinstance(item, Data | HeteroData) for item in value)
    is_collection = isinstance(value, Iterable | torch.utils.data.Dataset)
    return is_collection and not isinstance(value, Tensor | Data | HeteroData | dict | np.ndarray)


def signature_of(forward: Any) -> Any:
    """The function whose parameters say how to call ``forward``, which may be a module."""
    module = compat.uncompiled(forward)
    return module.forward if isinstance(module, torch.nn.Module) else module


def read_call(model: torch.nn.Module, signature: Any, given: Arguments, graph: Any) -> ModelCall:
    """``graph`` is the graph to use, or None for the one that the model is given or holds."""
    data = next((v for v in given.named(signature).values() if isinstance(v, _DATA)), None)
    if data is not None:
        given = unpacked(given, data, signature, model)
    explicit = {key: value for key, value in given.named(signature).items() if value is not data}
    if isinstance(data, HeteroData) or any(map(is_relations, explicit.values())):
        if graph is not None:
            raise PassbandError("a heterogeneous graph has its own edges; leave graph= out")
        kinds, inputs, edges = read_hetero(explicit, data)
        return ModelCall(given, inputs, None, edges, Nodes((edges.num_nodes,)), kinds)
    stored = {} if data is None else data.to_dict()
    stored = {k: v for k, v in stored.items() if k not in ("y", "ptr") and "_mask" not in k}
    named = stored | explicit
    key = graph_key(named)
    # Where the data's parts are passed by name, the model does not see its other parts.
    seen = named if len(explicit) < len(given.named(signature)) else explicit
    inputs = _inputs(seen, explicit, key)
    x, own = inputs.parts[0][0] if inputs else None, named.get(key or "")
    # A finite sum shows quickly that every entry is finite.
    if is_float(x) and not x.sum().isfinite() and not x.to_dense().isfinite().all():
        raise PassbandError("there are NaN or infinite values in the features")
    if own is None:
        own = _held_graph(model, x)
    if own is None and graph is None:
        raise NoGraphError(
            "found no edge_index or adjacency matrix in the arguments or the model; "
            + _ASK_FOR_GRAPH
        )
    if graph is None or is_edge_index(graph):
        edges = (
            _edges(own, named, x, data) if graph is None else _edges(graph, {"": graph}, x, data)
        )
    else:
        edges = to_edge_list(graph)
    edges, nodes = _placed(edges, x, named.get("mask"))
    edges = replace(edges, features=None, labels=None, masks=None)
    if data is not None:
        masks = {part: to_array(data[key]) for part, key in MASKS.items() if key in data}
        is_by_node = isinstance(data.y, Tensor) and data.y.shape[:1] == (edges.num_nodes,)
        edges = replace(edges, labels=to_array(data.y) if is_by_node else None, masks=masks)
    return ModelCall(given, inputs, own, edges, nodes)


def _inputs(seen: dict[str, Any], explicit: dict[str, Any], graph: str | None) -> Packing | None:
    if (key := features_key(seen, graph)) is None:
        return None
    x, *others = node_inputs(explicit | {key: seen[key]}, key, graph)
    return side_by_side([x, *(h for h in others if h.ndim == x.ndim == 2 and len(h) == len(x))])


def _with_tables(
    call: ModelCall,
    model: torch.nn.Module,
    forward: Callable[..., Any],
    may_have_more: bool,
    device: str | None,
) -> ModelCall:
    def run() -> Any:
        return Arguments(*copied(tuple(call.arguments), {})).call(forward)

    may_have_more = may_have_more and call.edges.offsets is None and call.edges.labels is None
    tables = embedding_tables(model, run, call.edges.num_nodes, may_have_more, device)
    if tables is None:
        return call
    edges = replace(call.edges, num_nodes=tables.nodes)
    return replace(
        call, inputs=tables, edges=edges, nodes=Nodes((tables.nodes,)), holds_inputs=True
    )


def unpacked(given: Arguments, data: Any, signature: Any, model: torch.nn.Module) -> Arguments:
    """A single ``Data``'s attributes as keywords, if the model takes ``x, edge_index, ...``."""
    wanted = parameters(signature)
    variadic = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD
    required = [n for n, p in wanted.items() if p.default is p.empty and p.kind not in variadic]
    if len(given.positional) != 1 or next(iter(wanted), "data") in ("data", "batch"):
        return given
    if required in (["x"], ["input"]) and "edge_index" not in wanted:
        # It may be an MLP, or a graph network that calls its Data x.
        is_plain = not any(isinstance(module, GRAPH_LAYERS) for module in model.modules())
        return Arguments((data.x,), given.keywords) if is_plain and "x" in data else given
    takes_edges = {"edge_index", "edge_index_dict"} & wanted.keys()
    if not takes_edges and len(set(required) & {"x", "adj", "adj_t"}) < 2:
        return given
    if isinstance(data, HeteroData):
        each = {name: data.collect(name.removesuffix("_dict"), allow_empty=True) for name in wanted}
        values = {name: by_kind for name, by_kind in each.items() if by_kind}
    else:
        values = data.to_dict()
    if "batch" in required:
        device = next((v.device for v in values.values() if isinstance(v, Tensor)), None)
        values.setdefault("batch", torch.zeros(data.num_nodes, dtype=torch.long, device=device))
    values = {name: values[name] for name in wanted if name in values} | given.keywords
    if missing := [name for name in required if name not in values]:
        raise PassbandError(
            f"the model takes {missing[0]!r}, which the data lacks; "
            "say how to call it, as in forward=lambda data: model(data.x, data.edge_index)"
        )
    return Arguments((), values)


def _held_graph(model: torch.nn.Module, x: Tensor | None) -> Any:
    """An ``edge_index`` or adjacency matrix that one of the model's modules stores."""
    for module in model.modules():
        if (held := held_by(module, None if x is None else x.shape[:2])) is not None:
            return held
    return None


def held_by(module: torch.nn.Module, node_counts: Any) -> Any:
    """The graph among a module's own buffers and attributes, if there is one."""
    for name, value in (dict(module.named_buffers(recurse=False)) | vars(module)).items():
        fits = is_square(value) and (node_counts is None or value.size(-1) in node_counts)
        if (fits and not name.startswith("weight")) or is_edge_index(value):
            return value
    return None


def _edges(own: Any, named: dict[str, Any], x: Tensor | None, data: Data | None) -> EdgeList:
    if is_edge_index(own):
        after = list(named.items())[[*map(id, named.values()), id(own)].index(id(own)) + 1 :]
        unnamed = (v for key, v in after if key not in ("edge_attr", "x") and data is None)
        candidates = (named.get("edge_weight"), *unnamed)
        weights = next((w for w in candidates if is_float(w) and w.shape == own.shape[1:]), None)
        edges = from_edge_index(own, weights, _node_count(own, x, data))
    else:
        matrices = own if isinstance(own, Tensor) and own.ndim == 3 else [own]
        sparse = (m if isinstance(m, Tensor) else m.to_torch_sparse_coo_tensor() for m in matrices)
        members = [from_matrix(matrix) for matrix in sparse]
        edges = members[0] if len(members) == 1 else union(members)
        # A matrix that multiplies the features has a row for each target.
        edges = replace(edges, sources=edges.targets, targets=edges.sources)
    try:
        check_weights(edges)
    except WeightError as error:
        raise PassbandError(f"{error} to have frequencies; {_ASK_FOR_GRAPH}") from None
    if data is not None and "ptr" in data:
        edges = replace(edges, offsets=np.unique(to_array(data.ptr)))
    elif isinstance(batch := named.get("batch"), Tensor) and batch.shape == (edges.num_nodes,):
        steps = np.diff(to_array(batch), prepend=-1, append=np.inf)
        edges = replace(edges, offsets=np.flatnonzero(steps)) if (steps >= 0).all() else edges
    return edges


def _node_count(edge_index: Tensor, x: Tensor | None, data: Data | None) -> int | None:
    if x is None or x.ndim == 0:
        return None if data is None else data.num_nodes
    if x.ndim < 3:
        return len(x)
    needed = int(edge_index.max()) + 1 if edge_index.numel() else 0
    # Nodes lie on the first axis or the last but one. Take the shorter that the edges fit in.
    return min((x.shape[-2], len(x)), key=lambda count: (count < needed, count))


def _placed(edges: EdgeList, x: Tensor | None, mask: Any) -> tuple[EdgeList, Nodes]:
    """The graph without a dense batch's padding, and where its nodes lie in x."""
    nodes = Nodes((edges.num_nodes,))
    if x is not None and x.ndim == 3 and len(x) != edges.num_nodes:
        if x.shape[1] == edges.num_nodes:
            edges = union([edges] * len(x))
        nodes = Nodes(tuple(x.shape[:2]))
    is_on_nodes = x is None or nodes.axis(x.shape) is not None
    if math.prod(nodes.shape) != edges.num_nodes or not is_on_nodes:
        shape = None if x is None else tuple(x.shape)
        raise PassbandError(f"the graph has {edges.num_nodes} nodes, but x has shape {shape}")
    if len(nodes.shape) == 2 and isinstance(mask, Tensor) and mask.shape == nodes.shape:
        real = mask.flatten().nonzero()[:, 0]
        kept, size = to_array(real), (edges.num_nodes,) * 2
        matrix = sp.csr_array((edges.weights, (edges.sources, edges.targets)), size)
        offsets = np.unique(np.r_[0, to_array(mask.count_nonzero(1).cumsum(0))])
        edges = replace(from_matrix(matrix[kept][:, kept]), offsets=offsets)
        nodes = replace(nodes, real=real)
    return edges, nodes
