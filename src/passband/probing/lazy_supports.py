"""Reading the supports out of any PyG layer, by running it on lazy tensors."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from numpy.polynomial import chebyshev
from torch import Tensor

from passband.base.errors import PassbandError
from passband.graph.operators import Polynomial
from passband.graph.series import chebyshev_steps
from passband.nn.acceleration import plain_class
from passband.nn.inputs.features import widened
from passband.nn.lazy import steps, sums
from passband.nn.lazy.calls import most_rows, traced
from passband.nn.lazy.rules import RULES
from passband.nn.lazy.terms import Term
from passband.nn.lazy.trace import Trace
from passband.nn.lazy.twins import forward_as, twin_class
from passband.nn.ops.pattern import Matrix
from passband.probing.arguments import Arguments, main_output, tensors_in


class Readout(NamedTuple):
    supports: dict[str, Any]
    """SciPy matrices or operators, with ``C[target, source]``."""
    output: Tensor | None
    """The layer's output, computed from products with those."""
    is_attention: bool = False


class _Use(NamedTuple):
    """A polynomial in a SciPy matrix, and what it was applied to."""

    x: Tensor
    matrix: Any
    factors: tuple[float, ...]


_OBSTACLES = {
    steps.EXTREMUM: "a maximum or minimum is no product with a matrix",
    steps.RECTIFIED: "its messages are not linear in the features",
    steps.PRODUCTS: "its messages hold more than the source's features",
    steps.UNKNOWN: "its messages or their aggregation are no product with a matrix",
    steps.IN_PYG: "its call of propagate is not of a form that can be read",
}


def read_messages(layer: Any, arguments: Arguments) -> Readout:
    """The supports of a frozen layer on the CPU. Only its features may require a gradient."""
    reader, forward = _Collector(), forward_as(twin_class(plain_class(type(layer))), layer)
    trace = Trace(RULES, most_rows(tensors_in([arguments.positional, arguments.keywords])))
    sums.reading.reader = reader
    try:
        output = traced(trace, forward, *arguments)
    finally:
        sums.reading.reader = None
    for step, reason in _OBSTACLES.items():
        if step in trace.steps:
            raise PassbandError(reason)
    return Readout(reader.supports(), main_output(output), reader.is_attention)


def product(support: Any, h: Tensor) -> Tensor:
    columns = widened(h.detach()).cpu().contiguous().numpy()
    return torch.from_numpy(np.asarray(support @ columns)).to(h)


class _Collector(sums.Reader):
    def __init__(self) -> None:
        self.is_attention = False
        self._uses: list[_Use] = []
        self._stages: list[Tensor] = []
        self._heads = 1
        self._converted = cache(_head_matrices)

    def evaluate(self, terms: tuple[Term, ...], bias: Tensor | None) -> Tensor:
        # A linear layer by itself is no support. Beside a product with the graph, it is "self".
        has_graph = any(term.matrix is not None for term in terms)
        total: Any = 0 if bias is None else bias
        for x, matrix, factors, weight in terms:
            h = x if weight is None else x @ weight
            scipy = None if matrix is None else self._matrices(matrix, x)[0]
            use = _Use(x, scipy, tuple(map(float, factors)))
            if has_graph:
                self._uses.append(use)
            total = total + (h * factors[0] if matrix is None else _applied(_support(use), h))
        return total

    def multiply(self, matrix: Matrix, x: Tensor) -> Tensor:
        each = self._matrices(matrix, x)
        self._heads = max(self._heads, len(each))
        self._uses += [_Use(x, head, (0.0, 1.0)) for head in each]
        return torch.cat([*map(_applied, each, x.chunk(len(each), 1), strict=True)], 1)

    def _matrices(self, matrix: Matrix, x: Tensor) -> list[Any]:
        self.is_attention |= matrix.values.requires_grad
        self._stages.append(x)
        return self._converted(matrix)

    def supports(self) -> dict[str, Any]:
        uses = self._uses
        if not uses:
            raise PassbandError("it passes no messages")
        if any(x is not self._stages[0] for x in self._stages):
            # It works on the result of one product before the next, so no single sum describes it.
            uses = [_Use(use.x, use.matrix, (0.0, 1.0)) for use in uses if use.matrix is not None]
        distinct: list[_Use] = []
        for use in uses:
            if self._heads > 1 or not any(_is_same(use, other) for other in distinct):
                distinct.append(use)
        family = {id(use.matrix): use.matrix for use in distinct if use.matrix is not None}
        if len(family) == 1 and any(len(use.factors) > 2 for use in distinct):
            # Polynomials of one matrix are profiled together, at far less cost.
            (matrix,) = family.values()
            matrices = [_polynomial(matrix, use.factors) for use in distinct]
        else:
            matrices = [_support(use) for use in distinct]
        return dict(zip(self._names(distinct), matrices, strict=True))

    def _names(self, uses: list[_Use]) -> list[str]:
        count = len(uses)
        if self._heads == count and (count > 1 or self.is_attention):
            return [f"head {k + 1}" for k in range(count)]
        if count == 1:
            return [""]
        if count > 2 and all(_is_chebyshev(use.factors, k) for k, use in enumerate(uses)):
            return [f"T{k}" for k in range(count)]
        hops = [len(use.factors) - 1 for use in uses]
        names = [{0: "self", 1: "neighbours"}.get(k, f"{k} hops") for k in hops]
        return [
            name if names.count(name) == 1 else f"{name} {names[: k + 1].count(name)}"
            for k, name in enumerate(names)
        ]


def _head_matrices(matrix: Matrix) -> list[Any]:
    heads = matrix.values.T if matrix.values.ndim == 2 else [matrix.values]
    return [Matrix(matrix.pattern, values).to_scipy() for values in heads]


def _support(use: _Use) -> Any:
    if len(use.factors) > 2:
        return _polynomial(use.matrix, use.factors)
    own = use.factors[0] * sp.eye_array(len(use.x), format="csr")
    if use.matrix is None:
        return own
    scaled = use.factors[1] * use.matrix
    return scaled + own if use.factors[0] else scaled


def _polynomial(matrix: Any, factors: tuple[float, ...]) -> Polynomial:
    # In plain powers, the terms of a long series would cancel and lose their digits.
    coefficients = chebyshev.poly2cheb(factors)
    recurrence = np.reshape(chebyshev_steps(len(coefficients)), (-1, 3))
    return Polynomial(matrix, recurrence, coefficients)


def _applied(support: Any, h: Tensor) -> Tensor:
    # The zero keeps the result marked as depending on the features, which later attention shows.
    return product(support, h) + 0 * h[:1]


def _is_chebyshev(factors: tuple[float, ...], degree: int) -> bool:
    return np.array_equal(chebyshev.poly2cheb(factors), np.eye(degree + 1)[-1])


def _is_same(first: _Use, second: _Use) -> bool:
    if first.factors != second.factors or (first.matrix is None) != (second.matrix is None):
        return False
    if first.matrix is second.matrix:
        return True
    return first.matrix.shape == second.matrix.shape and not (first.matrix != second.matrix).nnz
