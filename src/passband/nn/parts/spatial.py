"""Spatial designs, and users' own matrices and operators."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from passband.base.arrays import check_square, to_array, to_finite
from passband.base.errors import PassbandError
from passband.designs.base.aggregation import Aggregation
from passband.designs.base.custom import GivenMatrix
from passband.kernels.sparse import SparseMatrix
from passband.nn.filtering import Apply, Series, add_bias, apply_series
from passband.nn.inputs.features import is_sparse, project
from passband.nn.inputs.matrices import normalized_adjacency
from passband.nn.inputs.undirected import require_undirected, undirected_graph
from passband.nn.ops.pattern import Matrix
from passband.nn.ops.polynomial import polynomial
from passband.nn.ops.sparse import PRODUCT, Factors, step
from passband.nn.parts.part import Call, Part


class Aggregated(Part):
    """An ``Aggregation``, on the edges as PyG reads them."""

    design: Aggregation

    def __init__(self, design: Aggregation) -> None:
        super().__init__(design)
        self._adjacency, mixing = design.adjacency, design.mixing()
        self._steps = tuple((neighbours, own, 0.0) for own, neighbours in mixing.tolist())
        self._are_terms = np.array_equal(mixing, np.eye(2))

    def convolve(self, call: Call, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        matrix = normalized_adjacency(call.edges, self._adjacency)
        if self._are_terms:
            # The supports I and M are the first two terms of a recurrence.
            return apply_series(Series(matrix, (PRODUCT,)), x, weights, bias)
        if self.count > 1 or weights.ndim < 3 or is_sparse(x):
            return super().convolve(call, x, weights, bias)
        return polynomial(matrix, self._steps, x, weights, bias)

    def supports(self, call: Call) -> list[Apply]:
        matrix = normalized_adjacency(call.edges, self._adjacency)
        return [partial(_apply_step, matrix, factors) for factors in self._steps]

    def operators(self, call: Call) -> list[Any]:
        matrix = normalized_adjacency(call.edges, self._adjacency).to_scipy()
        identity = sp.eye_array(matrix.shape[0], format="csr")
        return [neighbours * matrix + own * identity for neighbours, own, _ in self._steps]


class Given(Part):
    """A matrix, which is learned if it is a ``Parameter``, or a ``LinearOperator``."""

    matrix: Any

    def __init__(self, design: GivenMatrix) -> None:
        # The design would hold on to the matrix as it was before ``to`` or ``deepcopy``.
        super().__init__(design if design.is_operator else GivenMatrix(None))
        matrix = design.matrix
        if not design.is_operator and not isinstance(matrix, Tensor):
            matrix = _to_tensor(to_finite(matrix, "the support").astype(np.float64))
        check_square(matrix.shape, "a support")
        if isinstance(matrix, Tensor) and not isinstance(matrix, torch.nn.Parameter):
            self.register_buffer("matrix", matrix, persistent=False)
        else:
            self.matrix = matrix

    def supports(self, call: Call) -> list[Apply]:
        matrix, nodes = self.matrix, call.x.shape[0]
        if matrix.shape[0] != nodes:
            raise PassbandError(f"x has {nodes} nodes, but the support has shape {matrix.shape}")
        if not isinstance(matrix, Tensor):
            return [partial(_apply_operator, matrix)]
        matrix = matrix.to(call.x.dtype)
        return [lambda x, bias: _plus(project(matrix, x.flatten(1)).view(x.shape), bias)]

    def operators(self, call: Call) -> list[Any]:
        return [
            sp.csr_array(to_array(self.matrix)) if isinstance(self.matrix, Tensor) else self.matrix
        ]


class OnGraph(Part):
    """Any other design, through the matrices that it gives to a profile."""

    def supports(self, call: Call) -> list[Apply]:
        return [partial(_apply_operator, c) for c in self.operators(call)]

    def operators(self, call: Call) -> list[Any]:
        design = self.design
        require_undirected(call.edges, design.label)
        if torch.is_grad_enabled() and getattr(call.edges.weights, "requires_grad", False):
            raise PassbandError(f"{design.label} has no gradient for edge weights")
        graph = undirected_graph(call.edges)

        def build() -> list[Any]:
            matrices = [draws.matrix(0) for draws in design.on(graph, np.float64, 0)]
            return [c.scipy if isinstance(c, SparseMatrix) else c for c in matrices]

        return graph.remember(self, build)


def _to_tensor(matrix: Any) -> Tensor:
    if not sp.issparse(matrix):
        return torch.from_numpy(matrix)
    entries = sp.coo_array(matrix)
    places = np.array(entries.coords)
    return torch.sparse_coo_tensor(
        torch.from_numpy(places), entries.data, entries.shape, check_invariants=True
    ).coalesce()


def _apply_step(matrix: Matrix, factors: Factors, x: Tensor, bias: Tensor | None) -> Tensor:
    return step(matrix, x, factors, bias=bias)


def _plus(out: Tensor, bias: Tensor | None) -> Tensor:
    return out if bias is None else out + bias


def _apply_operator(operator: Any, x: Tensor, bias: Tensor | None) -> Tensor:
    return add_bias(_Operator.apply(operator, x), bias)


class _Operator(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, operator: Any, x: Tensor) -> Tensor:
        ctx.operator = operator
        product = operator @ x.detach().flatten(1).cpu().double().numpy()
        return torch.tensor(np.reshape(product, x.shape), dtype=x.dtype, device=x.device)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, _Operator.apply(ctx.operator.T, gradient)
