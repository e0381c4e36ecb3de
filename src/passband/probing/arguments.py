"""Finding the features and the graph among the arguments of a model or a layer."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple, TypeGuard

import torch
from torch import Tensor
from torch_geometric.typing import SparseTensor

from passband.base.settings import signature_of
from passband.nn.inputs.features import is_sparse

_MATRIX_NAMES = ("adj", "edge", "graph", "support", "laplacian")
_NOT_FEATURES = ("edge", "batch", "mask", "pos", "normal", "y", "label", "target")


class Arguments(NamedTuple):
    positional: tuple[Any, ...]
    keywords: dict[str, Any]

    def call(self, function: Callable[..., Any]) -> Any:
        return function(*self.positional, **self.keywords)

    def named(self, function: Callable[..., Any]) -> dict[str, Any]:
        """The arguments in order, keyed by their parameters' names or else by position."""
        kinds = inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD
        names = [name for name, p in parameters(function).items() if p.kind in kinds]
        names += map(str, range(len(names), len(self.positional)))
        return dict(zip(names, self.positional, strict=False)) | self.keywords

    def replacing(self, position: int, value: Any) -> Arguments:
        """A copy in which the argument at this position of ``named`` has another value."""
        values = [*self.positional, *self.keywords.values()]
        values[position], count = value, len(self.positional)
        return Arguments(
            tuple(values[:count]), dict(zip(self.keywords, values[count:], strict=True))
        )


def parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    with suppress(TypeError, ValueError):
        return dict(signature_of(function).parameters)
    return {}


def is_edge_index(value: Any) -> bool:
    is_listing = isinstance(value, Tensor) and value.dtype in (torch.int32, torch.int64)
    return is_listing and not is_sparse(value) and value.ndim == 2 and len(value) == 2


def is_square(value: Any) -> bool:
    if isinstance(value, SparseTensor):
        return True
    is_matrix = isinstance(value, Tensor) and not torch.nn.parameter.is_lazy(value)
    return is_matrix and value.ndim in (2, 3) and value.shape[-1] == value.shape[-2]


def is_float(value: Any) -> TypeGuard[Tensor]:
    return isinstance(value, Tensor) and value.is_floating_point() and value.ndim > 0


def graph_key(named: dict[str, Any]) -> str | None:
    """The name of the argument that is an ``edge_index`` or an adjacency matrix."""
    others = {key: value for key, value in named.items() if key != "x"}
    if listed := [key for key, value in others.items() if is_edge_index(value)]:
        return "edge_index" if "edge_index" in listed else listed[-1]
    squares = [key for key, value in others.items() if is_square(value)]
    by_name = [key for key in squares if key.lower().startswith(_MATRIX_NAMES)]
    if by_name:
        return by_name[0]
    # If a square tensor is the only tensor, it holds features, such as one-hot node numbers.
    return squares[-1] if squares and len(tensors_in(named.values())) > 1 else None


def features_key(named: dict[str, Any], graph: str | None) -> str | None:
    """The name of the features: "x", or else that of the first tensors that are not the graph."""
    keys = [
        key
        for key, value in named.items()
        if key != graph and tensors_in([value]) and not key.startswith(("edge_", "batch", "mask"))
    ]
    return "x" if "x" in keys else next(iter(keys), None)


def node_inputs(named: dict[str, Any], key: str, graph: str | None) -> list[Tensor]:
    """The features under this key, and any further ones on the same nodes, such as ``x_0``."""
    x, *others = found = tensors_in([named[key]])
    if x.ndim != 2 or not is_float(x):
        return found
    for name, value in named.items():
        if name in (key, graph) or name.startswith(_NOT_FEATURES) or not is_float(value):
            continue
        is_named = name.startswith("x") and value.ndim == 2 and len(value) == len(x)
        if is_named or (value.shape == x.shape and not is_square(value)):
            others.append(value)
    return [x, *others]


def tensors_in(values: Iterable[Any]) -> list[Tensor]:
    """The tensors among these values, and in the tuples, lists and mappings among them."""
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, tuple | list):
            found += tensors_in(value)
        elif hasattr(value, "to_dict") or isinstance(value, dict):
            mapping = value if isinstance(value, dict) else value.to_dict()
            found += tensors_in([mapping.get("x"), *mapping.values()])
    return found


def main_output(output: Any) -> Tensor | None:
    """The first tensor of floats in what a module returned."""
    return next((t for t in tensors_in([output]) if t.is_floating_point() and t.numel()), None)
