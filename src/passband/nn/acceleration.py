"""Making the PyG layers of an existing model fast, and making them plain again."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, update_wrapper
from types import FunctionType
from typing import Any

import torch
from torch.nn.utils.parametrize import is_parametrized
from torch_geometric.nn import MessagePassing, Sequential

from passband.base.errors import PassbandError
from passband.nn import compat
from passband.nn.dropin.base import DropIn
from passband.nn.dropin.compiling import breaks_graph
from passband.nn.dropin.routing import drop_in_for
from passband.nn.inputs.payoff import pays
from passband.nn.lazy.between import BetweenLayers
from passband.nn.lazy.calls import STAGES, call_layer, is_pygs, record_of, records, tensors_among
from passband.nn.lazy.tensor import current


class Accelerated:
    """Marks the subclass that an accelerated layer has. It differs only in ``forward``."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        # The subclass has no name of its own that pickle could look up.
        return _rebuilt, (plain_class(type(self)),), self.__getstate__()


def accelerate[AnyModule: torch.nn.Module](model: AnyModule, verbose: bool = False) -> AnyModule:
    """Make the model's PyG layers fast, in place, without changing its output. Returns the model.

    It works on any ``MessagePassing`` layer, your own included. Each stays the same object, so its
    parameters, hooks and optimizers carry on. A warning names the layers that were left alone.

    Args:
        verbose: Print what ``describe`` gives.
    """
    reasons = left_alone(model)
    for name, layer in _layers(model):
        if name not in reasons and not isinstance(layer, Accelerated | DropIn):
            layer.__class__ = _fast_class(layer.__class__)
    for module in _outermost(model):
        module.__class__ = _fast_class(module.__class__)
    if reasons:
        warnings.warn(f"accelerate left these layers alone:\n{_listed(reasons)}", stacklevel=2)
    if verbose:
        print(_listed(describe(model)))
    return model


def restore[AnyModule: torch.nn.Module](model: AnyModule) -> AnyModule:
    """Undo ``accelerate``, in place, so that the model runs without passband. Returns the model."""
    for _, layer in _submodules(model):
        kind = type(layer)
        if Accelerated in kind.__bases__:
            layer.__class__ = plain_class(kind)
        elif isinstance(layer, Accelerated):
            # torch gives a layer a subclass of its own when a weight is parametrized.
            kind.__bases__ = (plain_class(kind),)
        records.pop(layer, None)
    ours = {
        n: type(m) for n, m in model.named_modules() if type(m).__module__.startswith("passband.")
    }
    if ours:
        lines = _listed({name: kind.__name__ for name, kind in ours.items()})
        warnings.warn(
            f"these were built from passband.nn, and still need it:\n{lines}", stacklevel=2
        )
    return model


@contextmanager
def accelerated_layers(model: torch.nn.Module) -> Iterator[None]:
    """The model's plain PyG layers are accelerated within the block, and plain again after it."""
    plain: dict[Any, Any] = {
        layer: type(layer)
        for _, layer in _layers(model)
        if not (isinstance(layer, Accelerated | DropIn) or _obstacle(layer))
    }
    try:
        for layer, kind in plain.items():
            layer.__class__ = _fast_class(kind)
        yield
    finally:
        for layer, kind in plain.items():
            layer.__class__ = kind
            records.pop(layer, None)


def left_alone(model: torch.nn.Module) -> dict[str, str]:
    """The graph layers that ``accelerate`` does not speed up, by name, each with the reason."""
    return {name: reason for name, layer in _layers(model) if (reason := _obstacle(layer))}


def describe(model: torch.nn.Module) -> dict[str, str]:
    """What ``accelerate`` did to each graph layer, by name.

    A layer's messages are recognized while it runs, so this tells most after a call of the model.
    """
    return {name: f"{type(layer).__name__}: {_account(layer)}" for name, layer in _layers(model)}


def _account(layer: Any) -> str:
    if reason := _obstacle(layer):
        return f"left alone, because {reason}"
    if isinstance(layer, DropIn):
        return "one of passband's own layers"
    if not isinstance(layer, Accelerated):
        return "not accelerated"
    if layer not in records:
        return "accelerated, and not called since"
    return "; ".join(sorted(records[layer].steps)) or "no messages were passed"


def _obstacle(layer: Any) -> str:
    if layer in records and records[layer].obstacle:
        return records[layer].obstacle
    if replaced := [method for method in ("forward", *sorted(STAGES)) if method in vars(layer)]:
        return f"its {replaced[0]} has been replaced"
    if not is_pygs(layer.propagate):
        return "it has a propagate of its own"
    if is_parametrized(layer):
        return "torch has parametrized it, which changes its class"
    if any(map(_checkpoints, {type(module) for module in layer.modules()})):
        return "it checkpoints a part of itself, which would be recomputed in another way"
    return ""


def _checkpoints(kind: type) -> bool:
    methods = (value for base in kind.__mro__ for value in vars(base).values())
    codes = (method.__code__ for method in methods if type(method) is FunctionType)
    return any(name.startswith("checkpoint") for code in codes for name in code.co_names)


def _outermost(module: Any) -> list[Any]:
    """The modules whose ``forward`` runs the dropout and linear modules between the layers."""
    kind = type(module)
    if isinstance(module, MessagePassing | Accelerated) or not _layers(module):
        return []
    if kind.forward is torch.nn.Module.forward or compat.uncompiled(module) is not module:
        return [inner for child in module.children() for inner in _outermost(child)]
    # Some modules, such as those from ``to_hetero``, have a class or a ``forward`` made for each.
    is_generated = isinstance(module, torch.fx.GraphModule | Sequential) or "forward" in vars(
        module
    )
    is_special = is_parametrized(module) or kind.__module__.startswith("passband.")
    return [] if is_generated or is_special or type(kind.forward) is not FunctionType else [module]


def _layers(model: Any) -> list[tuple[str, Any]]:
    return [(name, m) for name, m in _submodules(model) if isinstance(m, MessagePassing)]


def _submodules(model: Any) -> list[tuple[str, Any]]:
    if not isinstance(model, torch.nn.Module):
        raise PassbandError(f"expected a torch module, not {type(model).__name__}")
    return list(model.named_modules())


def _listed(lines: dict[str, str]) -> str:
    return "\n".join(f"  {name or 'the model'}: {line}" for name, line in lines.items())


def _pyg_is_faster(layer: Any, kind: type, arguments: Any, options: Any) -> bool:
    """Whether to run PyG's code for this call. If so, the reason is kept for ``describe``.

    This is asked before any other work, so that a small call stays almost as fast as in PyG.
    """
    tensors = tensors_among(arguments, options)
    if current.trace is not None or pays(layer, tensors):
        return False
    if not tensors[0].is_cpu:
        reason = "the kernels are off on this device, or for this size or precision"
    elif (drop_in := drop_in_for(layer, kind)) and drop_in.gains_on_small_graphs:
        return False
    else:
        reason = "the graph is small"
    record_of(layer).steps = {f"PyG's code ran, because {reason}"}
    return True


def _gains_between(model: Any, arguments: Any, options: Any) -> bool:
    """Whether to replace the dropout and linear modules between the layers in this call."""
    tensors = tensors_among(arguments, options)
    return all(tensor.is_cpu for tensor in tensors[:1]) and pays(model, tensors)


def plain_class(kind: type) -> Any:
    return next(base for base in kind.__mro__ if not issubclass(base, Accelerated))


def _rebuilt(kind: type) -> Any:
    return object.__new__(_fast_class(kind))


@cache
def _fast_class(kind: Any) -> Any:
    def forward(self: Any, *arguments: Any, **options: Any) -> Any:
        if torch.compiler.is_compiling() or type(self) is not fast:
            return kind.forward(self, *arguments, **options)
        return call_layer(self, kind, arguments, options, drop_in_for(self, kind))

    outside_graph = breaks_graph(forward)

    def as_layer(self: Any, *arguments: Any, **options: Any) -> Any:
        if torch.compiler.is_compiling() or not _pyg_is_faster(self, kind, arguments, options):
            return outside_graph(self, *arguments, **options)
        return kind.forward(self, *arguments, **options)

    def around_layers(self: Any, *arguments: Any, **options: Any) -> Any:
        if torch.compiler.is_compiling() or not _gains_between(self, arguments, options):
            return kind.forward(self, *arguments, **options)
        with BetweenLayers():
            return kind.forward(self, *arguments, **options)

    run = as_layer if issubclass(kind, MessagePassing) else around_layers
    # The compiler counts recompilations for each code object, which classes must not share.
    run.__code__ = run.__code__.replace(co_name=f"{kind.__name__}.{run.__name__}")

    def entry(self: Any, *arguments: Any, **options: Any) -> Any:
        return run(self, *arguments, **options)

    # TorchScript compiles the source that ``__wrapped__`` leads to, and looks its names up in the
    # wrapper's globals. With the original's globals, it compiles the plain layer.
    code = entry.__code__.replace(co_name=f"{kind.__name__}.forward")
    wrapper = FunctionType(code, kind.forward.__globals__, closure=entry.__closure__)
    names = {key: getattr(kind, key) for key in _IDENTITY if hasattr(kind, key)}
    names["forward"] = update_wrapper(wrapper, kind.forward)
    fast = type(kind.__name__, (kind, Accelerated), names)
    return fast


# PyG and TorchScript find a class's source by these.
_IDENTITY = ("__module__", "__qualname__", "__doc__", "__firstlineno__")
