"""``Σ_k P_k(M) x W_k``, for polynomials that a three-term recurrence gives.

The sparse products run on the narrower side of the weights. The backward pass keeps only x, and
runs the recurrence on the gradient, so memory does not grow with the number of terms.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch import Tensor

from passband.nn.ops import buffers, fused
from passband.nn.ops.dense import mix, weight_gradient
from passband.nn.ops.pattern import Matrix
from passband.nn.ops.sparse import Steps, step, sum_rows


class Summand(NamedTuple):
    """The arguments of one ``polynomial``. Without a matrix there are no steps: it is ``x W``."""

    matrix: Matrix | None
    steps: Steps
    x: Tensor
    weights: Tensor


def total_of(summands: Sequence[Summand], bias: Tensor | None = None) -> Tensor:
    """The sum of several polynomials, which may differ in their matrices and their features."""
    total = bias
    for matrix, steps, x, weights in summands:
        if matrix is None:
            part = x @ weights[0] if weights.ndim == 3 else x * weights[0]
        elif matrix.pattern.shape[0] != len(x):
            part = step(matrix, x)
            part = part @ weights[0] if weights.ndim == 3 else part * weights[0]
        else:
            part = polynomial(matrix, steps, x, weights)
        total = part if total is None else total + part
    assert total is not None
    return total


def polynomial(
    matrix: Matrix, steps: Steps, x: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Tensor:
    """Weights are ``(count, in, out)``, or ``(count, channels or 1)`` to scale the channels.

    Only the last ``count`` terms have weights; the earlier ones are left out of the sum.
    """
    count, *shape = weights.shape
    if len(shape) == 2 and count * shape[0] <= shape[1] and not fused.takes(x, weights):
        # The terms together are no wider than the output, so one dense product mixes them all.
        terms = [*terms_of(matrix, steps, x, count)]
        out = mix(torch.cat(terms, -1) if count > 1 else terms[0], weights.flatten(0, 1))
        return out if bias is None else out.add_(bias)
    if matrix.requires_grad and torch.is_grad_enabled():
        return _combine(matrix, steps, x, weights, bias)
    return PolynomialFunction.apply(matrix, steps, x, weights, bias)


def clenshaw(
    matrix: Matrix,
    steps: Steps,
    add_source: Callable[[int, Tensor | None], Tensor],
    bias: Tensor | None = None,
) -> Tensor:
    """``Σ_k P_k(M) z_k + bias``. ``add_source(k, total)`` adds ``z_k`` in place, or makes it."""
    later, current, c = None, add_source(len(steps), None), 0.0
    for k in reversed(range(len(steps))):
        a, b, next_c = steps[k]
        total = step(matrix, current, (a, b, c), later, None if k else bias)
        later, current, c = current, add_source(k, total), next_c
    return current if steps or bias is None else current + bias


def terms_of(matrix: Matrix, steps: Steps, x: Tensor, count: int) -> Iterator[Tensor]:
    """The last ``count`` of the ``P_k(M) x``."""

    def every() -> Iterator[Tensor]:
        previous, current = None, x
        yield x
        for factors in steps:
            previous, current = current, step(matrix, current, factors, previous)
            yield current

    return islice(every(), len(steps) + 1 - count, None)


def _combine(
    matrix: Matrix, steps: Steps, x: Tensor, weights: Tensor, bias: Tensor | None
) -> Tensor:
    # Clenshaw runs on the output's width, and the plain recurrence on the input's. If they are
    # equal, Clenshaw saves a buffer; but for a single step the plain recurrence saves a pass.
    if weights.ndim == 3 and weights.shape[2] + (len(steps) == 1) > weights.shape[1]:
        return _recur(matrix, steps, x, weights, bias, None, True)[0]
    if not torch.is_grad_enabled() and fused.takes(x, weights):
        return fused.clenshaw(matrix, steps, x, weights, bias)
    x, each = buffers.contiguous(x), weights.unbind()
    skipped = len(steps) + 1 - len(each)

    def add_source(k: int, total: Any) -> Tensor:
        return total if k < skipped else mix(x, each[k - skipped], total)

    return clenshaw(matrix, steps, add_source, bias)


def _recur(
    matrix: Matrix,
    steps: Steps,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    probe: Tensor | None,
    needs_total: bool,
) -> tuple[Any, Any]:
    """``Σ (P_k x) W_k + bias`` if it is needed, and each ``probeᵀ P_k x`` if there is a probe."""
    if not torch.is_grad_enabled() and fused.takes(x, weights):
        return fused.recur(matrix, steps, x, weights, bias, probe, needs_total)
    total, gradients = None, []
    for term, weight in zip(terms_of(matrix, steps, x, len(weights)), weights, strict=True):
        if needs_total:
            total = mix(term, weight, total)
        if probe is not None:
            gradients.append(weight_gradient(probe, term, weight.shape[::-1]))
    if total is not None and bias is not None:
        total += bias
    return total, torch.stack(gradients) if gradients else None


def _transposed(weights: Tensor) -> Tensor:
    return weights.mT if weights.ndim == 3 else weights


class PolynomialFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: Matrix, steps: Steps, *tensors: Any) -> Tensor:
        ctx.matrix, ctx.steps = matrix, steps
        x, weights, bias = tensors
        ctx.save_for_backward(x if weights.requires_grad else None, weights)
        return _combine(matrix, steps, x, weights, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        matrix, steps, (x, weights) = ctx.matrix, ctx.steps, ctx.saved_tensors
        _, _, needs_x, needs_weights, needs_bias = ctx.needs_input_grad
        gradient, of_x, of_weights = buffers.contiguous(gradient), None, None
        transposed = _transposed(weights)
        # One recurrence on the output's gradient gives both gradients. If x is much narrower, a
        # recurrence at its width for each is cheaper.
        if needs_weights and gradient.shape[-1] <= (1 + needs_x) * x.shape[-1]:
            of_x, of_weights = _recur(matrix.T, steps, gradient, transposed, None, x, needs_x)
        else:
            if needs_weights:
                _, of_transposed = _recur(matrix, steps, x, weights, None, gradient, False)
                of_weights = _transposed(of_transposed)
            if needs_x:
                of_x = _combine(matrix.T, steps, gradient, transposed, None)
        return None, None, of_x, of_weights, sum_rows(gradient) if needs_bias else None
