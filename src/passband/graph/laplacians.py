"""The Laplacians, as objects that state all that differs between them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from passband.base.arrays import Array
from passband.base.errors import unknown_name
from passband.base.names import LaplacianName
from passband.graph.graph import Graph, as_graph
from passband.graph.matrices import NormalizedAdjacency, scaled_adjacency
from passband.kernels.sparse import SparseMatrix


@dataclass(frozen=True)
class Laplacian(ABC):
    """``L = M^-1/2 (D - A) M^-1/2``, for a diagonal mass matrix M.

    Attributes:
        bound: No graph has a larger eigenvalue. None if that depends on the graph.
        bipartite_eigenvalue: The λmax of every bipartite graph, if they all have the same.
        isolated_eigenvalue: That of a node without edges.
        normalization: PyG's name for it.
        self_loops: Whether it is that of ``A + I``.
    """

    name: ClassVar[str]
    bound: ClassVar[float | None] = None
    bipartite_eigenvalue: ClassVar[float | None] = None
    isolated_eigenvalue: ClassVar[float] = 0.0
    normalization: ClassVar[str | None] = None
    self_loops: ClassVar[bool] = False

    @abstractmethod
    def matrix(
        self,
        graph: Graph,
        dtype: DTypeLike = np.float64,
        scale: Array | float = 1.0,
        shift: float = 0.0,
    ) -> SparseMatrix:
        """``scale·L + shift·I``. A scale for each node must be constant on each component."""

    @abstractmethod
    def mass(self, degrees: Any) -> Any:
        """M's diagonal, for degrees in an array or a tensor."""

    def with_self_loops(self) -> Laplacian:
        """The same Laplacian of ``A + I``. Loops cancel in ``D - A``."""
        return self

    def null_vector(self, graph: Graph) -> Array:
        """A unit eigenvector for λ = 0, or zeros if there is none (normalized, and no edges)."""
        mass = self.mass(graph.degrees)
        return np.sqrt(mass / (mass.sum() or 1))

    def axis_top(self, largest: float) -> float:
        """Where a frequency axis ends, on a graph with this λmax."""
        return self.bound or float(largest) or 1.0

    def as_normalized(self, frequencies: Array, degree: float) -> Array:
        """The normalized frequencies that these are, on a regular graph of this degree."""
        degree = degree or 1.0
        return frequencies * self.mass(degree) / degree


@dataclass(frozen=True)
class Combinatorial(Laplacian):
    """``D - A``."""

    name = "combinatorial"

    def matrix(
        self,
        graph: Graph,
        dtype: DTypeLike = np.float64,
        scale: Array | float = 1.0,
        shift: float = 0.0,
    ) -> SparseMatrix:
        diagonal = scale * graph.degrees + shift
        return scaled_adjacency(graph, -scale, 1.0, diagonal, dtype, symmetric=True)

    def mass(self, degrees: Any) -> Any:
        return degrees**0


@dataclass(frozen=True)
class SymmetricNormalized(Laplacian):
    """``I - D^-1/2 A D^-1/2``."""

    name = "normalized"
    bound: ClassVar[float | None] = 2.0
    bipartite_eigenvalue: ClassVar[float | None] = 2.0
    isolated_eigenvalue = 1.0
    normalization = "sym"

    @property
    def adjacency(self) -> NormalizedAdjacency:
        """``I - L``."""
        return NormalizedAdjacency(-0.5, -0.5, self.self_loops)

    def matrix(
        self,
        graph: Graph,
        dtype: DTypeLike = np.float64,
        scale: Array | float = 1.0,
        shift: float = 0.0,
    ) -> SparseMatrix:
        return self.adjacency.matrix(graph, dtype, -scale, scale + shift)

    def mass(self, degrees: Any) -> Any:
        return degrees + self.self_loops

    def with_self_loops(self) -> SymmetricNormalized:
        return NormalizedWithLoops()


@dataclass(frozen=True)
class NormalizedWithLoops(SymmetricNormalized):
    """``I`` less GCN's matrix. Some designs filter with it, but no frequency axis shows it."""

    bipartite_eigenvalue = None
    isolated_eigenvalue = 0.0
    self_loops = True


NORMALIZED = SymmetricNormalized()
_BY_NAME = {each.name: each for each in (NORMALIZED, Combinatorial())}


def as_laplacian(given: str | Laplacian) -> Laplacian:
    if isinstance(given, Laplacian):
        return given
    if not isinstance(given, str) or given not in _BY_NAME:
        raise unknown_name("Laplacian", given, _BY_NAME)
    return _BY_NAME[given]


def laplacian(graph: Any, laplacian: LaplacianName = "normalized") -> Any:
    """The Laplacian as a SciPy CSR array. Normalized, an isolated node sits at λ = 1."""
    return as_laplacian(laplacian).matrix(as_graph(graph)).scipy
