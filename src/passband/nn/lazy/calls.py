"""One call of a layer on the fast path, and the cases in which PyG's code must run instead."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.data import Data, HeteroData

from passband.base.errors import PassbandError
from passband.nn import compat
from passband.nn.lazy.rules import RULES
from passband.nn.lazy.tensor import CPU, Lazy, current
from passband.nn.lazy.trace import Trace
from passband.nn.lazy.twins import forward_as, twin_class
from passband.nn.ops.edge_kernels import has_edge_kernels

STAGES = frozenset(("message", "aggregate", "message_and_aggregate", "update", "edge_update"))
_USUAL = (Tensor, torch.nn.Parameter, EdgeIndex, Lazy)


@dataclass
class Record:
    """What happened in a layer's calls."""

    steps: set[str] = field(default_factory=set)
    """Those of its latest call."""
    is_new: bool = True
    """Whether it has yet to run on lazy tensors."""
    defers_sums: bool = True
    obstacle: str = ""
    """Why it runs PyG's code from now on."""


records: weakref.WeakKeyDictionary[Any, Record] = weakref.WeakKeyDictionary()


def is_watched(layer: Any) -> bool:
    """Whether something needs to see PyG's own messages or operations in this call."""
    return bool(
        torch.compiler.is_compiling()
        or layer.explain
        or not STAGES.isdisjoint(vars(layer))
        or compat.has_message_hooks(layer)
        or compat.is_recording()
    )


def record_of(layer: Any) -> Record:
    return records.get(layer) or records.setdefault(layer, Record())


def call_layer(layer: Any, kind: Any, arguments: Any, options: Any, drop_in: Any = None) -> Any:
    """``kind.forward(layer, ...)``, on the fast path if this call can take it.

    Args:
        drop_in: A class with a faster ``forward`` and the same result, if there is one.
    """
    record, tensors = record_of(layer), tensors_among(arguments, options)
    if reason := record.obstacle or _hindrance(layer, tensors):
        record.steps = {f"PyG's code ran, because {reason}"}
        return kind.forward(layer, *arguments, **options)
    if drop_in is not None and current.trace is None:
        record.steps = {f"passband's own {kind.__name__}"}
        return forward_as(drop_in, layer)(*arguments, **options)
    forward = forward_as(twin_class(kind), layer)

    if (outer := current.trace) is not None:
        steps = outer.steps
        record.steps = outer.steps = set()
        try:
            return forward(*arguments, **options)
        finally:
            outer.steps = steps | record.steps

    device = CPU if tensors[0].is_cpu else tensors[0].device
    undo, record.is_new = _undoing(layer, tensors, record.is_new), False
    # A hook may keep what it sees, and must not run twice.
    defers = record.defers_sums and not compat.has_hooks_below(layer)
    trace = Trace(RULES, most_rows(tensors), defers)
    record.steps = trace.steps
    try:
        return traced(trace, forward, arguments, options, device)
    except Exception:
        if not trace.bypass:
            raise
    # The layer is called again: first with only its messages lazy, and then with nothing.
    record.defers_sums, record.obstacle = False, "" if defers else trace.bypass
    undo()
    return call_layer(layer, kind, arguments, options)


def traced(
    trace: Trace, forward: Callable[..., Any], arguments: Any, options: Any, device: Any = CPU
) -> Any:
    current.trace, current.device = trace, device
    try:
        with trace:
            output = forward(*arguments, **options)
        trace.finish()
    finally:
        current.trace, current.device = None, CPU
    return _unshared(output, trace.shared) if trace.shared else output


def _hindrance(layer: Any, tensors: list[Any]) -> str:
    """Why this call needs PyG's code, or "" if it does not."""
    if is_watched(layer):
        return "a hook, an explainer, a tracer or a transform was active"
    if not compat.HAS_LAZY_TENSORS:
        return "this release of torch lacks what lazy tensors need"
    if layer.decomposed_layers != 1:
        return "decomposed_layers is set"
    if "propagate" in vars(layer) and not is_pygs(layer.propagate):
        return "its propagate has been replaced"
    for tensor in tensors:
        if type(tensor) not in _USUAL or not has_edge_kernels(tensor):
            return "an argument was not an ordinary tensor on the CPU or on a CUDA card"
    return "" if tensors else "no argument was a tensor"


def is_pygs(method: Any) -> bool:
    """Whether this is one of the versions of ``propagate`` that PyG itself puts on a layer."""
    code = getattr(method, "__code__", None)
    return code is not None and (
        method.__module__.endswith("_propagate") or method.__module__.startswith("torch_geometric.")
    )


def tensors_among(values: Any, named: Any = None) -> list[Tensor]:
    """The tensors in a call's arguments, and in the containers among those."""
    found = []
    for value in (*values, *named.values()) if named else values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, (tuple, list, dict)):
            found += tensors_among(value.values() if isinstance(value, dict) else value)
        elif isinstance(value, (Data, HeteroData)):
            found += tensors_among([list(store.values()) for store in value.stores])
    return found


def most_rows(tensors: list[Tensor]) -> int:
    """A bound on the number of nodes."""
    return max([t.shape[-2] for t in tensors if t.ndim > 1 and t.is_floating_point()], default=0)


def _undoing(layer: Any, tensors: list[Tensor], is_first: bool) -> Callable[[], None]:
    """A function that takes back what a call has changed, so that it can be made again."""
    first = tensors[0]
    generator = (
        torch.cuda.default_generators[first.get_device()]
        if first.is_cuda
        else torch.default_generator
    )
    attributes, random = dict(vars(layer)), generator.get_state()
    versions = [*map(compat.version_of, tensors)]
    # Copying buffers in every call would cost too much, and a layer's code is the same each time.
    buffers = [(b, b.clone()) for b in layer.buffers() if type(b) is Tensor] if is_first else []

    def undo() -> None:
        if versions != [*map(compat.version_of, tensors)]:
            raise PassbandError(
                f"{type(layer).__name__} changed its input in place before it turned out that "
                "it cannot be accelerated; call passband.nn.restore on it"
            )
        vars(layer).clear()
        vars(layer).update(attributes)
        generator.set_state(random)
        for buffer, copy in buffers:
            buffer.data.copy_(copy)

    return undo


def _unshared(output: Any, shared: list[Tensor]) -> Any:
    if type(output) in (tuple, list):
        return type(output)(_unshared(part, shared) for part in output)
    return output.clone() if any(output is tensor for tensor in shared) else output
