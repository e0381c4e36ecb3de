"""The two Laplacians: normalized, ``I - D^-1/2 A D^-1/2``, and combinatorial, ``D - A``."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from passband.base.arrays import Array
from passband.base.errors import unknown_name
from passband.graph.graph import Graph, as_graph
from passband.graph.matrices import scaled_adjacency
from passband.kernels.sparse import SparseMatrix

NORMALIZED = "normalized"
COMBINATORIAL = "combinatorial"


def check_laplacian(kind: str) -> None:
    if kind not in (NORMALIZED, COMBINATORIAL):
        raise unknown_name("Laplacian", kind, (NORMALIZED, COMBINATORIAL))


def laplacian(graph: Any, laplacian: str = NORMALIZED) -> Any:
    """The Laplacian as a SciPy CSR array. Normalized, an isolated node sits at λ = 1."""
    return laplacian_matrix(as_graph(graph), laplacian).scipy


def laplacian_matrix(
    graph: Graph,
    kind: str,
    dtype: DTypeLike = np.float64,
    scale: Array | float = 1.0,
    shift: float = 0.0,
) -> SparseMatrix:
    """``scale·L + shift·I``. A scale for each node must be constant on each component."""
    check_laplacian(kind)
    degrees = graph.degrees
    if kind == COMBINATORIAL:
        return scaled_adjacency(graph, -scale, 1.0, scale * degrees + shift, dtype, symmetric=True)
    inverse_root = np.where(degrees > 0, degrees, np.inf) ** -0.5
    left = -scale * inverse_root
    return scaled_adjacency(graph, left, inverse_root, scale + shift, dtype, symmetric=True)


def null_vector(graph: Graph, kind: str) -> Array:
    """A unit eigenvector for λ = 0, or zeros if there is none (normalized, and no edges)."""
    mass = graph.degrees if kind == NORMALIZED else np.ones(graph.num_nodes)
    return np.sqrt(mass / (mass.sum() or 1))
