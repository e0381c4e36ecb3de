"""A wide input's gradient, without ever forming it at full width.

A wide input, such as a bag of words, usually reaches a narrow weight matrix through steps that
treat all channels alike. Its gradient then lies in that matrix's span, and those steps can be
undone on its few coordinates there. Any other kind of step rules this out.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from passband.nn.ops.polynomial import polynomial
from passband.nn.ops.sparse import step

Use = tuple[Any, int]
"""A node of the autograd graph, and the position of one of its arguments."""

_LONGEST_CHAIN = 200


class _Product(NamedTuple):
    weights: Tensor
    """``(..., in, out)``."""
    pull: Callable[[Tensor, Tensor], Tensor] = lambda gradient, weights: gradient @ weights.T


class LowRankGradient:
    """Attributes: the ``products`` that end the input's width, and an orthonormal ``basis``."""

    def __init__(self, start: Any, users: dict[Any, list[Use]], shape: torch.Size) -> None:
        self._start, self._users = start, users
        self._undo: dict[Use, Callable[[Tensor], Tensor]] = {}
        self.products: dict[Any, _Product] = {}
        self.basis: Tensor | None = None
        if len(shape) != 2 or not self._follow(start, shape[1]) or not self.products:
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
        # Only a step with several arguments is asked again, and messages are too large to keep.
        total = sum(rest, first)
        if sum(use[0] is node for use in self._undo) > 1:
            known[node] = total
        return total

    def _follow(self, node: Any, width: int) -> bool:
        """Whether every path from this node ends in a product."""
        for use in self._users.get(node, ()):
            if use in self._undo:
                continue
            if product := _product(*use):
                self.products[use[0]] = product
                continue
            before, after = (_shape(each) for each in (node, use[0]))
            undo = _channelwise(*use, before, after) if after[1:] == (width,) else None
            if undo is None or len(self._undo) > _LONGEST_CHAIN:
                return False
            self._undo[use] = undo
            if not self._follow(use[0], width):
                return False
        return node in self._users


def _shape(node: Any) -> tuple[int, ...]:
    return tuple(node._input_metadata[0].shape)


def _product(node: Any, position: int) -> _Product | None:
    match node.name(), position:
        case "MmBackward0", 0:
            return _Product(node._saved_mat2.detach())
        case "AddmmBackward0", 1:
            return _Product(node._saved_mat2.detach() * node._saved_alpha)
        case "_LinearBackward", 0 if _is_ours(node):
            return _Product(node.saved_tensors[1].detach())
        case "_PolynomialBackward", 0 if _is_ours(node) and node.saved_tensors[1].ndim == 3:
            matrix, steps, weights = node.matrix.T, node.steps, node.saved_tensors[1].detach()
            return _Product(weights, lambda g, w: polynomial(matrix, steps, g, w.mT))
    return None


def _channelwise(
    node: Any, position: int, before: tuple[int, ...], after: tuple[int, ...]
) -> Callable[[Tensor], Tensor] | None:
    """The transpose of a linear step that treats all channels alike, for any number of them."""
    match node.name(), position:
        case "IndexSelectBackward0", 0 if _is_on_rows(node):
            index = node._saved_index
            return lambda g: g.new_zeros(before[0], g.shape[1]).index_add_(0, index, g)
        case _ if before != after and node.name() != "ScatterAddBackward0":
            return None
        case "ScatterAddBackward0", 1 if _is_on_rows(node) and node._saved_index.stride(1) == 0:
            rows = node._saved_index[:, 0]
            return (
                (lambda g: g.index_select(0, rows)) if node._saved_index.shape == before else None
            )
        case "AddBackward0" | "SubBackward0", _:
            sign = -1 if node.name() == "SubBackward0" else 1
            return lambda g: g * (sign * node._saved_alpha) if position else g
        case ("MulBackward0", _) | ("DivBackward0", 0):
            other = node._saved_self if position else node._saved_other
            if isinstance(other, Tensor) and other.stride()[-1:] == (0,):
                other = other[..., :1]
            if not isinstance(other, Tensor) or other.shape[-1:] in ((), (1,)):
                return lambda g: g * other if node.name() == "MulBackward0" else g / other
        case "_StepBackward", 0 if (
            _is_ours(node) and getattr(node.matrix, "values", None) is not None
        ):
            if node.matrix.values.ndim == 1:
                return lambda g: step(node.matrix.T, g, (node.factors[0], node.factors[1], 0.0))
    return None


def _is_on_rows(node: Any) -> bool:
    # torch hands a negative axis back as an unsigned number.
    return node._saved_dim in (0, -2, 2**64 - 2)


def _is_ours(node: Any) -> bool:
    return node._forward_cls.__module__.startswith("passband.")
