"""Running the kernels that pass over a pattern's edges, and differentiating them twice."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from passband.base.arrays import Array
from passband.nn.ops import buffers, card, launch
from passband.nn.ops.pattern import Rows

_SCALARS = {torch.float32: np.float32, torch.float64: np.float64}


def has_edge_kernels(tensor: Tensor) -> bool:
    """Whether the tensor is on the CPU or on a card, which each have kernels of their own."""
    return launch.has_kernels(tensor) or card.has_kernels(tensor)


def run(
    kernel: Any,
    rows: Rows,
    tiles: Array,
    *tensors: Tensor | None,
    factor: float = 1.0,
    parts: int = 0,
) -> None:
    """Run a kernel made by ``over_edges``, with a partial sum for each of any ``parts``.

    None leaves out an array. Tensors have two axes, and those that are written are contiguous.
    """
    table, copies, dtypes, width = [parts], [], set(), 0
    for tensor in tensors:
        if tensor is None:
            table += 0, 0, 0
            continue
        # Some of torch's gradients are zeros that have no memory.
        if not (tensor.is_contiguous() and tensor.data_ptr()):
            copies.append(tensor := buffers.empty(tensor.shape, tensor).copy_(tensor))
        count, columns = tensor.shape
        table += tensor.data_ptr(), count, columns
        width = max(width, columns)
        dtypes.add(tensor.dtype)
    if len(dtypes) > 1:
        raise TypeError(f"the tensors must have one dtype, not {sorted(map(str, dtypes))}")
    work = (len(rows.indices) + len(rows.indptr)) * (width + 16)
    scalar = _SCALARS[dtypes.pop()](factor)
    launch.launch(kernel, work, scalar, *rows, tiles, np.array(table, np.int64))


def check_shape(name: str, tensor: Tensor | None, *shape: int) -> None:
    """The kernels do not check bounds."""
    if tensor is not None and tensor.shape != shape:
        raise ValueError(f"{name} must have the shape {shape}, not {tuple(tensor.shape)}")


def replayed(
    function: Callable[..., Any],
    inputs: Sequence[Tensor | None],
    gradients: Sequence[Tensor | None],
) -> list[Tensor | None]:
    """The inputs' gradients through torch's own operations, which can be differentiated again."""
    # One input may have been computed from another. Views keep their gradients separate.
    aliases: Any = [t.view_as(t) if t is not None and t.requires_grad else t for t in inputs]
    wanted = [alias is not None and alias.requires_grad for alias in aliases]
    outputs = function(*aliases)
    pairs = zip(outputs if isinstance(outputs, tuple) else [outputs], gradients, strict=True)
    used = [(out, given) for out, given in pairs if given is not None and out.requires_grad]
    roots, seeds = zip(*used, strict=True)
    found = iter(torch.autograd.grad(roots, [*compress(aliases, wanted)], seeds, create_graph=True))
    return [next(found) if is_wanted else None for is_wanted in wanted]
