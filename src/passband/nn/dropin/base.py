"""What the drop-in layers share.

Each is a subclass of PyG's layer, so its arguments, initial weights and state dict are PyG's own.
"""

import inspect
from functools import cache, reduce
from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.aggr import SumAggregation
from torch_geometric.typing import SparseTensor

from passband.base.errors import PassbandError

METHODS = ("message", "aggregate", "message_and_aggregate", "update", "edge_update")
_INTRUSIONS = METHODS + tuple(
    f"_{stage}_forward{when}_hooks"
    for stage in ("propagate", "message", "aggregate", "message_and_aggregate", "edge_update")
    for when in ("_pre", "")
)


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
        return bool(
            torch.compiler.is_compiling()
            or self._explain
            or self._has_own_messages
            or any(map(vars(self).get, _INTRUSIONS))
            or isinstance(edge_index, SparseTensor)
            or (self.was_swapped and isinstance(values, Tensor) and not values.is_floating_point())
            or torch._C._is_tracing()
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


def output_dtype(x: Tensor, *others: Tensor | None) -> torch.dtype:
    """What PyG's arithmetic promotes these to."""
    dtypes = (other.dtype for other in others if other is not None)
    return reduce(torch.promote_types, dtypes, x.dtype)
