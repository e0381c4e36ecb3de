"""Stand-ins for the functions of PyG that layers call. Each gives that function's result."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric import utils
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.nn.conv.rgcn_conv import masked_edge_index

from passband.nn import compat
from passband.nn.inputs.features import is_sparse
from passband.nn.lazy import steps
from passband.nn.lazy.graphs import Links
from passband.nn.lazy.messages import flat
from passband.nn.lazy.propagation import reduced
from passband.nn.lazy.sums import propagated
from passband.nn.lazy.tensor import current, is_plain, real, suits_kernels
from passband.nn.lazy.trace import Trace, make_real
from passband.nn.ops.softmax import edge_softmax

_SETTINGS = (type(None), bool, int, float, str, torch.dtype)
# How many results are kept for one graph. RGCN needs one for each type of edge.
_MOST_RESULTS = 1024


def _remembered(function: Callable[..., Any], trace: Trace, *arguments: Any, **options: Any) -> Any:
    """A function of a graph, computed once for as long as the graph and weights stay the same."""
    values = *arguments[1:], *options.values()
    make_real(values)
    edges = arguments[0] if arguments else None
    if type(edges) is not Tensor or edges.device != current.device or edges.requires_grad:
        return None
    tensors = [value for value in values if type(value) not in _SETTINGS]
    # Comparing wide features with a copy would take as long as the function.
    if not all(is_plain(t) and t.ndim < 2 and not t.requires_grad for t in tensors):
        return None
    shape: Any = tuple(edges.shape) if is_sparse(edges) else (trace.nodes, trace.nodes)
    graph = trace.known.graph(edges, shape) if edges.layout in _LAYOUTS else None
    if graph is None:
        return None
    trace.steps.add(steps.REMEMBERED)
    trace.calls[function] = turn = trace.calls.get(function, 0) + 1
    settings = tuple([value if type(value) in _SETTINGS else Tensor for value in values])
    key = function, turn if tensors else 0, edges.dtype, settings, tuple(options)
    inputs = [edges, *tensors]
    contents = [*map(_content, [edges.values(), *tensors] if is_sparse(edges) else tensors)]

    results = graph.derive("results", dict)
    if key not in results or not results[key].holds_for(contents):
        if len(results) >= _MOST_RESULTS:
            results.clear()
        # A tensor made in inference mode could not be used in later training.
        with torch.inference_mode(False):
            results[key] = _Result(function(*arguments, **options), inputs, contents)
    return results[key].handed_out(trace, inputs)


_LAYOUTS = (torch.strided, torch.sparse_csr)


def _content(tensor: Tensor) -> Tensor:
    """What is compared. A mask is packed, since a layer may have hundreds of them."""
    if tensor.dtype is torch.bool and tensor.is_cpu:
        return torch.from_numpy(np.packbits(tensor.numpy()))
    return tensor


class _Result:
    def __init__(self, output: Any, inputs: list[Tensor], contents: list[Tensor]) -> None:
        self.is_tuple, self.contents = isinstance(output, tuple), [c.clone() for c in contents]
        # An output that is one of the inputs is kept as its place among them.
        places = {id(tensor): place for place, tensor in enumerate(inputs)}
        self.outputs: list[Any] = [
            places.get(id(out), out) for out in (output if self.is_tuple else [output])
        ]
        self.derived: list[dict[Any, Any]] = [{} for _ in self.outputs]

    def holds_for(self, contents: list[Tensor]) -> bool:
        pairs = zip(self.contents, contents, strict=True)
        is_same = all(old.dtype is new.dtype and torch.equal(old, new) for old, new in pairs)
        tensors = (output for output in self.outputs if isinstance(output, Tensor))
        return is_same and all(map(compat.is_unmodified, tensors))

    def handed_out(self, trace: Trace, inputs: list[Tensor]) -> Any:
        outputs = []
        for output, derived in zip(self.outputs, self.derived, strict=True):
            if type(output) is int:
                output = inputs[output]
            elif output is not None:
                if output.is_floating_point() and not is_sparse(output):
                    # Layers often go on to change weights in place.
                    output = output.clone()
                else:
                    trace.shared.append(output)
                trace.known.about(output, derived)
            outputs.append(output)
        return tuple(outputs) if self.is_tuple else outputs[0]


def _softmax(
    trace: Trace, src: Any, index: Any = None, ptr: Any = None, num_nodes: Any = None, dim: int = 0
) -> Tensor | None:
    links = trace.links
    if links is None or index is not trace.index or ptr is not None or dim != 0:
        return None
    pattern = links.pattern
    if not suits_kernels(src) or src.shape[:1] != (pattern.size,):
        return None
    if num_nodes not in (None, pattern.shape[0]):
        return None
    trace.steps.add(steps.SOFTMAX)
    weights = edge_softmax(pattern, flat(real(src)))
    return weights if src.ndim == 2 else weights.view(src.shape)


def _scatter(
    trace: Trace, src: Any, index: Any, dim: int = 0, dim_size: Any = None, reduce: str = "sum"
) -> Tensor | None:
    if trace.links is None or index is not trace.index or dim_size != trace.links.pattern.shape[0]:
        return None
    reduce = "sum" if reduce == "add" else reduce
    return reduced(trace, src, dim, reduce) if reduce in ("sum", "mean", "max", "min") else None


def _spmm(trace: Trace, src: Any, other: Any, reduce: str = "sum") -> Tensor | None:
    out = _sparse_product(trace, src, other, reduce)
    trace.steps.add(steps.IN_PYG if out is None else steps.PRODUCT)
    return out


def _sparse_product(trace: Trace, src: Any, other: Any, reduce: str) -> Tensor | None:
    if type(src) is not Tensor or src.layout is not torch.sparse_csr or src.requires_grad:
        return None
    if src.device != current.device:
        return None
    if reduce not in ("sum", "add", "mean") or not (suits_kernels(other) and other.ndim == 2):
        return None
    shape: Any = tuple(src.shape)
    graph = trace.known.graph(src, shape) if src.dtype is other.dtype else None
    if graph is None or shape[1] != len(other) or not graph.pattern.size:
        return None
    values = src.values()[:, None]
    links = Links(graph, trace.known, trace.steps, [values])
    return trace.deferred(propagated(links.matrix(values, reduce == "mean", src.dtype), other))


def _standing_in(function: Callable[..., Any], faster: Callable[..., Any]) -> Callable[..., Any]:
    def run(*arguments: Any, **options: Any) -> Any:
        trace, result = current.trace, None
        if trace is not None and trace.can_defer():
            with compat.without_modes():
                result = faster(trace, *arguments, **options)
        return function(*arguments, **options) if result is None else result

    return run


_OF_GRAPHS = (
    gcn_norm,
    masked_edge_index,
    utils.add_remaining_self_loops,
    utils.add_self_loops,
    utils.get_laplacian,
    utils.remove_self_loops,
)
_FASTER: dict[Any, Callable[..., Any]] = {
    **{function: partial(_remembered, function) for function in _OF_GRAPHS},
    utils.softmax: _softmax,
    utils.scatter: _scatter,
    utils.spmm: _spmm,
}
STAND_INS = {id(function): _standing_in(function, faster) for function, faster in _FASTER.items()}
"""By the ``id`` of PyG's function."""
