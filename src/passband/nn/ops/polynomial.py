"""``Σ_k P_k(M) x W_k``, for polynomials that a three-term recurrence gives.

The sparse products run on the narrower side of the weights. The backward pass keeps only x, and
runs the recurrence on the gradient, so memory does not grow with the number of terms.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch import Tensor

from passband.nn.ops import buffers, fused, plans
from passband.nn.ops.batched import slicewise
from passband.nn.ops.dense import is_for_torch, linear, mix, weight_gradient
from passband.nn.ops.fused import Recurrence
from passband.nn.ops.pattern import Matrix
from passband.nn.ops.sparse import Steps, step, sum_rows


class Summand(NamedTuple):
    """The arguments of one ``polynomial``. Without a matrix there are no steps: it is ``x W``."""

    matrix: Matrix | None
    steps: Steps
    x: Tensor
    weights: Tensor


def total_of(summands: Sequence[Summand], bias: Tensor | None = None) -> Tensor:
    """The sum of several polynomials, which may differ in their matrices and their features.

    The result is a new tensor, which may be changed in place.
    """
    if len(summands) == 1 and not summands[0].steps and summands[0].weights.ndim == 3:
        _, _, x, weights = summands[0]
        if is_for_torch(x, weights.shape[-1]):
            return linear(x, weights.squeeze(0), bias)
    features: list[Tensor] = []
    places: dict[int, int] = {}
    recurrences, is_learned = [], False
    for matrix, steps, x, _ in summands:
        if id(x) not in places:
            places[id(x)] = len(features)
            features.append(x)
        recurrences.append((matrix, steps, places[id(x)]))
        is_learned = is_learned or (matrix is not None and matrix.requires_grad)
    tensors = *features, *[summand.weights for summand in summands]
    if not torch.is_grad_enabled():
        return _evaluate(recurrences, tensors, bias)[0]
    if is_learned:
        return _add_up(recurrences, tensors, bias)
    return PolynomialFunction.apply(recurrences, *tensors, bias)


def polynomial(
    matrix: Matrix, steps: Steps, x: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Tensor:
    """Weights are ``(count, in, out)``, or ``(count, channels or 1)`` to scale the channels.

    Only the last ``count`` terms have weights; the earlier ones are left out of the sum.
    """
    return total_of([Summand(matrix, steps, x, weights)], bias)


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


def _evaluate(
    recurrences: Sequence[Recurrence], tensors: Sequence[Tensor], bias: Tensor | None
) -> tuple[Tensor, fused.FusedSum | None]:
    if prepared := fused.prepare(recurrences, tensors, bias):
        return prepared.forward(tensors, bias), prepared
    return _add_up(recurrences, tensors, bias), None


def _add_up(
    recurrences: Sequence[Recurrence], tensors: Sequence[Tensor], bias: Tensor | None
) -> Tensor:
    """The sum in differentiable steps. ``tensors`` are each x, then each summand's weights."""
    total = None
    for (matrix, steps, i), weights in zip(recurrences, tensors[-len(recurrences) :], strict=True):
        total = _combine(matrix, steps, tensors[i], weights, total, bias if total is None else None)
    assert total is not None
    return total


def _combine(
    matrix: Any,
    steps: Steps,
    x: Tensor,
    weights: Tensor,
    total: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    """One polynomial, which is added into ``total`` if there is one, and the bias."""
    count, *shape = weights.shape
    if len(shape) == 2 and count > 1 and count * shape[0] <= shape[1]:
        # The terms together are no wider than the output, so one dense product mixes them all.
        terms = torch.cat([*terms_of(matrix, steps, x, count)], -1)
        total = mix(terms, weights.flatten(0, 1), total)
    elif steps and _prefers_clenshaw(steps, weights.shape, total is not None):
        part = _clenshaw_sum(matrix, steps, x, weights, bias)
        return part if total is None else total.add_(part)
    else:
        total = _recur(matrix, steps, x, weights, None, True, total)[0]
    return total if bias is None else total.add_(bias)


def _prefers_clenshaw(steps: Steps, shape: Sequence[int], has_total: bool) -> bool:
    # Between equal widths: a last step adds the bias for free, and a last dense product the total.
    is_square = len(shape) == 3 and shape[1] == shape[2]
    return not has_total if is_square else plans.prefers_clenshaw(steps, shape)


def _clenshaw_sum(
    matrix: Matrix, steps: Steps, x: Tensor, weights: Tensor, bias: Tensor | None
) -> Tensor:
    x, each = buffers.contiguous(x), weights.unbind()
    skipped = len(steps) + 1 - len(each)

    def add_source(k: int, total: Any) -> Tensor:
        return total if k < skipped else mix(x, each[k - skipped], total)

    return clenshaw(matrix, steps, add_source, bias)


def _recur(
    matrix: Any,
    steps: Steps,
    x: Tensor,
    weights: Tensor,
    probe: Tensor | None,
    needs_total: bool,
    total: Any = None,
) -> tuple[Any, Any]:
    """``Σ (P_k x) W_k`` if it is needed, and each ``probeᵀ P_k x`` if there is a probe."""
    gradients = []
    for term, weight in zip(terms_of(matrix, steps, x, len(weights)), weights, strict=True):
        if needs_total:
            total = mix(term, weight, total)
        if probe is not None:
            gradients.append(weight_gradient(probe, term, weight.shape[::-1]))
    return total, torch.stack(gradients) if gradients else None


def _transposed(weights: Tensor) -> Tensor:
    return weights.mT if weights.ndim == 3 else weights


def _gradients(
    summand: Summand, gradient: Tensor, needs_x: bool, needs_weights: bool, of_x: Tensor | None
) -> tuple[Any, Any]:
    """The gradients of one summand's x, added into any ``of_x``, and of its weights."""
    matrix, steps, x, weights = summand
    reverse, transposed, of_weights = matrix and matrix.T, _transposed(weights), None
    if needs_weights:
        if plans.prefers_one_recurrence(x.shape[-1], gradient.shape[-1], needs_x):
            return _recur(reverse, steps, gradient, transposed, x, needs_x, of_x)
        of_weights = _transposed(_recur(matrix, steps, x, weights, gradient, False)[1])
    return _combine(reverse, steps, gradient, transposed, of_x) if needs_x else None, of_weights


class PolynomialFunction(torch.autograd.Function):
    """A sum of polynomials. It takes each distinct x, each summand's weights, and the bias."""

    @staticmethod
    def forward(ctx: Any, recurrences: Sequence[Recurrence], *tensors: Any) -> Tensor:
        count = len(tensors) - len(recurrences) - 1
        saved: list[Any] = [None] * count + list(tensors[count:-1])
        for (_, _, which), weights in zip(recurrences, saved[count:], strict=True):
            if weights.requires_grad:
                saved[which] = tensors[which]
        ctx.save_for_backward(*saved)
        ctx.recurrences = recurrences
        out, ctx.prepared = _evaluate(recurrences, tensors[:-1], tensors[-1])
        return out

    @staticmethod
    @slicewise
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        tensors, needs = ctx.saved_tensors, ctx.needs_input_grad[1:]
        if ctx.prepared and not torch.is_grad_enabled():
            return None, *ctx.prepared.backward(tensors, gradient, needs)
        gradient, found = buffers.contiguous(gradient), [None] * len(tensors)
        for i, (matrix, steps, which) in enumerate(ctx.recurrences, -len(ctx.recurrences)):
            summand = Summand(matrix, steps, tensors[which], tensors[i])
            wanted = needs[which], needs[i - 1]
            found[which], found[i] = _gradients(summand, gradient, *wanted, found[which])
        return None, *found, sum_rows(gradient) if needs[-1] else None
