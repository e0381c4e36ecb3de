"""The terms of ``Σ C H W``, and their arrangement into as few products as possible."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from passband.nn.lazy.tensor import Factor
from passband.nn.ops.buffers import is_pooled
from passband.nn.ops.pattern import Matrix
from passband.nn.ops.polynomial import Summand, total_of
from passband.nn.ops.sparse import PRODUCT


class Term(NamedTuple):
    """``(Σ_k factors[k] · matrix^k) x weight``. A missing matrix or weight is the identity."""

    x: Tensor
    matrix: Matrix | None
    factors: tuple[Factor, ...]
    weight: Tensor | None

    @property
    def is_one_power(self) -> bool:
        return all(map(is_absent, self.factors[:-1]))

    @property
    def cancels(self) -> bool:
        """Whether high powers enter with opposite signs."""
        if len(self.factors) < 3 or self.is_one_power:
            return False
        return any(type(factor) is float and factor < 0 for factor in self.factors)

    def shares_matrix(self, other: Term) -> bool:
        return self.matrix is other.matrix or self.matrix is None or other.matrix is None


def is_absent(factor: Factor) -> bool:
    return type(factor) is float and factor == 0


def evaluate(terms: Sequence[Term], bias: Tensor | None) -> Tensor:
    x = terms[0].x
    if all(term.matrix is None and term.weight is None for term in terms) and not is_pooled(x):
        # torch's own operations start sooner, and only recycled memory would make up for that.
        total = x * terms[0].factors[0]
        for term in terms[1:]:
            total = total + _scaled(term.x, term.factors[0])
        return total if bias is None else total + bias
    return total_of(list(_summands(terms)), bias)


def _summands(terms: Sequence[Term]) -> Iterator[Summand]:
    # The powers of one matrix on one x share a recurrence, even if each has weights of its own.
    groups: list[list[Term]] = []
    for term in terms:
        if term.weight is None or not term.is_one_power:
            yield _with_one_weight(term)
            continue
        for group in groups:
            if group[0].x is term.x and all(map(term.shares_matrix, group)):
                group.append(term)
                break
        else:
            groups.append([term])
    yield from map(_with_a_weight_each, groups)


def _with_one_weight(term: Term) -> Summand:
    x, matrix, factors, weight = term
    steps = (PRODUCT,) * (len(factors) - 1)
    if weight is None:
        return Summand(matrix, steps, x, _column(factors, x))
    if len(factors) == 2 and type(factors[0]) is float and type(factors[1]) is float:
        return Summand(matrix, ((factors[1], factors[0], 0.0),), x, weight[None])
    column = _column(factors, x)
    # The sparse products run on the narrower side of the weight.
    if weight.shape[1] < weight.shape[0]:
        return Summand(matrix, steps, total_of([Summand(None, (), x, weight[None])]), column)
    return Summand(None, (), total_of([Summand(matrix, steps, x, column)]), weight[None])


def _with_a_weight_each(group: list[Term]) -> Summand:
    weights: dict[int, Tensor] = {}
    matrix = None
    for term in group:
        assert term.weight is not None
        power, weight = len(term.factors) - 1, _scaled(term.weight, term.factors[-1])
        weights[power] = weights[power] + weight if power in weights else weight
        matrix = matrix or term.matrix
    powers = range(min(weights), max(weights) + 1)
    if len(powers) == 1:
        stack = weights[powers[0]][None]
    else:
        stack = torch.stack([weights[k] if k in weights else 0 * weight for k in powers])
    return Summand(matrix, (PRODUCT,) * powers[-1], group[0].x, stack)


def _scaled(tensor: Tensor, factor: Factor) -> Tensor:
    return tensor if type(factor) is float and factor == 1 else tensor * factor


def _column(factors: tuple[Factor, ...], like: Tensor) -> Tensor:
    """The factors from the first that is not zero, as ``polynomial`` takes them."""
    while len(factors) > 1 and is_absent(factors[0]):
        factors = factors[1:]
    kind = like.dtype, like.device
    if all(type(factor) is float for factor in factors):
        return _constants(factors, *kind)
    each = [f if isinstance(f, Tensor) else _constants((f,), *kind)[0, 0] for f in factors]
    return torch.stack(each)[:, None]


@lru_cache(256)
def _constants(factors: tuple[float, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    # A tensor made in inference mode could not be used in later training.
    with torch.inference_mode(False):
        return torch.tensor([[factor] for factor in factors], dtype=dtype, device=device)
