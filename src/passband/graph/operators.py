"""Supports that would be dense as matrices, as SciPy operators."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator

from passband.base.arrays import Array
from passband.graph.series import apply_series, terms_at
from passband.kernels.sparse import SparseMatrix


class Polynomial(LinearOperator):
    """``Σ_k coefficients[k] P_k(matrix)``, for the polynomials that ``steps`` gives."""

    def __init__(self, matrix: Any, steps: Array, coefficients: Array) -> None:
        super().__init__(np.float64, matrix.shape)
        terms = max(len(np.trim_zeros(coefficients, "b")), 1)
        self.matrix, self.steps, self.coefficients = matrix, steps, coefficients[:terms]

    @classmethod
    def family(cls, matrix: Any, steps: Any, mixing: Array | None = None) -> list[Polynomial]:
        """One for each row of the mixing, or else for each term."""
        steps = np.reshape(steps, (-1, 3))
        return [
            cls(matrix, steps, row)
            for row in (np.eye(len(steps) + 1) if mixing is None else mixing)
        ]

    def at(self, x: Array) -> Array:
        """Its value where the matrix has these eigenvalues."""
        return self.coefficients @ terms_at(self.steps[: len(self.coefficients) - 1], x)

    def _matmat(self, columns: Array) -> Array:
        matrix = SparseMatrix.from_scipy(self.matrix, columns.dtype)
        steps = self.steps[: len(self.coefficients) - 1]
        return apply_series(matrix, self.coefficients[None], columns, steps)[0]

    def _adjoint(self) -> Polynomial:
        return Polynomial(self.matrix.T.tocsr(), self.steps, self.coefficients)

    _transpose = _adjoint


def is_family(supports: Sequence[Any]) -> bool:
    """Whether all are polynomials of one matrix."""
    return all(isinstance(c, Polynomial) and c.matrix is supports[0].matrix for c in supports)


def weighted_sum(supports: Sequence[Any], factors: Array) -> Any:
    """``Σ_s factors[s] C_s``. Polynomials of one matrix share a recurrence."""
    first = supports[0]
    if is_family(supports):
        coefficients = np.zeros(len(first.steps) + 1)
        for support, factor in zip(supports, factors, strict=True):
            coefficients[: len(support.coefficients)] += factor * support.coefficients
        return Polynomial(first.matrix, first.steps, coefficients)
    if not all(map(sp.issparse, supports)):
        supports = [sp.linalg.aslinearoperator(support) for support in supports]
    return reduce(add, (float(f) * c for c, f in zip(supports, factors, strict=True)))


def side_by_side(blocks: Sequence[Any]) -> Any:
    """The block-diagonal support of several graphs."""
    if len(blocks) == 1:
        return blocks[0]
    if all(map(sp.issparse, blocks)):
        return sp.block_diag(blocks, "csr")
    return _Blocks(blocks)


class _Blocks(LinearOperator):
    def __init__(self, blocks: Sequence[Any]) -> None:
        self.blocks, self.ends = blocks, np.cumsum([block.shape[0] for block in blocks])
        super().__init__(np.float64, (self.ends[-1],) * 2)

    def _matmat(self, columns: Array) -> Array:
        pairs = zip(self.blocks, np.split(columns, self.ends[:-1]), strict=True)
        return np.vstack([block @ rows for block, rows in pairs])

    def _adjoint(self) -> _Blocks:
        return _Blocks([block.T for block in self.blocks])

    _transpose = _adjoint
