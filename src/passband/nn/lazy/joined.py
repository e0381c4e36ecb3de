"""Messages that ``torch.cat`` has put side by side."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from passband.nn.lazy.messages import Affine, Message
from passband.nn.lazy.tensor import Outcome


@dataclass(eq=False)
class Joined(Message):
    """A linear layer takes each of the parts with its own rows of the weight."""

    parts: list[Affine]

    def operands(self) -> Iterable[Any]:
        return [operand for part in self.parts for operand in part.operands()]

    def rows(self) -> Tensor:
        return torch.cat([part.rows() for part in self.parts], 1)

    def linear(self, weight: Tensor, bias: Tensor | None) -> Outcome:
        if len(self.shape) != 2:
            return None
        blocks = weight.split([part.width for part in self.parts])
        products = [
            part.linear(block, None) for part, block in zip(self.parts, blocks, strict=True)
        ]
        if any(product is None for product in products):
            return None
        columns = zip(*(product.operands() for product in products if product), strict=True)
        source, target, edge, projection, offset = columns
        return Affine(
            self.links,
            (self.shape[0], weight.shape[1]),
            self.dtype,
            _total(source),
            _total(target),
            _concatenated(edge, 1),
            _concatenated(projection, 0),
            _total((*offset, bias)),
        )


def _total(parts: Iterable[Tensor | None]) -> Tensor | None:
    present = [part for part in parts if part is not None]
    return sum(present[1:], present[0]) if present else None


def _concatenated(parts: Iterable[Tensor | None], axis: int) -> Tensor | None:
    present = [part for part in parts if part is not None]
    return torch.cat(present, axis) if len(present) > 1 else next(iter(present), None)
