"""Messages as formulas in the nodes' features, so that none is stored for each edge."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from passband.nn.lazy import steps
from passband.nn.lazy.graphs import Links, incidence
from passband.nn.lazy.sums import as_sum, propagated, reading
from passband.nn.lazy.tensor import Formula, Lazy, Outcome, as_factor, current, is_plain, real
from passband.nn.ops import card
from passband.nn.ops.extremum import extremum
from passband.nn.ops.pattern import Matrix
from passband.nn.ops.rectified import EdgeSum, rectified_scores, rectified_sum
from passband.nn.ops.sparse import edge_dots, step

# A tensor with this many numbers for each edge, or fewer, counts as scores and not as messages.
_FEW_NUMBERS = 16


@dataclass(eq=False)
class Message(Formula):
    """A formula with a row for each edge."""

    links: Links
    shape: tuple[int, ...]
    dtype: torch.dtype

    @property
    def width(self) -> int:
        return math.prod(self.shape[1:])

    def aggregated(self, reduce: str) -> Outcome:
        """The ``sum``, ``mean``, ``max`` or ``min`` for each target, or None."""
        return None

    def compute(self) -> Tensor:
        if self.width > _FEW_NUMBERS:
            self.links.steps.add(steps.STORED)
        return _shaped(self.rows(), self.shape)

    def rows(self) -> Tensor:
        """The messages, in any shape."""
        raise NotImplementedError

    def reshaped(self, shape: tuple[int, ...]) -> Message | None:
        return replace(self, shape=shape) if shape[:1] == self.shape[:1] else None

    def for_targets(self, rows: Tensor) -> Tensor:
        return _shaped(rows, (len(rows), *self.shape[1:]))

    def as_heads(self, other: Any) -> Tensor | None:
        """``other`` as ``(edges, heads)``, if it has one number for each edge and leading axis."""
        if not (is_plain(other) and other.dtype is self.dtype and other.ndim == len(self.shape)):
            return None
        for axes in range(1, other.ndim):
            if other.shape == (*self.shape[:axes], *(1,) * (other.ndim - axes)):
                return other if other.ndim == 2 else other.flatten(1)
        return None

    def as_row(self, other: Any) -> Tensor | None:
        """``other`` as one flat row, if it is the same for all edges."""
        if not (is_plain(other) and other.dtype is self.dtype):
            return None
        shape = (1, *self.shape[1:])
        fits = (
            own in (1, wanted) for own, wanted in zip(other.shape[::-1], shape[::-1], strict=False)
        )
        return other.expand(shape).reshape(-1) if other.ndim <= len(shape) and all(fits) else None


@dataclass(eq=False)
class Affine(Message):
    """``source[j] + target[i] + edge @ projection + bias``, for the edge from j to i.

    Any part may be missing. All have flat rows.
    """

    source: Tensor | None = None
    target: Tensor | None = None
    edge: Tensor | None = None
    projection: Tensor | None = None
    bias: Tensor | None = None

    @property
    def side(self) -> str | None:
        """The end of the edge that this depends on, if it depends on nothing else."""
        if self.edge is not None or (self.source is None) == (self.target is None):
            return None
        return "target" if self.source is None else "source"

    def operands(self) -> Iterable[Any]:
        return self.source, self.target, self.edge, self.projection, self.bias

    def rows(self) -> Tensor:
        source, target, edge, projection, bias = self.folded().operands()
        total = edge
        if projection is not None:
            total = _linear(edge, projection, bias)
        elif source is None and target is None:
            total = edge.clone() if bias is None else edge + bias
        for nodes, at_target in ((source, False), (target, True)):
            if nodes is not None:
                total = self.links.gather(real(nodes), at_target, total)
        return total

    def folded(self) -> Affine:
        """The same messages, with the bias added to the nodes' rows where there are any."""
        side = "source" if self.source is not None else "target"
        nodes = getattr(self, side)
        if self.bias is None or nodes is None:
            return self
        return replace(self, bias=None, **{side: real(nodes) + self.bias})

    def times(self, other: Any) -> Outcome:
        if type(other) is Lazy:
            if other.shape == self.shape and other.dtype is self.dtype:
                return self._times_message(other.formula)
            real(other)
        if (weights := self.as_heads(other)) is not None:
            return Weighted(self.links, self.shape, self.dtype, self, weights)
        factor = as_factor(other, self.dtype, len(self.shape))
        row = self.as_row(other) if factor is None else factor
        if row is None or (self.edge is not None and self.projection is None):
            return None
        return self._each(lambda part: part * row, self.shape, self.edge)

    def _times_message(self, other: Formula) -> Outcome:
        if type(other) is not Affine or other.links is not self.links:
            return None
        if self.side and self.side == other.side:
            second = real(getattr(other.folded(), self.side)).view(-1, *self.shape[1:])
            return self.mapped(lambda first: first.view(second.shape) * second)
        for query, key in ((self, other), (other, self)):
            if query.side == "target" and key.target is None:
                return Product(self.links, self.shape, self.dtype, query.folded(), key.folded())
        return None

    def plus(self, other: Any, factor: float) -> Outcome:
        addend = self._addend(other)
        if addend is not None and factor != 1:
            addend = addend.times(factor)  # type: ignore[assignment]
        if addend is None or (self.edge is not None and addend.edge is not None):
            return None
        parts = zip(self.operands(), addend.operands(), strict=True)
        sums = (b if a is None else a if b is None else real(a) + real(b) for a, b in parts)
        return Affine(self.links, self.shape, self.dtype, *sums)

    def _addend(self, other: Any) -> Affine | None:
        if type(other) is float or type(other) is int:
            other = torch.full((), other, dtype=self.dtype, device=current.device)
        if not isinstance(other, Tensor) or other.dtype is not self.dtype:
            return None
        if type(other) is Lazy and type(other.formula) is Affine:
            is_alike = other.shape == self.shape and other.formula.links is self.links
            return other.formula if is_alike else None
        if is_plain(real(other)) and other.shape == self.shape:
            return Affine(self.links, self.shape, self.dtype, edge=flat(other))
        row = self.as_row(other)
        return None if row is None else Affine(self.links, self.shape, self.dtype, bias=row)

    def linear(self, weight: Tensor, bias: Tensor | None) -> Affine | None:
        if len(self.shape) != 2 or not self._has_more_edges():
            return None
        out = self._each(
            lambda part: _linear(part, weight), (self.shape[0], weight.shape[1]), self.edge
        )
        if self.edge is not None and self.projection is None:
            out.projection = weight
        if bias is not None:
            out.bias = bias if out.bias is None else out.bias + bias
        return out

    def summed(self, axis: int) -> Outcome:
        if self.edge is not None and self.projection is None:
            return None
        inner, shape = self.shape[1:], (*self.shape[:axis], *self.shape[axis + 1 :])

        def total(part: Tensor) -> Tensor:
            return part.reshape(-1, *inner).sum(axis).reshape(*part.shape[:-1], -1)

        return self._each(total, shape, self.edge)

    def rectified(self, slope: float) -> Outcome:
        pushed = self.mapped(lambda nodes: torch.nn.functional.leaky_relu(nodes, slope))
        if pushed is not None or self.source is None:
            return pushed
        return Rectified(self.links, self.shape, self.dtype, self.folded(), slope)

    def mapped(self, function: Callable[[Tensor], Tensor]) -> Affine | None:
        side = self.side
        if side is None or not self._has_more_edges():
            return None
        nodes = flat(function(real(getattr(self.folded(), side))))
        return Affine(self.links, self.shape, self.dtype, **{side: nodes})

    def _has_more_edges(self) -> bool:
        """Whether work on the nodes' rows is less than on the edges'."""
        return all(n is None or len(n) <= self.shape[0] for n in (self.source, self.target))

    def _each(
        self, function: Callable[[Tensor], Tensor], shape: tuple[int, ...], edge: Tensor | None
    ) -> Affine:
        """A linear function of the rows, applied to each part but the edges' own."""
        parts = self.source, self.target, self.projection, self.bias
        source, target, *rest = (None if part is None else function(real(part)) for part in parts)
        return Affine(self.links, shape, self.dtype, source, target, edge, *rest)

    def aggregated(self, reduce: str, weights: Tensor | None = None) -> Outcome:
        links = self.links
        source, target, edge, projection, _ = self.folded().operands()
        if source is None:
            return None
        if reduce in ("max", "min"):
            if self.side is None:
                return None
            links.steps.add(steps.EXTREMUM)
            return self.for_targets(extremum(links.pattern, real(source), weights, reduce == "max"))

        is_mean, heads = reduce == "mean", 1 if weights is None else weights.shape[1]
        links.steps.add(steps.PRODUCT if self.side else steps.PRODUCTS)
        matrix = links.matrix(weights, is_mean, self.dtype)
        if heads == 1 and self.side and len(self.shape) == 2:
            return propagated(matrix, source)
        total = multiply(matrix, real(source))
        if target is not None:
            degrees = step(matrix, total.new_ones(len(source), heads))
            by_head = real(target).unflatten(1, (heads, -1)), degrees[:, :, None]
            total = total + torch.mul(*by_head).flatten(1)
        if projection is not None:
            columns = [None] if weights is None else weights.split(1, 1)
            sums = torch.stack([links.scatter(edge, column, is_mean) for column in columns], 1)
            by_head = sums, projection.unflatten(1, (heads, -1))
            total = total + torch.einsum("nhd,dhc->nhc", *by_head).flatten(1)
        elif edge is not None:
            total = total + links.scatter(edge, weights, is_mean)
        return self.for_targets(total)


@dataclass(eq=False)
class Weighted(Message):
    """Messages times a weight for each edge and head."""

    messages: Affine
    weights: Tensor

    def operands(self) -> Iterable[Any]:
        return *self.messages.operands(), self.weights

    def rows(self) -> Tensor:
        return self.messages.rows().view(*self.weights.shape, -1) * self.weights[:, :, None]

    def times(self, other: Any) -> Outcome:
        if type(other) is Lazy and other.numel() < math.prod(self.shape):
            real(other)
        factor = as_factor(other, self.dtype, len(self.shape))
        if factor is not None:
            return replace(self, weights=self.weights * factor)
        more = self.as_heads(other)
        if more is None or len({more.shape[1], self.weights.shape[1]} - {1}) > 1:
            return None
        return replace(self, weights=self.weights * more)

    def summed(self, axis: int) -> Outcome:
        shape = *self.shape[:axis], *self.shape[axis + 1 :]
        return Pooled(self.links, shape, self.dtype, self, axis)

    def aggregated(self, reduce: str) -> Outcome:
        messages = self.messages
        if messages.shape != self.shape:
            messages = replace(messages, shape=self.shape)
        return messages.aggregated(reduce, self.weights)


@dataclass(eq=False)
class Pooled(Message):
    """Weighted messages, summed over an axis such as that of the heads."""

    messages: Weighted
    axis: int

    def operands(self) -> Iterable[Any]:
        return self.messages.operands()

    def rows(self) -> Tensor:
        return self.messages.compute().sum(self.axis)

    def aggregated(self, reduce: str) -> Outcome:
        total = self.messages.aggregated(reduce) if reduce in ("sum", "mean") else None
        return None if total is None else self.for_targets(computed(total).sum(self.axis))


@dataclass(eq=False)
class Rectified(Message):
    """``leaky_relu(messages)``, perhaps times a row. GINE sums it, and GATv2 scores with it."""

    messages: Affine
    slope: float
    row: Tensor | None = None

    def operands(self) -> Iterable[Any]:
        return *self.messages.operands(), self.row

    def rows(self) -> Tensor:
        rows = self.messages.rows()
        rows = torch.nn.functional.leaky_relu(rows, self.slope) if self.slope else rows.relu_()
        return rows if self.row is None else rows * self.row

    def times(self, other: Any) -> Outcome:
        row = self.as_row(other) if self.row is None else None
        return None if row is None else replace(self, row=row)

    def summed(self, axis: int) -> Outcome:
        if self.row is None or axis != len(self.shape) - 1:
            return None
        self.links.steps.add(steps.SCORES)
        vectors = self.row.view(-1, self.shape[-1])
        scores = rectified_scores(self.links.pattern, self._sum(), self.slope, vectors)
        return _shaped(scores, self.shape[:-1])

    def aggregated(self, reduce: str) -> Outcome:
        if self.row is not None or reduce not in ("sum", "mean"):
            return None
        self.links.steps.add(steps.RECTIFIED)
        pattern = self.links.pattern
        total = rectified_sum(pattern, self._sum(), self.slope)
        if reduce == "mean":
            total = total / card.degrees(pattern).clamp_(min=1)[:, None]
        return self.for_targets(total)

    def _sum(self) -> EdgeSum:
        source, target, edge, projection, _ = self.messages.operands()
        return EdgeSum(real(source), real(target), edge, projection)


@dataclass(eq=False)
class Product(Message):
    """The targets' rows times messages. Its sums are the dot products of attention."""

    query: Affine
    key: Affine

    def operands(self) -> Iterable[Any]:
        return *self.query.operands(), *self.key.operands()

    def rows(self) -> Tensor:
        return self.query.rows() * self.key.rows()

    def summed(self, axis: int) -> Outcome:
        if self.key.source is None or axis != len(self.shape) - 1:
            return None
        return Dots(self.links, self.shape[:-1], self.dtype, self.query, self.key)


@dataclass(eq=False)
class Dots(Message):
    """Each head's dot product of the target's query with the edge's key, times a number."""

    query: Affine
    key: Affine
    factor: float = 1.0

    def operands(self) -> Iterable[Any]:
        return *self.query.operands(), *self.key.operands()

    def times(self, other: Any) -> Outcome:
        return replace(self, factor=self.factor * other) if type(other) in (int, float) else None

    def compute(self) -> Tensor:
        self.links.steps.add(steps.DOTS)
        source, _, edge, projection, _ = self.key.operands()
        pattern, heads, query = self.links.pattern, self.width, real(self.query.target)
        if self.factor != 1:
            # There are fewer queries than edges to scale.
            scaled: Any = as_sum(query)
            query = scaled.times(self.factor).compute()
        dots = edge_dots(pattern, query, real(source), heads)
        if projection is not None:
            # The queries are projected back, so that the edges' features stay narrow.
            by_head = query.unflatten(1, (heads, -1)), projection.unflatten(1, (heads, -1))
            queries = torch.einsum("nhc,dhc->hnd", *by_head)
            dots = dots + torch.cat([edge_dots(incidence(pattern), q, edge, 1) for q in queries], 1)
        elif edge is not None:
            dots = dots + edge_dots(incidence(pattern), query, edge, heads)
        return _shaped(dots, self.shape)


def multiply(matrix: Matrix, x: Tensor) -> Tensor:
    return step(matrix, x) if reading.reader is None else reading.reader.multiply(matrix, x)


def computed(outcome: Formula | Tensor) -> Tensor:
    return outcome.compute() if isinstance(outcome, Formula) else outcome


def flat(tensor: Tensor) -> Tensor:
    return tensor if tensor.ndim == 2 else tensor.reshape(len(tensor), -1)


def _shaped(tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    return tensor if tensor.shape == shape else tensor.view(shape)


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if x.ndim == 1:
        return x @ weight
    whole: Any = as_sum(x)
    return whole.linear(weight, bias).compute()
