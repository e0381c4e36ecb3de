"""The torch operations that keep a tensor lazy, each under all of its names.

A rule declines any form of the call that it does not know, and torch then runs it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from passband.nn.lazy import between
from passband.nn.lazy.joined import Joined
from passband.nn.lazy.messages import Affine, Message
from passband.nn.lazy.sums import Sum, as_sum
from passband.nn.lazy.tensor import Formula, Lazy, Outcome, current, is_plain, real, suits_kernels
from passband.nn.lazy.trace import Rule, Trace, make_real
from passband.nn.ops.buffers import is_pooled

_SCALAR = torch.empty((), device="cpu")


def _formula(tensor: Any) -> Formula | None:
    return tensor.formula if type(tensor) is Lazy else None


def _mul(trace: Trace, first: Any = None, second: Any = None, **unknown: Any) -> Outcome:
    if unknown:
        return None
    if isinstance(second, Tensor) and (
        not isinstance(first, Tensor)
        or (second.numel(), type(second) is Lazy) > (first.numel(), type(first) is Lazy)
    ):
        first, second = second, first
    formula = _formula(first)
    if formula is None and (whole := as_sum(first)) and (not trace.links or is_pooled(first)):
        formula = whole
    if type(formula) is not Affine and type(second) is Lazy and second.numel() == 1:
        real(second)
    return formula and formula.times(second)


def _div(trace: Trace, first: Any = None, second: Any = None, **unknown: Any) -> Outcome:
    is_number = isinstance(second, (int, float)) and second != 0
    return _mul(trace, first, 1 / second, **unknown) if is_number else None


def _neg(trace: Trace, tensor: Any = None, **unknown: Any) -> Outcome:
    return _mul(trace, tensor, -1.0, **unknown)


def _add(
    trace: Trace, first: Any = None, second: Any = None, *more: Any, alpha: Any = 1, **unknown: Any
) -> Outcome:
    if more or unknown or not isinstance(alpha, (int, float)):
        return None
    swaps = isinstance(_formula(second), Message) or not isinstance(first, Tensor)
    if alpha == 1 and (swaps and not isinstance(_formula(first), Message)):
        first, second = second, first
    formula = _formula(first)
    if formula is None and (whole := as_sum(first)) and (type(second) is Lazy or is_pooled(first)):
        formula = whole
    return formula and formula.plus(second, float(alpha))


def _sub(trace: Trace, *arguments: Any, alpha: Any = 1, **unknown: Any) -> Outcome:
    is_number = isinstance(alpha, (int, float))
    return _add(trace, *arguments, alpha=-alpha, **unknown) if is_number else None


def _in_place(rule: Rule) -> Rule:
    """A lazy sum has no views, so it is changed by giving it another formula."""

    def run(trace: Trace, tensor: Any, *arguments: Any, **options: Any) -> Any:
        before = _formula(tensor)
        if type(before) is not Sum or trace.links is not None:
            return None
        after = rule(trace, tensor, *arguments, **options)
        if type(after) is not Sum or after.shape != before.shape or type(tensor) is not Lazy:
            return None
        before.holder, tensor.formula, tensor.is_absorbed = None, after, False
        return tensor

    return run


def _matmul(
    trace: Trace, x: Any = None, weight: Any = None, bias: Any = None, **unknown: Any
) -> Any:
    make_real((weight, bias))
    if unknown or not between.fits_linear(x, weight, bias):
        return None
    formula = _formula(x)
    if formula is not None and (outcome := formula.linear(weight, bias)) is not None:
        return outcome
    if trace.links is not None and len(x) == trace.links.pattern.size:
        return Affine(trace.links, x.shape, x.dtype, edge=real(x)).linear(weight, bias)
    whole: Any = as_sum(real(x))
    return whole.linear(weight, bias)


def _linear(
    trace: Trace, x: Any = None, weight: Any = None, bias: Any = None, **unknown: Any
) -> Any:
    is_matrix = is_plain(weight) and weight.ndim == 2
    return _matmul(trace, x, weight.t(), bias, **unknown) if is_matrix else None


def _addmm(trace: Trace, *tensors: Any, beta: Any = 1, alpha: Any = 1, **unknown: Any) -> Outcome:
    if unknown or len(tensors) != 3 or beta == 0:
        return None
    addend, x, weight = tensors
    product = _matmul(trace, x, weight)
    if type(product) is not Sum:
        return None
    if addend is x and weight.shape[0] == weight.shape[1] and isinstance(beta, (int, float)):
        # As in GCNII. The identity joins the weight, which saves a pass over the features.
        identity = torch.eye(len(weight), dtype=weight.dtype, device=weight.device)
        return _matmul(trace, x, torch.add(identity * beta, weight, alpha=alpha))
    scaled = product.times(alpha)
    return scaled and scaled.plus(addend, beta) if isinstance(beta, (int, float)) else None


def _dropout(_: Trace, x: Any, p: Any = 0.5, training: bool = True, inplace: bool = False) -> Any:
    if isinstance(p, (int, float)) and 0 <= p <= 1 and not (training and p):
        return x
    return between.dropout(real(x), p, training, inplace)


def _relu(trace: Trace, tensor: Any = None, inplace: bool = False, **unknown: Any) -> Outcome:
    return _leaky_relu(trace, tensor, 0.0, inplace, **unknown)


def _leaky_relu(
    _: Trace, tensor: Any = None, negative_slope: Any = 0.01, inplace: bool = False, **unknown: Any
) -> Outcome:
    if (
        unknown
        or inplace
        or type(tensor) is not Lazy
        or not isinstance(negative_slope, (int, float))
    ):
        return None
    return tensor.formula.rectified(float(negative_slope))


def _mapped(
    function: Callable[[Tensor], Tensor], _: Trace, x: Any = None, **unknown: Any
) -> Outcome:
    return x.formula.mapped(function) if type(x) is Lazy and not unknown else None


def _sum(
    _: Trace, x: Any = None, dim: Any = None, keepdim: bool = False, **unknown: Any
) -> Outcome:
    if unknown or type(x) is not Lazy or type(dim) is not int or not -x.ndim <= dim < x.ndim:
        return None
    axis = dim % x.ndim
    total = x.formula.summed(axis) if axis else None
    if total is None or not keepdim:
        return total
    shape = *x.shape[:axis], 1, *x.shape[axis + 1 :]
    return total.reshaped(shape) if isinstance(total, Formula) else total.view(shape)


def _view(function: Any, trace: Trace, x: Any = None, *arguments: Any, **options: Any) -> Any:
    if type(x) is not Lazy or torch.dtype in map(type, (*arguments, *options.values())):
        return None
    result = function(_SCALAR.expand(x.shape), *arguments, **options)
    if result.shape == x.shape:
        return x
    formula = x.formula.reshaped(tuple(result.shape))
    return formula and trace.deferred(formula, viewed=x)


def _getitem(_: Trace, x: Any, index: Any) -> Any:
    # GCNII takes all the rows of x in this way, and the gradient of a slice would be copied.
    is_all = type(index) is slice and x.ndim == 2 and type(index.stop) is int
    return x if is_all and index == slice(None, len(x)) else None


def _cat(trace: Trace, tensors: Any = (), dim: Any = 0, **unknown: Any) -> Outcome:
    links, formulas = trace.links, [_formula(tensor) for tensor in tensors]
    if unknown or links is None or dim not in (1, -1) or Affine not in map(type, formulas):
        return None
    dtype, parts = tensors[0].dtype, []
    for tensor, formula in zip(tensors, formulas, strict=True):
        if not suits_kernels(tensor) or tensor.dtype is not dtype:
            return None
        if tensor.shape[:-1] != (links.pattern.size,):
            return None
        if type(formula) is not Affine or formula.links is not links:
            formula = Affine(links, tensor.shape, dtype, edge=real(tensor))
        parts.append(formula)
    return Joined(links, (links.pattern.size, sum(part.width for part in parts)), dtype, parts)


def _zeros(_: Trace, *sizes: Any, dtype: Any = None, device: Any = None, **unknown: Any) -> Outcome:
    """RGCN starts its sum with a tensor of zeros."""
    dtype = dtype or torch.get_default_dtype()
    is_matrix = len(sizes) == 2 and all(type(size) is int and size > 0 for size in sizes)
    if unknown or not is_matrix or str(device) != str(current.device):
        return None
    if dtype not in (torch.float32, torch.float64):
        return None
    return Sum((), None, sizes, dtype)


def _named(rule: Rule, *names: str) -> dict[Any, Rule]:
    owners = torch, Tensor, F
    return {getattr(o, name): rule for o in owners for name in names if hasattr(o, name)}


RULES: dict[Any, Rule] = {
    **_named(_mul, "mul", "__mul__", "__rmul__"),
    **_named(_div, "div", "__truediv__"),
    **_named(_neg, "neg", "__neg__"),
    **_named(_add, "add", "__add__", "__radd__"),
    **_named(_sub, "sub", "__sub__"),
    **_named(_in_place(_mul), "mul_", "__imul__"),
    **_named(_in_place(_div), "div_", "__itruediv__"),
    **_named(_in_place(_add), "add_", "__iadd__"),
    **_named(_in_place(_sub), "sub_", "__isub__"),
    **_named(_matmul, "matmul", "mm", "__matmul__"),
    **_named(_linear, "linear"),
    **_named(_addmm, "addmm"),
    F.dropout: _dropout,
    **_named(_relu, "relu"),
    **_named(_leaky_relu, "leaky_relu"),
    **_named(partial(_mapped, torch.tanh), "tanh"),
    **_named(partial(_mapped, torch.sigmoid), "sigmoid"),
    **_named(_sum, "sum"),
    **_named(_getitem, "__getitem__"),
    **_named(_cat, "cat"),
    **_named(_zeros, "zeros"),
    **{
        function: partial(_view, function)
        for function in (
            Tensor.view,
            Tensor.reshape,
            Tensor.flatten,
            Tensor.squeeze,
            Tensor.unsqueeze,
        )
    },
}
