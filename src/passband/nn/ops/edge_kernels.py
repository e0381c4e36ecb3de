"""Running the kernels that pass over a pattern's edges, and differentiating them twice."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from passband.nn.ops import launch
from passband.nn.ops.pattern import Rows

_LEFT_OUT = {
    torch.float32: np.empty((0, 0), np.float32),
    torch.float64: np.empty((0, 0), np.float64),
}


def run(kernel: Any, rows: Rows, like: Tensor, *arguments: Any, parts: int = 0) -> None:
    """Run a kernel made by ``over_edges``, with the width and precision of ``like``.

    None leaves out an array. Tensors have two axes, and those that are written are contiguous.
    """
    nothing = _LEFT_OUT[like.dtype]
    arrays = [
        nothing if each is None else launch.array(each) if isinstance(each, Tensor) else each
        for each in arguments
    ]
    work = (len(rows.indices) + len(rows.indptr)) * (like.shape[1] + 16)
    launch.launch(kernel, work, parts, *rows, *arrays)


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
