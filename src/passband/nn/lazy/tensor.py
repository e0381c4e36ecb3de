"""A tensor that stands for a formula, and becomes an ordinary one when its numbers are needed."""

import threading
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from passband.nn import compat
from passband.nn.ops.dense import is_autocast

Factor = float | Tensor
"""A number. It is a tensor without axes only if it is learned, or on a card."""

CPU = torch.device("cpu")

_PLAIN = (Tensor, torch.nn.Parameter)
_PRECISE = (torch.float32, torch.float64)


class _Current(threading.local):
    trace: Any = None
    """The ``Trace`` of the layer that this thread is running."""
    device = CPU
    """Where that layer's arguments are."""


current = _Current()


class BypassError(Exception):
    """A layer uses a lazy tensor in a way that only an ordinary one can serve."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        # The layer's own code may catch the error, and TorchScript turns it into another.
        if current.trace is not None:
            current.trace.bypass = reason


class Formula:
    """What a lazy tensor stands for. It never changes.

    Each operation returns the formula of its result, or the result itself, or None if it has no
    better way than to compute the operands and let torch do the rest.
    """

    shape: tuple[int, ...]
    dtype: torch.dtype

    def compute(self) -> Tensor:
        """A new tensor, which nothing else refers to."""
        raise NotImplementedError

    def operands(self) -> Iterable[Any]:
        """The tensors that ``compute`` will read. Anything else among them is ignored."""
        raise NotImplementedError

    def times(self, other: Any) -> Outcome:
        return None

    def plus(self, other: Any, factor: float) -> Outcome:
        """``self + factor · other``."""
        return None

    def linear(self, weight: Tensor, bias: Tensor | None) -> Outcome:
        """``self @ weight + bias``."""
        return None

    def rectified(self, slope: float) -> Outcome:
        return None

    def mapped(self, function: Callable[[Tensor], Tensor]) -> Outcome:
        """A function of each number alone."""
        return None

    def summed(self, axis: int) -> Outcome:
        return None

    def reshaped(self, shape: tuple[int, ...]) -> Formula | None:
        return None


Outcome = Formula | Tensor | None


class Lazy(Tensor):
    """A tensor without storage. A ``Trace`` makes it, and sees every operation on it."""

    formula: Formula
    tracks_gradients: bool
    viewed: Tensor | None
    """The tensor that this is a view of. Both must share their memory once they are computed."""
    is_absorbed = False
    """Whether a later result was made from its formula. Autograd does not connect the two."""

    __torch_function__ = compat.no_torch_function  # type: ignore[assignment]

    @classmethod
    def __torch_dispatch__(cls, *_: Any, **__: Any) -> Any:
        raise BypassError("compiled code takes a message or a sum")


def real(tensor: Any) -> Any:
    """The same object. If it was lazy, it is now an ordinary tensor for everyone who holds it."""
    if type(tensor) is not Lazy:
        return tensor
    if compat.is_held_by_torch(tensor):
        # Autograd has recorded the placeholder, so a gradient would end there.
        raise BypassError("a custom autograd function takes a message or a sum")
    if compat.is_transforming():
        raise BypassError("it applies a transform of torch.func to a message or a sum")
    tracks = tensor.tracks_gradients
    if tracks == torch.is_grad_enabled() and not is_autocast(tensor):
        result = _computed(tensor)
    else:
        precise = torch.autocast(current.device.type, enabled=False)
        with torch.set_grad_enabled(tracks), precise:
            result = _computed(tensor)
    vars(tensor).clear()
    tensor.__class__ = Tensor  # type: ignore[assignment]
    compat.swap_contents(tensor, result)
    return tensor


def _computed(tensor: Lazy) -> Tensor:
    if tensor.viewed is not None:
        return real(tensor.viewed).view(tensor.shape)
    result = tensor.formula.compute()
    return result.view_as(result) if compat.is_held_by_torch(result) else result


def absorb(values: Iterable[Any]) -> None:
    for value in values:
        if type(value) is Lazy:
            value.is_absorbed = True


def is_plain(value: Any) -> bool:
    """Whether this is a dense tensor of no special kind, on the current device."""
    if type(value) not in _PLAIN or value.layout is not torch.strided:
        return False
    return value.is_cpu if current.device is CPU else value.device == current.device


def suits_kernels(value: Any) -> bool:
    """Whether this is, or will be, a plain tensor with numbers in a precision of the kernels."""
    is_tensor = type(value) is Lazy or is_plain(value)
    return is_tensor and value.dtype in _PRECISE and value.numel() > 0


def as_factor(value: Any, dtype: torch.dtype, axes: int) -> Factor | None:
    """A single number, if a product with it keeps the dtype and the number of axes."""
    if type(value) is float or type(value) is int or isinstance(value, float):
        return float(value)
    if not (is_plain(value) and value.numel() == 1 and value.ndim <= axes):
        return None
    if value.is_complex() or (value.ndim and value.dtype is not dtype):
        return None
    # Reading a number on a card would wait for the card.
    if value.is_cpu and not value.requires_grad:
        return float(value)
    value = value.reshape(()) if value.ndim else value
    return value if value.dtype is dtype else value.to(dtype)
