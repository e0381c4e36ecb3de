"""An ``edge_index`` or a sparse matrix, as PyG reads it: direction, loops and duplicates count."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from passband.base.errors import PassbandError, TooLargeError
from passband.nn.inputs.cache import Prepared, prepare
from passband.nn.inputs.checks import check_floats, check_integers, check_tensor, checked_copy
from passband.nn.ops.pattern import Pattern

# The kernels index with int32, and a layer may add a loop to every node.
MOST_ENTRIES = 2**31 - 3


class Edges(NamedTuple):
    graph: Prepared
    weights: Tensor | None
    dtype: torch.dtype


def read_edges(
    edge_index: Any,
    edge_weight: Any,
    like: Tensor,
    shape: tuple[int, int] | None = None,
    reverse: bool = False,
) -> Edges:
    """Checked edges, with weights in ``like``'s dtype.

    Args:
        shape: The numbers of targets and of sources. By default ``like`` has a row for each.
        reverse: Whether messages flow from the second row of ``edge_index`` to the first.
    """
    shape = shape or (like.shape[0], like.shape[0])
    _check_form(edge_index, edge_weight, like, shape, reverse)
    if edge_index.layout is not torch.strided:
        graph, values = _read_matrix(edge_index, shape)
        return Edges(graph, values.to(like.dtype), like.dtype)
    if edge_weight is not None:
        edge_weight = edge_weight.flatten().to(like.dtype)
    # PyG's EdgeIndex wraps a plain tensor.
    ends = edge_index.as_tensor() if hasattr(edge_index, "as_tensor") else edge_index
    return Edges(_read_list(edge_index, ends, shape, reverse), edge_weight, like.dtype)


def list_edges(
    edge_index: Any, edge_weight: Any, like: Tensor, shape: tuple[int, int], reverse: bool
) -> tuple[Tensor, Tensor | None]:
    """What ``read_edges`` takes, as an int64 ``edge_index`` and flat weights for PyG's code.

    The range of the indices is not checked, because that would make the caller wait for the device.
    """
    _check_form(edge_index, edge_weight, like, shape, reverse)
    if edge_index.layout is not torch.strided:
        entries = edge_index.to_sparse_coo().coalesce()
        return entries.indices().flip(0), entries.values().to(like.dtype)
    return edge_index.long(), None if edge_weight is None else edge_weight.flatten()


def _check_form(
    edge_index: Any, edge_weight: Any, like: Tensor, shape: tuple[int, int], reverse: bool
) -> None:
    """Check types, shapes and devices, without reading any entry."""
    check_tensor("edge_index", edge_index, like)
    if edge_index.layout is not torch.strided:
        if edge_weight is not None:
            raise PassbandError("a sparse matrix holds its own weights; leave edge_weight out")
        if reverse:
            raise PassbandError("flow='target_to_source' needs an edge_index; transpose the matrix")
        if (found := tuple(edge_index.shape)) != shape:
            raise PassbandError(f"the sparse matrix must have shape {shape}, not {found}")
        if edge_index.dense_dim() or edge_index.is_complex():
            raise PassbandError("the sparse matrix must hold one real number for each entry")
        return

    check_integers("edge_index", edge_index, like)
    if edge_index.ndim != 2 or edge_index.shape[0] != 2:
        hint = "; transpose it" if edge_index.shape[1:] == (2,) else ""
        raise PassbandError(
            f"edge_index must have shape (2, edges), not {tuple(edge_index.shape)}{hint}"
        )
    if edge_weight is not None:
        check_floats("edge_weight", edge_weight, like)
        count = edge_index.shape[1]
        if edge_weight.shape not in ((count,), (count, 1)):
            raise PassbandError(
                f"edge_weight must have shape ({count},), one for each edge, "
                f"not {tuple(edge_weight.shape)}"
            )


def _read_list(owner: Tensor, ends: Tensor, shape: tuple[int, int], reverse: bool) -> Prepared:
    def build() -> tuple[list[Tensor], Pattern]:
        _check_size(ends.shape[1], shape)
        copy = checked_copy("edge_index", ends, shape if reverse else shape[::-1])
        first, second = copy.unbind()
        return [copy], Pattern(second, first, shape) if reverse else Pattern(first, second, shape)

    return prepare(owner, ("list", shape, reverse, ends.device), [ends], build)


def _read_matrix(matrix: Tensor, shape: tuple[int, int]) -> tuple[Prepared, Tensor]:
    """The edges and values of a matrix with a row for each target: the transposed adjacency."""
    if matrix.layout is not torch.sparse_csr:
        entries = matrix.to_sparse_coo().coalesce()
        return _read_list(matrix, entries.indices(), shape, reverse=True), entries.values()
    starts, columns = matrix.crow_indices(), matrix.col_indices()

    def build() -> tuple[list[Tensor], Pattern]:
        _check_size(len(columns), shape)
        counts = starts.diff()
        spans_entries = int(starts[0]) == 0 and int(starts[-1]) == len(columns)
        if len(counts) != shape[0] or not spans_entries or bool((counts < 0).any()):
            raise PassbandError("the sparse matrix's row pointers do not match its entries")
        sources = checked_copy("the sparse matrix", columns[None], shape[1:], "columns")[0]
        pattern = Pattern(sources, torch.repeat_interleave(counts.int()), shape)
        return [starts.to(torch.int32, copy=True), sources], pattern

    values = matrix.values()
    if values.shape != columns.shape:
        raise PassbandError("the sparse matrix's values do not match its entries")
    return prepare(matrix, ("csr", shape, matrix.device), [starts, columns], build), values


def _check_size(edges: int, shape: tuple[int, int]) -> None:
    if edges + max(shape) > MOST_ENTRIES:
        raise TooLargeError(
            f"{edges:,} edges and {max(shape):,} nodes add up to more than {MOST_ENTRIES:,}"
        )
