"""Watching every torch operation during one call of a layer."""

import weakref
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from passband.nn import compat
from passband.nn.lazy.graphs import Known, Links
from passband.nn.lazy.sums import Sum
from passband.nn.lazy.tensor import BypassError, Formula, Lazy, absorb, current, real

Rule = Callable[..., Any]
"""Takes the trace and an operation's arguments. Gives a formula, a tensor, or None to decline."""

_METADATA = {
    *(getattr(Tensor, name).__get__ for name in ("shape", "ndim", "dtype", "device", "layout")),
    *(getattr(Tensor, f"is_{name}").__get__ for name in ("cpu", "cuda", "sparse", "nested")),
    *(getattr(Tensor, name) for name in ("size", "dim", "numel", "__len__", "is_floating_point")),
    torch.is_floating_point,
}
_WATCHING = {Tensor.register_hook, Tensor.retain_grad, torch.autograd.grad}
_AUGMENTED = "add", "sub", "mul", "div", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"
_IN_PLACE = {"__setitem__", "__set__", *(f"__i{name}__" for name in _AUGMENTED)}


class Trace(TorchFunctionMode):
    """Gives each operation to its rule. Without one, the operands are computed and torch runs."""

    def __init__(self, rules: Mapping[Any, Rule], nodes: int, defers_sums: bool = True) -> None:
        super().__init__()
        self._rules, self._pending = rules, list[weakref.ref[Tensor]]()
        self.defers_sums = defers_sums
        self.nodes = nodes
        """The most rows that the layer was given, which bounds the graph's indices."""
        self.tracks_gradients = torch.is_grad_enabled()
        self.known, self.steps = Known(), set[str]()
        self.links: Links | None = None
        """The edges, while ``message`` or ``edge_update`` runs."""
        self.index: Tensor | None = None
        """Their targets, as those methods are given them."""
        self.shared: list[Tensor] = []
        """Tensors that belong to the cache, and must not leave the layer."""
        self.calls: dict[Any, int] = {}
        self.bypass = ""
        """Why the call must be made again with less that is lazy, if it must."""

    def __torch_function__(
        self, function: Any, _: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        if function in _METADATA:
            return function(*arguments, **options) if options else function(*arguments)
        options = options or {}
        rule = self._rules.get(function)
        if rule is not None and self.can_defer():
            outcome = rule(self, *arguments, **options)
            if outcome is not None:
                if isinstance(outcome, Formula) or outcome is not arguments[0]:
                    absorb(arguments)
                return self.deferred(outcome)
        if function in _WATCHING and any(map(_is_absorbed, _flattened(arguments))):
            raise BypassError("it watches the gradient of a message or a sum")
        if self._pending:
            make_real(arguments)
            make_real(options.values())
        name = getattr(function, "__name__", "")
        if name in _IN_PLACE or (name[-1:] == "_" and name[-2:] != "__"):
            self.before_change(arguments[:1] or list(options.values())[:1])
        elif options and (options.get("inplace") or options.get("out") is not None):
            self.before_change([*arguments[:1], options.get("out")])
        return function(*arguments, **options)

    def can_defer(self) -> bool:
        """False within a block of the layer's code that differentiates in its own way."""
        return torch.is_grad_enabled() == self.tracks_gradients and not compat.is_transforming()

    def deferred(self, outcome: Formula | Tensor, viewed: Tensor | None = None) -> Tensor:
        if not isinstance(outcome, Formula):
            return outcome
        if type(outcome) is Sum and not self.defers_sums:
            return outcome.compute()
        # With ``requires_grad``, autograd holds on to any placeholder that slips past the trace.
        tracks = self.tracks_gradients
        lazy = compat.placeholder(Lazy, outcome.shape, outcome.dtype, current.device, tracks)
        lazy.formula, lazy.tracks_gradients, lazy.viewed = outcome, tracks, viewed
        self._pending.append(weakref.ref(lazy))
        return lazy

    def before_change(self, tensors: Any) -> None:
        """Compute whatever still has to read the memory that is about to be written."""
        self.known.forget()
        if pending := self._still_lazy():
            changed = {_memory(tensor) for tensor in _flattened(tensors)}
            for lazy in pending:
                if type(lazy) is Lazy and _reads(lazy, changed):
                    real(lazy)

    def finish(self) -> None:
        """Compute every lazy tensor that anything still refers to."""
        if self.bypass:
            raise BypassError(self.bypass)
        # Computing a later tensor may release earlier ones, which then need not be computed.
        for reference in reversed(self._pending):
            lazy: Any = reference()
            is_absorbed = _is_absorbed(lazy)
            if real(lazy) is not None and is_absorbed and lazy.requires_grad:
                raise BypassError("it keeps a message or a sum, whose gradient may be asked for")

    def _still_lazy(self) -> list[Any]:
        self._pending = [r for r in self._pending if type(r()) is Lazy]
        return [reference() for reference in self._pending]


def make_real(values: Any) -> None:
    for value in values:
        if type(value) is Lazy:
            real(value)
        elif isinstance(value, (tuple, list)):
            make_real(value)


def _is_absorbed(tensor: Any) -> bool:
    return type(tensor) is Lazy and tensor.is_absorbed


def _flattened(values: Any) -> list[Tensor]:
    groups = (_flattened(v) if isinstance(v, (tuple, list)) else [v] for v in values)
    return [value for group in groups for value in group if isinstance(value, Tensor)]


def _memory(tensor: Tensor) -> int:
    is_dense = tensor.layout is torch.strided and type(tensor) in (Tensor, torch.nn.Parameter)
    return tensor.untyped_storage().data_ptr() if is_dense else id(tensor)


def _reads(lazy: Lazy, memory: set[int]) -> bool:
    operands = _flattened([lazy.viewed, *lazy.formula.operands()])
    return any(_memory(operand) in memory for operand in operands)
