"""Sparse matrices as lists of edges, and the sorted forms that products need."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from passband.base.arrays import Array
from passband.kernels.lists import sort_by_row, without_zeros
from passband.kernels.spmm import Csr
from passband.nn.ops.buffers import array

IN_PLACE = np.empty(0, np.int32)


def lasting[Value](compute: Callable[[], Value]) -> Value:
    """``compute()``, for a cache. Tensors from inference mode could not be trained on later."""
    if not torch.is_inference_mode_enabled():
        return compute()
    with torch.inference_mode(False):
        return compute()


def _remembered[Value](known: dict[str, Any], key: str, compute: Callable[[], Value]) -> Value:
    if key not in known:
        known[key] = lasting(compute)
    return known[key]


class Rows(NamedTuple):
    """CSR arrays. Entry e is edge ``order[e]``; an empty order means that it is edge e."""

    indptr: Array
    indices: Array
    order: Array


class Pattern:
    """Edge e carries ``sources[e]`` to ``targets[e]``. Both are int32, checked and constant."""

    def __init__(self, sources: Tensor, targets: Tensor, shape: tuple[int, int]) -> None:
        self.sources, self.targets = sources, targets
        self.shape = shape
        """The numbers of targets and of sources."""
        self.size = sources.shape[0]
        # Cached results for this pattern and for its transpose. The two share these dictionaries
        # and do not refer to each other, since a reference cycle would delay freeing them.
        self._known: tuple[dict[str, Any], dict[str, Any]] = {}, {}

    @property
    def T(self) -> Pattern:
        reverse = Pattern(self.targets, self.sources, self.shape[::-1])
        reverse._known = self._known[::-1]
        return reverse

    @property
    def rows(self) -> Rows:
        return self.remember("rows", self._sort)

    @property
    def identity(self) -> Pattern:
        """One edge from each target to itself."""

        def build() -> Pattern:
            nodes = torch.arange(self.shape[0], dtype=torch.int32, device=self.sources.device)
            return Pattern(nodes, nodes, (self.shape[0], self.shape[0]))

        return self.remember("identity", build)

    @property
    def own_loops(self) -> Tensor:
        """The positions of the edges that are loops."""
        return self.remember("own loops", lambda: (self.sources == self.targets).nonzero()[:, 0])

    def remember[Value](self, key: str, compute: Callable[[], Value]) -> Value:
        return _remembered(self._known[0], key, compute)

    def _sort(self) -> Rows:
        ends = np.zeros(self.shape[0] + 2, np.int32)
        indices, order = np.empty(self.size, np.int32), np.empty(self.size, np.int32)
        sources = self.sources.numpy()
        if sort_by_row(self.targets.numpy(), sources, ends, indices, order):
            return Rows(ends[:-1], indices, order)
        return Rows(ends[:-1], sources, IN_PLACE)


class Matrix:
    """``diag(diagonal)`` plus ``values`` on the edges: ``(edges,)``, or ``(edges, heads)``."""

    def __init__(self, pattern: Pattern, values: Tensor, diagonal: Tensor | None = None) -> None:
        self.pattern, self.values = pattern, values
        self.diagonal = diagonal
        self._known: tuple[dict[str, Any], dict[str, Any]] = {}, {}

    @property
    def T(self) -> Matrix:
        reverse = type(self)(self.pattern.T, self.values, self.diagonal)
        reverse._known = self._known[::-1]
        return reverse

    def with_diagonal(self, diagonal: Tensor) -> Matrix:
        other = Matrix(self.pattern, self.values, diagonal)
        other._known = self._known
        return other

    def remember[Value](self, key: str, compute: Callable[[], Value]) -> Value:
        """For what depends on the values, but not on the diagonal."""
        return _remembered(self._known[0], key, compute)

    def to_scipy(self) -> Any:
        """A CSR array that shares no memory with this matrix."""
        ends = self.pattern.targets.cpu().numpy(), self.pattern.sources.cpu().numpy()
        matrix = sp.csr_array((self.values.detach().cpu().numpy().copy(), ends), self.pattern.shape)
        if self.diagonal is None:
            return matrix
        return matrix + sp.diags_array(self.diagonal.detach().cpu().numpy(), format="csr")

    @property
    def requires_grad(self) -> bool:
        diagonal = self.diagonal
        return self.values.requires_grad or (diagonal is not None and diagonal.requires_grad)

    @property
    def csr(self) -> Csr:
        """The arrays that the kernels take."""
        known = self._known[0]
        if "csr" not in known:
            indptr, indices, order = self.pattern.rows
            if self.values.ndim == 1:
                # The values are put in row order once, so that each product need not gather them.
                values, order = _in_order(self.values, order)[:, None], IN_PLACE
            else:
                values = array(self.values)
            known["csr"] = indptr, indices, order, values
        indptr, indices, order, values = known["csr"]
        diagonal = np.empty(0, values.dtype) if self.diagonal is None else array(self.diagonal)
        return indptr, indices, order, values, diagonal


def _in_order(values: Tensor, order: Array) -> Array:
    # One number that is expanded to all edges is in every order.
    if not len(order) or not values.stride(0):
        return array(values)
    return array(values.detach().index_select(0, torch.from_numpy(order)))


class Thinned(Matrix):
    """A matrix of sparse features. Products skip the entries that dropout has set to zero."""

    @property
    def csr(self) -> Csr:
        known, rows, values = self._known[0], self.pattern.rows, array(self.values)
        if "csr" not in known and (len(rows.order) or not values[:256].all()):
            indptr, indices, kept = without_zeros(tuple(rows), values)
            known["csr"] = indptr, indices, IN_PLACE, kept[:, None]
        return super().csr
