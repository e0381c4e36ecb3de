"""Running the Triton kernels on patterns.

Triton is imported only when a CUDA tensor arrives. Nothing here is differentiable.
"""

import math
import os
import warnings
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from passband.kernels.cuda.formulas import Addends, EdgeFormula
from passband.kernels.cuda.rows import RankedRows, sort_rows
from passband.nn.ops.pattern import Matrix, Pattern

_OLDEST_TRITON = 3, 6


def has_kernels(tensor: Tensor) -> bool:
    """Whether this tensor is on a card that the kernels run on, and the user has asked for them.

    They are off by default, since there is no measurement of where they beat PyG's code.
    """
    return tensor.is_cuda and os.environ.get("PASSBAND_TRITON") == "1" and _works(tensor.device)


def rows_of(pattern: Pattern) -> RankedRows:
    return pattern.remember(
        "ranked rows", lambda: sort_rows(pattern.targets, pattern.sources, pattern.shape[0])
    )


def degrees(pattern: Pattern) -> Tensor:
    """The number of each target's edges, on any device."""
    is_cpu = pattern.targets.is_cpu
    return (torch.from_numpy(pattern.rows.indptr) if is_cpu else rows_of(pattern).indptr).diff()


def reduce(pattern: Pattern, formula: EdgeFormula, out: Tensor, **options: Any) -> Tensor:
    """Reduce the formula over each target's edges. The options are those of ``reduce_rows``."""
    return _launches().reduce_rows(rows_of(pattern), formula, out, **options)


def write(
    pattern: Pattern, formula: EdgeFormula, out: Tensor, channels: int, **options: Any
) -> Tensor:
    """Write out the formula for each edge. The options are those of ``map_edges``."""
    ends = pattern.targets, pattern.sources
    return _launches().map_edges(*ends, formula, out, channels, **options)


def step(
    matrix: Matrix,
    factors: tuple[float, float, float],
    x: Tensor,
    previous: Tensor | None,
    bias: Tensor | None,
    out: Tensor,
) -> Tensor:
    """``out = a·Mx + b·x + c·previous + bias``."""
    pattern, values, diagonal = matrix.pattern, matrix.values, matrix.diagonal
    own = x if factors[1] or diagonal is not None else None
    previous = previous if factors[2] else None
    if bias is not None and bias.shape != x.shape[1:]:
        bias = bias.expand(1, *x.shape[1:])
    heads, is_in_order = math.prod(values.shape[1:]), values.ndim == 1
    if not (
        (x.shape[0], values.shape[0]) == (pattern.shape[1], pattern.size)
        and math.prod(x.shape[1:]) % heads == 0
        and all(tensor is None or tensor.shape == out.shape for tensor in (own, previous))
        and (diagonal is None or diagonal.shape == out.shape[:1])
    ):
        raise ValueError(f"a step of {pattern.shape} does not suit {x.dtype} {tuple(x.shape)}")
    if is_in_order:
        # The values are put in row order once, so that each product need not gather them.
        order = rows_of(pattern).order
        values = matrix.remember("in order", lambda: matrix.values.detach().index_select(0, order))
    formula, addends = EdgeFormula(x, weights=values), Addends(own, diagonal, previous, bias)
    return reduce(
        pattern,
        formula,
        out,
        heads=heads,
        addends=addends,
        factors=factors,
        is_in_order=is_in_order,
    )


@cache
def _launches() -> Any:
    return import_module("passband.kernels.cuda.launches")


@cache
def _works(device: torch.device) -> bool:
    """Triton may be missing or old, lack the C compiler that it needs, or not support the card."""
    if torch.version.hip or find_spec("triton") is None:
        return False
    try:
        if tuple(map(int, import_module("triton").__version__.split(".")[:2])) < _OLDEST_TRITON:
            return False
        ends = torch.zeros(1, dtype=torch.int32, device=device)
        out = torch.empty(1, 1, dtype=torch.float32, device=device)
        write(Pattern(ends, ends, (1, 1)), EdgeFormula(), out, 1)
    except Exception as error:
        warnings.warn(f"Triton cannot run on {device}, so PyG's code does: {error}", stacklevel=2)
        return False
    return True
