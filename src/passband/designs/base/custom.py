"""Users' own supports: a function of λ, a matrix or a linear operator."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from passband.base.arrays import Array, check_square, to_finite, to_real
from passband.base.errors import PassbandError
from passband.designs.base.basis import Basis
from passband.designs.base.design import (
    Design,
    Draws,
    PartFactory,
)
from passband.graph.graph import Graph
from passband.graph.laplacians import NORMALIZED, Laplacian
from passband.kernels.sparse import SparseMatrix


@dataclass(frozen=True)
class Curve(Basis):
    """The spectral support of a function of λ, written for arrays or for single numbers."""

    function: Callable[..., Any] = field(repr=False)

    # The function may read a variable that changes.
    may_change = True

    @property
    def parts(self) -> list[str]:
        return [""]

    def check(self) -> None:
        """The function need only hold at the graph's frequencies, where ``shapes`` checks it."""

    @property
    def label(self) -> str:
        name = getattr(self.function, "__name__", "")
        return name if name.isidentifier() else "curve"

    def shapes(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            try:
                values = self.function(x.copy())
            except TypeError, ValueError:
                values = [self.function(frequency) for frequency in x]
        values = to_real(values, f"the values of {self.label}")
        if values.shape not in ((), x.shape):
            raise PassbandError(
                f"{self.label} must give one value for each frequency; "
                f"for {len(x)} of them it gave shape {values.shape}"
            )
        values = np.broadcast_to(values, x.shape).astype(np.float64)
        if not np.isfinite(values).all():
            raise PassbandError(
                f"{self.label} is not finite at frequency {x[~np.isfinite(values)][0]:g}"
            )
        return values[None]


@dataclass(frozen=True)
class GivenMatrix(Design):
    """A dense or sparse matrix, or a SciPy ``LinearOperator``, with ``C[target, source]``."""

    matrix: Any = field(repr=False)

    local = False

    @property
    def label(self) -> str:
        return "operator" if self.is_operator else "matrix"

    @property
    def is_operator(self) -> bool:
        return hasattr(self.matrix, "matmat")

    def part(self, parts: PartFactory) -> Any:
        return parts.given(self)

    def on(
        self, graph: Graph, dtype: DTypeLike, seed: int, laplacian: Laplacian = NORMALIZED
    ) -> list[Draws]:
        matrix = self.matrix
        if not self.is_operator:
            matrix = to_finite(matrix, "the support")
        check_square(matrix.shape, "a support")
        if matrix.shape[0] != graph.num_nodes:
            raise PassbandError(
                f"the graph has {graph.num_nodes} nodes, but the support has shape {matrix.shape}"
            )
        if sp.issparse(matrix):
            return [Draws.fixed(SparseMatrix.from_scipy(matrix, dtype))]
        return [Draws.fixed(_Foreign(matrix))]


@dataclass(frozen=True)
class _Foreign:
    """Runs a user's matrix or operator in float64, whatever the panel's precision."""

    matrix: Any
    flipped: bool = False

    @property
    def T(self) -> _Foreign:
        return _Foreign(self.matrix.T, not self.flipped)

    def __matmul__(self, panel: Array) -> Array:
        try:
            product = self.matrix @ panel.astype(np.float64)
        except (NotImplementedError, TypeError) as error:
            if not self.flipped:
                raise
            raise PassbandError(
                "an estimate needs the operator's transpose: give it rmatvec, or use method='exact'"
            ) from error
        return np.ascontiguousarray(to_finite(product, "the support's output"), panel.dtype)
