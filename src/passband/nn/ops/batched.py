"""Backward passes for a batch of gradients at once.

``jacobian(vectorize=True)``, ``is_grads_batched=True`` and ``vmap`` over ``autograd.grad`` hand
``backward`` batched tensors, whose memory a kernel cannot read. torch runs an operator that has no
batching rule once for each slice, so ``backward`` is then called from inside such an operator.
"""

from collections.abc import Callable
from functools import cache, partial, wraps
from typing import Any

import torch
from torch import Tensor

_library = torch.library.Library("passband_batched", "FRAGMENT")
# An operator cannot take a function, so it takes the function's key in here.
_running: dict[int, Callable[..., Any]] = {}


def slicewise(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Let an autograd function's ``backward`` take batched gradients. Put under ``staticmethod``.

    It may then be called several times in one pass, so it must not change what ``ctx`` holds.
    """

    @wraps(backward)
    def checked(ctx: Any, *gradients: Tensor | None) -> Any:
        try:
            for gradient in gradients:
                if gradient is not None:
                    gradient.data_ptr()
        except RuntimeError:
            # A batched tensor has no address.
            pass
        else:
            return backward(ctx, *gradients)
        return _for_each_slice(backward, ctx, gradients)

    return checked


def _for_each_slice(
    backward: Callable[..., Any], ctx: Any, gradients: tuple[Tensor | None, ...]
) -> tuple[Tensor | None, ...]:
    count = len(ctx.needs_input_grad)
    missing: set[int] = set()

    def on_slice(*slices: Tensor | None) -> Any:
        found = backward(ctx, *slices)
        found = found[:count] if isinstance(found, tuple) else (found,)
        # An operator cannot return None, so an empty tensor keeps its place.
        missing.update(place for place, tensor in enumerate(found) if tensor is None)
        found = tuple(torch.empty(0) if tensor is None else tensor for tensor in found)
        return found if count > 1 else found[0]

    _running[id(on_slice)] = on_slice
    try:
        results = _operator(len(gradients), count)(id(on_slice), *gradients)
    finally:
        del _running[id(on_slice)]
    results = results if count > 1 else (results,)
    return tuple(None if place in missing else tensor for place, tensor in enumerate(results))


@cache
def _operator(inputs: int, outputs: int) -> Any:
    """One for each number of tensors, since torch does not loop over operators that take lists."""
    name = f"backward_{inputs}_{outputs}"
    arguments = "".join(f", Tensor? gradient{place}" for place in range(inputs))
    _library.define(f"{name}(int key{arguments}) -> ({', '.join(['Tensor'] * outputs)})")
    # Autograd records what this kind of operator does inside, which second derivatives need.
    _library.impl(name, lambda key, *slices: _running[key](*slices), "CompositeImplicitAutograd")
    operator = getattr(torch.ops.passband_batched, name).default
    # Under ``torch.func.vmap``, torch's own loop warns.
    torch.library.register_vmap(operator, partial(_loop, operator), lib=_library)
    return operator


def _loop(operator: Any, info: Any, axes: tuple[int | None, ...], *arguments: Any) -> Any:
    """A batching rule: the stacked results, and the axis of the batch in them."""
    slices = (
        [argument] * info.batch_size if axis is None else argument.unbind(axis)
        for argument, axis in zip(arguments, axes, strict=True)
    )
    results = list(map(operator, *slices, strict=True))
    if isinstance(results[0], Tensor):
        return torch.stack(results), 0
    return tuple(map(torch.stack, zip(*results, strict=True))), 0
