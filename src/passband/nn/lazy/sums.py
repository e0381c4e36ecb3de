"""``Σ C H W + bias`` as a formula, where each support C is a polynomial in one sparse matrix."""

import threading
import weakref
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import torch
from torch import Tensor

from passband.nn.lazy.tensor import (
    Factor,
    Formula,
    Lazy,
    Outcome,
    as_factor,
    current,
    is_plain,
    real,
    suits_kernels,
)
from passband.nn.lazy.terms import Term, evaluate, is_absent
from passband.nn.ops.pattern import Matrix


class Reader:
    """Takes over the products with supports, so that the probe can read them out."""

    def evaluate(self, terms: tuple[Term, ...], bias: Tensor | None) -> Tensor:
        raise NotImplementedError

    def multiply(self, matrix: Matrix, x: Tensor) -> Tensor:
        """``M x``, for a matrix with a value for each edge and head."""
        raise NotImplementedError


class _Reading(threading.local):
    reader: Reader | None = None


reading = _Reading()


class Sum(Formula):
    previous: tuple[Sum, Matrix] | None = None
    """The sum that this one was propagated from, if that was propagated too, and the matrix."""
    holder: weakref.ref[Tensor] | None = None
    """The tensor that stands for this sum, if it has been propagated and not changed since."""

    def __init__(
        self, terms: tuple[Term, ...], bias: Tensor | None, shape: Any, dtype: torch.dtype
    ) -> None:
        self.terms, self.bias, self.shape, self.dtype = terms, bias, shape, dtype

    def compute(self) -> Tensor:
        terms, bias = self.terms, self.bias
        if not terms:
            out = torch.zeros(self.shape, dtype=self.dtype, device=current.device)
            return out if bias is None else out + bias
        if reading.reader is not None:
            return reading.reader.evaluate(terms, bias)
        if self.previous is not None and (before := self._previous_hop()) is not None:
            # A layer that keeps every hop would otherwise compute each one from the start.
            terms = (Term(real(before), self.previous[1], (0.0, 1.0), None),)
        return evaluate(terms, bias)

    def _previous_hop(self) -> Tensor | None:
        holder = self.previous and self.previous[0].holder
        return holder() if holder else None

    def operands(self) -> Iterator[Any]:
        yield from (self.bias, self._previous_hop())
        for term in self.terms:
            yield from (term.x, term.weight, *term.factors)
            if term.matrix is not None:
                yield term.matrix.values

    def times(self, other: Any) -> Sum | None:
        factor = as_factor(other, self.dtype, 2)
        if factor is None:
            return None
        terms = [
            Term(x, matrix, tuple([_product(f, factor) for f in factors]), weight)
            for x, matrix, factors, weight in self.terms
        ]
        bias = None if self.bias is None else self.bias * factor
        return Sum(tuple(terms), bias, self.shape, self.dtype)

    def plus(self, other: Any, factor: float) -> Outcome:
        if type(other) in (int, float) and other == 0:
            # Python's ``sum`` starts from zero.
            return Sum(self.terms, self.bias, self.shape, self.dtype)
        if not isinstance(other, Tensor) or other.dtype is not self.dtype:
            return None
        if other.shape == self.shape[1:] and is_plain(other):
            bias = other if factor == 1 else factor * other
            return Sum(self.terms, _total(self.bias, bias), self.shape, self.dtype)
        addend = as_sum(other) if other.shape == self.shape else None
        if addend is not None and factor != 1:
            addend = addend.times(factor)
        return addend and self.plus_sum(addend)

    def plus_sum(self, other: Sum) -> Sum | Tensor:
        terms = list(self.terms)
        for new in other.terms:
            for place, old in enumerate(terms):
                if old.x is new.x and old.weight is new.weight and old.shares_matrix(new):
                    pairs = zip_longest(old.factors, new.factors, fillvalue=0.0)
                    factors = tuple([_total(a, b) for a, b in pairs])
                    terms[place] = Term(old.x, old.matrix or new.matrix, factors, old.weight)
                    break
            else:
                terms.append(new)
        total = Sum(tuple(terms), _total(self.bias, other.bias), self.shape, self.dtype)
        # Expanded into powers, a recurrence such as Chebyshev's would lose its digits.
        cancels = reading.reader is None and any(term.cancels for term in terms)
        return total.compute() if cancels else total

    def linear(self, weight: Tensor, bias: Tensor | None) -> Sum | None:
        # Adding several terms first leaves one dense product in place of several.
        if len(self.terms) != 1 or self.bias is not None or self.terms[0].weight is not None:
            return None
        term = Term(*self.terms[0][:3], weight)
        return Sum((term,), bias, (self.shape[0], weight.shape[1]), self.dtype)


def as_sum(tensor: Any) -> Sum | None:
    if type(tensor) is Lazy:
        return tensor.formula if type(tensor.formula) is Sum else None
    if suits_kernels(tensor) and tensor.ndim == 2:
        return Sum((Term(tensor, None, (1.0,), None),), None, tensor.shape, tensor.dtype)
    return None


def propagated(matrix: Matrix, x: Tensor) -> Sum:
    """``M x``, for a matrix with one value for each edge. A lazy x stays lazy where that pays."""
    shape = matrix.pattern.shape[0], x.shape[1]
    if type(x) is Lazy and type(before := x.formula) is Sum and _can_propagate(before, matrix):
        features, earlier, factors, weight = before.terms[0]
        result = Sum((Term(features, matrix, (0.0, *factors), weight),), None, shape, x.dtype)
        x.is_absorbed = True
        if earlier is not None:
            before.holder, result.previous = weakref.ref(x), (before, matrix)
        return result
    return Sum((Term(real(x), matrix, (0.0, 1.0), None),), None, shape, x.dtype)


def _can_propagate(before: Sum, matrix: Matrix) -> bool:
    if len(before.terms) != 1 or before.bias is not None:
        return False
    term = before.terms[0]
    if term.matrix is None:
        return True
    # Learned factors may have any sign, and so may cancel.
    is_known = term.is_one_power or all(type(factor) is float for factor in term.factors)
    return term.matrix is matrix and (is_known or reading.reader is not None)


def _product(first: Factor, second: Factor) -> Factor:
    if type(first) is float and first in (0, 1):
        return second if first else 0.0
    return first * second


def _total(first: Any, second: Any) -> Any:
    if first is None or is_absent(first):
        return second
    return first if second is None or is_absent(second) else first + second
