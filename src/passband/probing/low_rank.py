"""The gradient of an input with many channels, computed in a basis of few.

An input such as a bag of words usually reaches a weight matrix with few columns, through steps that
treat all channels alike. Its gradient then lies in the span of those columns, so the backward pass
through those steps needs only the coordinates in that span. This saves time and changes no result.
If the input passes through any other kind of step, the ordinary backward pass is used.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from passband.nn import compat
from passband.nn.compat import saved_argument
from passband.nn.ops.dense import LinearFunction
from passband.nn.ops.polynomial import PolynomialFunction, Summand, total_of
from passband.nn.ops.sparse import StepFunction, step

type Use = tuple[Any, int]
"""A node of the autograd graph, and the position of one of its arguments."""

_LONGEST_CHAIN = 200


class _Product(NamedTuple):
    """A product of the input with weights, and how to pull a gradient back through it."""

    weights: Tensor
    """``(..., in, out)``."""
    pull: Callable[[Tensor, Tensor], Tensor] = lambda gradient, weights: gradient @ weights.T


class LowRankGradient:
    """The short backward pass to one input, if the autograd graph allows it.

    Attributes:
        products: The nodes at which the input first meets a weight matrix.
        basis: An orthonormal basis of those weights' span, or None if there is no short pass.
    """

    def __init__(self, start: Any, users: dict[Any, list[Use]], shape: torch.Size) -> None:
        self._start, self._users = start, users
        self._undo: dict[Use, Callable[[Tensor], Tensor]] = {}
        self.products: dict[Any, _Product] = {}
        self._positions: dict[Any, int] = {}
        self.basis: Tensor | None = None
        try:
            if len(shape) != 2 or not self._follow(start, shape[1]) or not self.products:
                return
        except compat.MissingFieldError:
            return
        span = torch.cat([p.weights.movedim(-2, 0).flatten(1) for p in self.products.values()], 1)
        if 2 * span.shape[1] <= shape[1]:
            self.basis = basis = torch.linalg.qr(span.double()).Q.to(span.dtype)
            self.products = {
                n: p._replace(weights=basis.T @ p.weights) for n, p in self.products.items()
            }

    @torch.no_grad()
    def gradient(self, at_products: list[Tensor]) -> Tensor:
        """The input's gradient times the basis, from the gradients of the products' results."""
        pairs = zip(self.products.items(), at_products, strict=True)
        pulled = {node: product.pull(g, product.weights) for (node, product), g in pairs}
        return self._gradient_of(self._start, pulled, {})

    def _gradient_of(
        self, node: Any, pulled: dict[Any, Tensor], known: dict[Any, Tensor]
    ) -> Tensor:
        if node in known:
            return known[node]
        first, *rest = (
            self._undo[use](self._gradient_of(use[0], pulled, known))
            if use in self._undo
            else pulled[use[0]]
            for use in self._users[node]
        )
        total = sum(rest, first)
        # Some gradients have a row for each edge, so only those that are needed again are kept.
        if sum(use[0] is node for use in self._undo) > 1:
            known[node] = total
        return total

    def _follow(self, node: Any, width: int) -> bool:
        """Whether every path from this node reaches a product through channelwise steps."""
        for use in self._users.get(node, ()):
            if use in self._undo:
                continue
            if product := _product(*use):
                # A node is listed once, so it may take only one argument that comes from the input.
                if self._positions.setdefault(*use) != use[1]:
                    return False
                self.products[use[0]] = product
                continue
            before, after = map(compat.result_shape, (node, use[0]))
            undo = _channelwise(*use, before, after) if after[1:] == (width,) else None
            if undo is None or len(self._undo) > _LONGEST_CHAIN:
                return False
            self._undo[use] = undo
            if not self._follow(use[0], width):
                return False
        return node in self._users


def _product(node: Any, position: int) -> _Product | None:
    """The product that this node takes of this argument with weights, if it takes one."""
    function = compat.function_of(node)
    match compat.operation_of(node), position:
        case "mm", 0:
            return _Product(saved_argument(node, "mat2").detach())
        case "addmm", 1:
            return _Product(saved_argument(node, "mat2").detach() * saved_argument(node, "alpha"))
        case _, 0 if function is LinearFunction:
            return _Product(node.saved_tensors[1].detach())
        case _ if function is PolynomialFunction:
            parts = _transposed_summands(node, position)
            if parts and all(part.weights.ndim == 3 for part in parts):
                counts = [len(part.weights) for part in parts]
                return _Product(
                    torch.cat([part.weights for part in parts]),
                    lambda g, w: total_of(
                        [
                            part._replace(x=g, weights=weights)
                            for part, weights in zip(parts, w.mT.split(counts), strict=True)
                        ]
                    ),
                )
    return None


def _transposed_summands(node: Any, position: int) -> list[Summand]:
    """The summands of a node that take this argument as their x, with their matrices transposed.

    Their x is left empty, for a gradient to replace.
    """
    stacks = node.saved_tensors[-len(node.recurrences) :]
    return [
        Summand(matrix and matrix.T, steps, torch.empty(0), weights.detach())
        for (matrix, steps, which), weights in zip(node.recurrences, stacks, strict=True)
        if which == position
    ]


def _channelwise(
    node: Any, position: int, before: tuple[int, ...], after: tuple[int, ...]
) -> Callable[[Tensor], Tensor] | None:
    """The transpose of a linear step that treats all channels alike, for any number of them."""
    operation = compat.operation_of(node)
    match operation, position:
        case "index_select", 0 if _is_on_rows(node):
            index = saved_argument(node, "index")
            return lambda g: g.new_zeros(before[0], g.shape[1]).index_add_(0, index, g)
        case "scatter_add", 1 if _is_on_rows(node):
            index = saved_argument(node, "index")
            if index.stride(1) == 0 and index.shape == before:
                return lambda g: g.index_select(0, index[:, 0])
        case _ if compat.function_of(node) is PolynomialFunction:
            parts = _transposed_summands(node, position)
            if parts and all(part.weights.shape[1:] == (1,) for part in parts):
                return lambda g: total_of([part._replace(x=g) for part in parts])
        case _ if before != after:
            return None
        case "add" | "sub", 0:
            return lambda g: g
        case "add" | "sub", _:
            factor = saved_argument(node, "alpha") * (-1 if operation == "sub" else 1)
            return lambda g: g * factor
        case ("mul", _) | ("div", 0):
            other = saved_argument(node, "self" if position else "other")
            if isinstance(other, Tensor) and other.stride()[-1:] == (0,):
                other = other[..., :1]
            if not isinstance(other, Tensor) or other.shape[-1:] in ((), (1,)):
                return lambda g: g * other if operation == "mul" else g / other
        case _, 0 if compat.function_of(node) is StepFunction:
            values = getattr(node.matrix, "values", None)
            if values is not None and values.ndim == 1:
                return lambda g: step(node.matrix.T, g, (node.factors[0], node.factors[1], 0.0))
    return None


def _is_on_rows(node: Any) -> bool:
    # torch returns a negative axis as an unsigned number.
    return saved_argument(node, "dim") in (0, -2, 2**64 - 2)
