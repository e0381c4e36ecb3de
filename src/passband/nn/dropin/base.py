"""What the drop-in layers share.

Each is a subclass of PyG's layer, so its arguments, initial weights and state dict are PyG's own.
"""

from functools import reduce
from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.aggr import SumAggregation
from torch_geometric.typing import SparseTensor

from passband.base.errors import PassbandError, naming_the_extra
from passband.nn import compat
from passband.nn.inputs.edges import list_edges
from passband.nn.inputs.payoff import pays
from passband.nn.lazy.calls import STAGES, is_watched
from passband.nn.lazy.tensor import current
from passband.nn.ops import launch


class DropIn(compat.NamedLikeParent, MessagePassing):
    was_swapped = False
    """Set by ``accelerate``, whose layers give PyG's result even where that is inconsistent."""

    gains_on_small_graphs = True
    """Whether this beats PyG's layer even on a small graph, as where PyG normalizes each time."""

    _has_own_messages = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._has_own_messages |= any(name in vars(cls) for name in (*STAGES, "propagate"))

    def __init__(self, *arguments: Any, **options: Any) -> None:
        with naming_the_extra(type(self).__name__):
            super().__init__(*arguments, **options)
        if reason := unsupported(self):
            raise PassbandError(reason)

    @property
    def is_reversed(self) -> bool:
        return self.flow == "target_to_source"

    def is_for_pyg(self, edge_index: Any, values: Any = None) -> bool:
        """Whether this call needs PyG's code on any device.

        Hooks, explainers and tracers must see PyG's messages, which the kernels never form. And
        PyG takes some input that the kernels do not.
        """
        return bool(
            is_watched(self)
            or self._has_own_messages
            or isinstance(edge_index, SparseTensor)
            or (self.was_swapped and isinstance(values, Tensor) and not values.is_floating_point())
        )

    def prefers_pyg(self, x: Tensor, edge_index: Any, edge_weight: Any = None) -> bool:
        """Whether PyG's code is the faster: on a device without kernels, or for small work.

        The exceptions are calls for which PyG's code would not give the documented result.
        """
        if current.trace is not None:
            # The general path is following this call, and finds the products in PyG's code.
            return True
        if launch.has_kernels(x) or pays(self, (x, edge_index)):
            return False
        # PyG's code fails without nodes, and applies edge weights along the last axis but one.
        if not x.numel() or self.node_dim % x.ndim != x.ndim - 2:
            return False
        # PyG's gradient for edge weights can be NaN. Only a swapped layer follows PyG in that.
        weights = edge_index if edge_weight is None else edge_weight
        is_learned = getattr(weights, "requires_grad", False) and torch.is_grad_enabled()
        return self.was_swapped or not is_learned

    def edges_for_pyg(
        self, x: Tensor, edge_index: Any, edge_weight: Any, shape: tuple[int, int] | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """The edges and weights on which PyG's code gives this layer's documented result."""
        if self.was_swapped:
            return edge_index, edge_weight
        nodes = x.shape[self.node_dim]
        return list_edges(edge_index, edge_weight, x, shape or (nodes, nodes), self.is_reversed)


def unsupported(layer: Any) -> str:
    """Why no drop-in layer can stand for this one, or "" if one can."""
    if type(layer.aggr_module) is not SumAggregation:
        return f"aggr={layer.aggr!r} is not supported, only 'add'"
    return ""


def output_dtype(x: Tensor, *others: Tensor | None) -> torch.dtype:
    """The dtype that PyG's arithmetic promotes these tensors to."""
    dtypes = (other.dtype for other in others if other is not None)
    return reduce(torch.promote_types, dtypes, x.dtype)
