"""Checks on a layer's arguments. They run before any kernel, which trusts what it is given."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from passband.base.errors import PassbandError
from passband.kernels import lists
from passband.nn.ops import buffers, launch
from passband.nn.ops.dense import is_autocast

_INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)
# The most graphs in a batch. Tables are sized by the largest number in ``batch``, so it is bounded.
MOST_GRAPHS = 2**26


def check_tensor(name: str, value: Any, like: Tensor | None = None) -> None:
    if not isinstance(value, Tensor):
        raise PassbandError(f"{name} must be a tensor, not {type(value).__name__}")
    if like is not None and value.device != like.device:
        raise PassbandError(f"{name} is on {value.device}, but the layer works on {like.device}")


def check_floats(name: str, value: Any, like: Tensor | None = None) -> None:
    check_tensor(name, value, like)
    if not value.is_floating_point():
        raise PassbandError(f"{name} must have a floating-point dtype, not {value.dtype}")


def check_integers(name: str, value: Any, like: Tensor) -> None:
    check_tensor(name, value, like)
    if value.dtype not in _INTEGERS:
        raise PassbandError(f"{name} must have an integer dtype, not {value.dtype}")


def check_features(x: Any, channels: int | None = None, weight: Tensor | None = None) -> None:
    """x must have a row for each node, and suit the layer's weight."""
    check_floats("x", x, weight)
    if x.ndim < 2 or (channels is not None and x.shape[-1] != channels):
        wanted = "channels" if channels is None else channels
        raise PassbandError(f"x must have shape (nodes, {wanted}), not {tuple(x.shape)}")
    if weight is None or x.dtype is weight.dtype:
        return
    if torch.float64 in (x.dtype, weight.dtype) or not is_autocast(x):
        raise PassbandError(f"x has dtype {x.dtype}, but the layer's weights have {weight.dtype}")


def check_range(name: str, indices: Tensor, count: int, of: str = "nodes") -> None:
    if indices.numel():
        lowest, highest = map(int, indices.aminmax())
        _check_bounds(name, lowest, highest, count, of)


def _check_bounds(name: str, lowest: int, highest: int, count: int, of: str) -> None:
    if lowest < 0 or highest >= count:
        found = f"the negative index {lowest}" if lowest < 0 else f"the index {highest}"
        raise PassbandError(f"{name} holds {found}, which is out of range for {count} {of}")


def checked_copy(name: str, indices: Tensor, counts: tuple[int, ...], of: str = "nodes") -> Tensor:
    """A contiguous int32 copy of rows of indices, each of which must be below its count."""
    if indices.dtype is torch.int64 and launch.has_kernels(indices):
        given, copy = buffers.array(indices), np.empty(indices.shape, np.int32)
        if all(lists.narrow(given[row], copy[row], count) for row, count in enumerate(counts)):
            return torch.from_numpy(copy)
    if indices.numel():
        # One reading of all the bounds, since each reading waits for a card.
        bounds = torch.stack(indices.aminmax(dim=1), 1).tolist()
        for (lowest, highest), count in zip(bounds, counts, strict=True):
            _check_bounds(name, lowest, highest, count, of)
    return indices.to(torch.int32, copy=True, memory_format=torch.contiguous_format)


def read_lambda_max(lambda_max: Any, x: Tensor) -> Tensor | None:
    if lambda_max is None:
        return None
    try:
        return torch.as_tensor(lambda_max, dtype=x.dtype, device=x.device)
    except TypeError, ValueError:
        raise PassbandError(
            f"lambda_max must be a number or a tensor, not {lambda_max!r}"
        ) from None


def check_batch(batch: Any, x: Tensor) -> None:
    if batch is not None:
        check_integers("batch", batch, x)
        if batch.shape != x.shape[:1]:
            raise PassbandError(f"batch must have shape ({len(x)},), not {tuple(batch.shape)}")
