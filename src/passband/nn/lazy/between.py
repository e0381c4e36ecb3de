"""The operations between a model's graph layers that are worth replacing: dropout and ``linear``.

Both are computed at once, so nothing outside a graph layer ever sees a lazy tensor.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from passband.nn import compat
from passband.nn.lazy.tensor import is_plain, suits_kernels
from passband.nn.ops.dense import is_autocast, is_for_torch
from passband.nn.ops.masks import dropout_mask
from passband.nn.ops.polynomial import Summand, total_of


def dropout(x: Any, p: Any = 0.5, training: bool = True, inplace: bool = False) -> Tensor | None:
    if not training or inplace or not is_plain(x) or type(p) is not float:
        return None
    mask = dropout_mask(x, p)
    if mask is None:
        return None
    return x * mask if x.requires_grad else mask.mul_(x)


def fits_linear(x: Any, weight: Any, bias: Any) -> bool:
    """Whether the kernels give torch's result for ``x @ weight + bias``."""
    if not (suits_kernels(x) and suits_kernels(weight) and x.ndim == weight.ndim == 2):
        return False
    if weight.dtype is not x.dtype or weight.shape[0] != x.shape[1]:
        return False
    if is_autocast(x):
        return False
    is_row = is_plain(bias) and bias.dtype is x.dtype and bias.shape == weight.shape[1:]
    return bias is None or is_row


def _linear(x: Any = None, weight: Any = None, bias: Any = None, **unknown: Any) -> Tensor | None:
    if unknown or not (is_plain(x) and is_plain(weight) and x.ndim == weight.ndim == 2):
        return None
    # A checkpoint repeats the product later, outside this mode, and expects the same saved tensors.
    if is_for_torch(x, weight.shape[0]) or compat.has_saved_tensor_hooks():
        return None
    weight = weight.t()
    if not fits_linear(x, weight, bias):
        return None
    return total_of([Summand(None, (), x, weight[None])], bias)


_FASTER: dict[Any, Callable[..., Tensor | None]] = {F.dropout: dropout, F.linear: _linear}


class BetweenLayers(TorchFunctionMode):
    def __torch_function__(
        self, function: Any, _: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        options = options or {}
        if not torch.compiler.is_compiling() and (faster := _FASTER.get(function)):
            result = None if compat.is_recording() else faster(*arguments, **options)
            if result is not None:
                return result
        return function(*arguments, **options)
