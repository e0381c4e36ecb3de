"""Converting features to the layout and precision that the kernels take, and back."""

import torch
from torch import Tensor

from passband.base.errors import PassbandError
from passband.nn.inputs.edges import read_edges
from passband.nn.ops.dense import mix
from passband.nn.ops.pattern import Thinned
from passband.nn.ops.sparse import step


def widened(tensor: Tensor) -> Tensor:
    """The tensor in at least float32, since a 16-bit sum over neighbours loses small terms."""
    return tensor if tensor.element_size() >= 4 else tensor.float()


def is_sparse(tensor: Tensor) -> bool:
    return tensor.layout is not torch.strided


def dense(x: Tensor) -> Tensor:
    return x.to_dense() if is_sparse(x) else x


def nodes_first(x: Tensor, node_dim: int = -2) -> Tensor:
    """x with its nodes along the first axis, in at least float32."""
    if not -x.ndim <= node_dim < x.ndim or node_dim % x.ndim == x.ndim - 1:
        raise PassbandError(
            f"node_dim={node_dim} is not an axis before the last of {tuple(x.shape)}"
        )
    return widened(x if x.ndim == 2 else dense(x).movedim(node_dim, 0))


def restored(out: Tensor, dtype: torch.dtype, node_dim: int = -2) -> Tensor:
    """The reverse of ``nodes_first``."""
    out = out if out.ndim == 2 else out.movedim(0, node_dim).contiguous()
    return out if out.dtype is dtype else out.to(dtype)


def project(x: Tensor, weight: Tensor) -> Tensor:
    """``x @ weight``. A sparse x's pattern is prepared and cached as a graph is."""
    if not is_sparse(x):
        return mix(x, weight)
    graph, values, _ = read_edges(x, None, weight, (x.shape[0], x.shape[1]))
    assert values is not None
    return step(Thinned(graph.pattern, values), weight)
