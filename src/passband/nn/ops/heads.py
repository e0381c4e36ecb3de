"""Products whose edges have a value for each head. Nothing here is differentiable."""

from torch import Tensor

from passband.kernels import heads as kernels
from passband.nn.ops import launch
from passband.nn.ops.pattern import Matrix, Pattern


def multiply(matrix: Matrix, x: Tensor, bias: Tensor | None, out: Tensor) -> None:
    """``out = M x + bias``, for ``(edges, heads)`` values and ``(nodes, width)`` features."""
    csr, target = matrix.csr, out.numpy()
    heads, width, none = csr[3].shape[1], x.shape[1], target[:0]
    offset = none if bias is None else launch.array(bias).reshape(1, width)
    blocks = kernels.blocking(heads, width // heads, target.itemsize)
    rest = launch.array(x), none, offset, target, (1.0, 0.0, 0.0), *blocks
    launch.launch(kernels.multiply, (matrix.pattern.size + len(out)) * (width + 16), csr, rest)


def dots(pattern: Pattern, at_target: Tensor, at_source: Tensor, out: Tensor) -> None:
    """For each edge and head, the inner product of the features at the edge's two ends."""
    arrays, width = map(launch.array, (at_target, at_source, out)), at_source.shape[1]
    blocks = kernels.blocking(out.shape[1], width // out.shape[1], out.element_size())
    launch.launch(kernels.edge_dots, pattern.size * (width + 16), *pattern.rows, *arrays, *blocks)
