"""Linear modules, whose weights the kernels use directly where that changes nothing."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import Linear

from passband.nn import compat
from passband.nn.inputs.checks import check_features
from passband.nn.inputs.features import is_sparse, project, widened
from passband.nn.ops.dense import is_autocast


def is_plain(linear: Any) -> bool:
    """Whether a product with the module's weight equals calling it. A pruned one's does not."""
    return type(linear) is Linear and linear.bias is None and not _is_intercepted(linear)


def leading_linear(network: Any) -> tuple[Any, list[Any]]:
    """The linear module that a network starts with and the modules after it, or else None."""
    is_chain = (
        type(network) is torch.nn.Sequential and len(network) and not _is_intercepted(network)
    )
    first, *rest = network if is_chain else [network]
    if type(first) in (Linear, torch.nn.Linear) and not _is_intercepted(first):
        return first, rest
    return None, []


def _is_intercepted(module: Any) -> bool:
    return compat.has_hooks(module) or "forward" in vars(module)


def check_input(linear: Any, x: Any) -> None:
    """Check that x suits a linear module. A lazy module first takes its width from x."""
    if type(linear) is not Linear:
        return check_features(x)
    if isinstance(linear.weight, torch.nn.UninitializedParameter):
        check_features(x)
        linear(torch.empty(0, x.shape[-1], dtype=linear.weight.dtype, device=x.device))
    return check_features(x, linear.weight.shape[1], linear.weight)


def apply_linear(linear: Any, x: Tensor) -> Tensor:
    """``linear(x)`` in at least float32."""
    if is_plain(linear) and (is_sparse(x) or not is_autocast(x)):
        return project(widened(x), widened(linear.weight).T)
    return widened(linear(x))
