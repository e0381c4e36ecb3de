"""Products of features with weights: differentiable, on recycled memory, untouched by autocast."""

from typing import Any

import torch
from torch import Tensor

from passband.nn.ops import buffers, fused
from passband.nn.ops.batched import slicewise
from passband.nn.ops.compressed import may_compress

_PLAIN_PRODUCT = ((None, (), 0),)


def mix(x: Tensor, weight: Tensor, total: Tensor | None = None) -> Tensor:
    """``x @ weight``, or ``x * weight`` for a vector, added into ``total`` if there is one."""
    if weight.ndim == 1:
        if total is not None:
            return total.addcmul_(x, weight)
        out = None if torch.is_grad_enabled() else buffers.empty(x.shape, x)
        return torch.mul(x, weight, out=out)
    if total is None and is_for_torch(x, weight.shape[-1]):
        return x @ weight
    if total is None and torch.is_grad_enabled():
        return LinearFunction.apply(x, weight)
    return _multiply(x, weight, total)[0]


def is_for_torch(x: Tensor, outputs: int) -> bool:
    """Whether to leave a product to torch. Ours gains by recycling memory or skipping zeros."""
    size = x.shape[:-1].numel() * max(outputs, x.shape[-1] if x.requires_grad else 0)
    gains = size * x.element_size() >= buffers.SMALLEST_BYTES or may_compress(x, outputs)
    return not ((gains and x.is_cpu) or is_autocast(x))


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """``x @ weight + bias`` in torch's own operations."""
    if bias is not None and x.ndim == 2:
        return torch.addmm(bias, x, weight)
    return x @ weight if bias is None else x @ weight + bias


def _multiply(
    x: Tensor, weight: Tensor, total: Tensor | None
) -> tuple[Tensor, fused.FusedSum | None]:
    tensors = x, weight[None]
    if total is None and (prepared := fused.prepare(_PLAIN_PRODUCT, tensors, None)):
        return prepared.forward(tensors, None), prepared
    shape = *x.shape[:-1], weight.shape[1]
    out = buffers.empty(shape, x) if total is None else buffers.contiguous(total)
    out.flatten(0, -2).addmm_(x.flatten(0, -2), weight, beta=int(total is not None))
    return out, None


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
        out, ctx.prepared = _multiply(x, weight, None)
        return out

    @staticmethod
    @slicewise
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        needs_x, needs_weight = ctx.needs_input_grad
        if ctx.prepared and not torch.is_grad_enabled():
            needs = needs_x, needs_weight, False
            of_x, of_weight, _ = ctx.prepared.backward((x, weight[None]), gradient, needs)
            return of_x, of_weight[0] if needs_weight else None
        return (
            mix(gradient, weight.T) if needs_x else None,
            weight_gradient(x, gradient, weight.shape) if needs_weight else None,
        )
