"""A twin of a layer's class, whose methods are the layer's own but run on the fast path.

Neither PyG nor the layer's module is patched. A method that calls ``gcn_norm`` or the like is
copied, and only the copy finds a stand-in under that name.
"""

import dis
from functools import cache
from types import FunctionType
from typing import Any

from torch_geometric.nn import MessagePassing

from passband.nn.lazy.functions import STAND_INS
from passband.nn.lazy.propagation import Propagation


class _Overlay(dict[str, Any]):
    """A few names in front of a module's globals, which stay live."""

    def __init__(self, names: dict[str, Any], module: dict[str, Any]) -> None:
        # Python reads these without falling back on ``__missing__``.
        special = {name: value for name, value in module.items() if name.startswith("__")}
        super().__init__(special, **names)
        self._module = module

    def __missing__(self, name: str) -> Any:
        return self._module[name]


def forward_as(kind: Any, layer: Any) -> Any:
    """A class's ``forward``, bound to an object of it that shares the layer's attributes."""
    alias: Any = object.__new__(kind)
    object.__setattr__(alias, "__dict__", vars(layer))
    return kind.forward.__get__(alias)


@cache
def twin_class(kind: type) -> type:
    return type(kind.__name__, (Propagation, _mirrored(kind)), {})


@cache
def _mirrored(kind: type) -> type:
    """A subclass with the copied methods. The bases get one too, for calls through ``super``."""
    layers = (
        b for b in kind.__bases__ if issubclass(b, MessagePassing) and b is not MessagePassing
    )
    copies = {name: copy for name, value in vars(kind).items() if (copy := _copied(value))}
    return type(kind.__name__, (kind, *map(_mirrored, layers)), copies)


def _copied(method: Any) -> FunctionType | None:
    if type(method) is not FunctionType:
        return None
    code, module = method.__code__, method.__globals__
    found = ((name, STAND_INS.get(id(module.get(name)))) for name in code.co_names)
    names = {name: stand_in for name, stand_in in found if stand_in}
    if not names or any(step.opname == "STORE_GLOBAL" for step in dis.get_instructions(code)):
        return None
    overlay = _Overlay(names, module)
    copy = FunctionType(code, overlay, method.__name__, method.__defaults__, method.__closure__)
    copy.__kwdefaults__ = method.__kwdefaults__
    return copy
