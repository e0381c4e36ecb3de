"""Messages of features that have their nodes on a later axis, or a low precision."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from passband.nn.inputs.features import widened
from passband.nn.lazy import steps
from passband.nn.lazy.messages import Message, flat, multiply
from passband.nn.lazy.tensor import Outcome, is_plain


@dataclass(eq=False)
class Gathered(Message):
    """``x_j`` times a weight for each edge, with the nodes on any axis and in any precision."""

    x: Tensor
    axis: int
    weights: Tensor | None = None

    def operands(self) -> Iterable[Any]:
        return self.x, self.weights

    def compute(self) -> Tensor:
        self.links.steps.add(steps.STORED)
        rows = self.x.index_select(self.axis, self.links.pattern.sources.long())
        return rows if self.weights is None else rows * self.weights

    def reshaped(self, shape: tuple[int, ...]) -> None:
        return None

    def times(self, other: Any) -> Outcome:
        wanted = (self.shape[self.axis],) + (1,) * (len(self.shape) - self.axis - 1)
        if not (is_plain(other) and other.shape == wanted and other.is_floating_point()):
            return None
        weights = other if self.weights is None else self.weights * other
        return replace(self, dtype=torch.promote_types(self.dtype, other.dtype), weights=weights)

    def aggregated(self, reduce: str) -> Outcome:
        if reduce not in ("sum", "mean"):
            return None
        self.links.steps.add(steps.PRODUCT)
        x = widened(self.x.movedim(self.axis, 0).to(self.dtype))
        weights = None if self.weights is None else self.weights.reshape(-1, 1).to(x.dtype)
        matrix = self.links.matrix(weights, reduce == "mean", x.dtype)
        total = multiply(matrix, flat(x)).view(-1, *x.shape[1:])
        return total.movedim(0, self.axis).to(self.dtype).contiguous()
