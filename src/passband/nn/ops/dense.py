"""Products of features with weights: differentiable, on recycled memory, untouched by autocast."""

from typing import Any

import torch
from torch import Tensor

from passband.nn.ops import buffers


def mix(x: Tensor, weight: Tensor, total: Tensor | None = None) -> Tensor:
    """``x @ weight``, or ``x * weight`` for a vector, added into ``total`` if there is one."""
    if weight.ndim == 1:
        if total is not None:
            return total.addcmul_(x, weight)
        out = None if torch.is_grad_enabled() else buffers.empty(x.shape, x)
        return torch.mul(x, weight, out=out)
    if total is None and torch.is_grad_enabled():
        is_small = x.shape[0] * max(weight.shape) * x.element_size() < buffers.SMALLEST_BYTES
        return x @ weight if is_small and not is_autocast(x) else LinearFunction.apply(x, weight)
    out = buffers.empty((*x.shape[:-1], weight.shape[1]), x) if total is None else total
    out.flatten(0, -2).addmm_(x.flatten(0, -2), weight, beta=int(total is not None))
    return out


def weight_gradient(x: Tensor, gradient: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The gradient of ``mix`` for a weight of this shape."""
    x, gradient = x.flatten(0, -2), gradient.flatten(0, -2)
    if len(shape) == 2:
        return x.new_empty(shape).addmm_(x.T, gradient, beta=0)
    out = None if torch.is_grad_enabled() else buffers.empty(x.shape, x)
    return torch.mul(x, gradient, out=out).sum_to_size(shape)


def is_autocast(x: Tensor) -> bool:
    device = "cpu" if x.is_cpu else x.device.type
    return torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)


class LinearFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return mix(x, weight)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        needs_x, needs_weight = ctx.needs_input_grad
        return (
            mix(gradient, weight.T) if needs_x else None,
            weight_gradient(x, gradient, weight.shape) if needs_weight else None,
        )
