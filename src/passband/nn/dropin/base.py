"""What the drop-in layers share.

Each is a subclass of PyG's layer, so its arguments, initial weights and state dict are PyG's own.
"""

import inspect
from functools import cache, reduce
from typing import Any

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy
from torch_geometric.nn import Linear, MessagePassing
from torch_geometric.nn.aggr import SumAggregation
from torch_geometric.typing import SparseTensor

from passband.base.errors import PassbandError
from passband.nn.inputs.checks import check_features
from passband.nn.inputs.features import is_sparse, project, widened
from passband.nn.ops.dense import is_autocast

METHODS = ("message", "aggregate", "message_and_aggregate", "update", "edge_update")
_HOOKS = [
    f"_{stage}_forward{when}_hooks"
    for stage in ("propagate", "message", "aggregate", "message_and_aggregate", "edge_update")
    for when in ("_pre", "")
]


class DropIn(MessagePassing):
    was_swapped = False
    """Set by ``accelerate``, whose layers give PyG's result even where that is inconsistent."""

    _has_own_messages = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._has_own_messages |= any(name in vars(cls) for name in (*METHODS, "propagate"))

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if reason := unsupported(self):
            raise PassbandError(reason)

    @property
    def is_reversed(self) -> bool:
        return self.flow == "target_to_source"

    def is_for_pyg(self, edge_index: Any, values: Any = None) -> bool:
        """Whether this call is one for PyG's own code, mostly because something looks inside it."""
        state = vars(self)
        return bool(
            self._explain
            or self._has_own_messages
            or any(map(state.get, (*_HOOKS, *METHODS)))
            or isinstance(edge_index, SparseTensor)
            or (self.was_swapped and isinstance(values, Tensor) and not values.is_floating_point())
            or torch._C._is_tracing()
            or torch.compiler.is_compiling()
            or torch._C._are_functorch_transforms_active()
            or torch.autograd.forward_ad._current_level >= 0
        )

    def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
        # PyG writes ``propagate`` from its classes' source, which it looks up by a name that ours
        # share. It would also take a parent's written ``propagate`` for the general one.
        original = next(c for c in type(self).__mro__ if c.__module__.startswith("torch_geometric"))
        self.inspector._source_dict[original.__name__] = _source_of(original)
        super()._set_jittable_templates(raise_on_error)
        type(self)._orig_propagate = MessagePassing.propagate


_source_of = cache(inspect.getsource)


def unsupported(layer: Any) -> str:
    if type(layer.aggr_module) is not SumAggregation:
        return f"aggr={layer.aggr!r} is not supported, only 'add'"
    return ""


def is_plain(linear: Any) -> bool:
    """Whether using the module's weight is the same as calling it, which pruning, say, is not."""
    is_hooked = linear._forward_hooks or linear._forward_pre_hooks or linear._backward_hooks
    return type(linear) is Linear and linear.bias is None and not is_hooked


def check_input(linear: Any, x: Any) -> None:
    """Check x against one of PyG's linear modules, first giving a lazy one its width."""
    if type(linear) is not Linear:
        return check_features(x)
    if is_lazy(linear.weight):
        check_features(x)
        linear(torch.empty(0, x.shape[-1], dtype=linear.weight.dtype, device=x.device))
    return check_features(x, linear.weight.shape[1], linear.weight)


def apply_linear(linear: Any, x: Tensor) -> Tensor:
    """``linear(x)`` in working precision."""
    if is_plain(linear) and (is_sparse(x) or not is_autocast(x)):
        return project(widened(x), widened(linear.weight).T)
    return widened(linear(x))


def output_dtype(x: Tensor, *others: Tensor | None) -> torch.dtype:
    """What PyG's arithmetic promotes these to."""
    dtypes = (other.dtype for other in others if other is not None)
    return reduce(torch.promote_types, dtypes, x.dtype)


def as_pair(x: Any) -> tuple[Any, Any]:
    if not isinstance(x, tuple | list):
        return x, x
    if len(x) != 2:
        raise PassbandError(f"x must be a tensor, or a pair for sources and targets; got {len(x)}")
    return x[0], x[1]


def bipartite_shape(
    sources: int, targets: int | None, size: Any, edge_index: Any
) -> tuple[int, int]:
    """The numbers of targets and of sources, from everything that states them."""
    if isinstance(edge_index, Tensor) and is_sparse(edge_index):
        size = size or edge_index.shape[1::-1]
    elif hasattr(edge_index, "as_tensor"):
        size = size or edge_index.sparse_size()
    stated = tuple(size or (None, None))
    found = sources, targets
    if len(stated) != 2 or any(
        len({a, b} - {None}) > 1 for a, b in zip(stated, found, strict=True)
    ):
        raise PassbandError(f"the graph's size is {stated}, but x has {found} sources and targets")
    return next(n for n in (targets, stated[1], sources) if n is not None), sources
