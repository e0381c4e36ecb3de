"""Signals on a graph. A signal has one row a node, and any number of columns."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from passband.base.arrays import Array, to_finite
from passband.base.errors import PassbandError
from passband.base.memory import require_memory
from passband.base.names import LaplacianName
from passband.graph.graph import Graph, as_graph
from passband.graph.laplacians import as_laplacian
from passband.graph.spectrum import eigenbasis


def as_signal(graph: Graph, signal: Any) -> Array:
    """A checked float64 array of shape ``(nodes,)`` or ``(nodes, columns)``."""
    values = to_finite(signal, "the signal")
    if values.ndim not in (1, 2) or values.shape[0] != graph.num_nodes or 0 in values.shape:
        raise PassbandError(
            f"a signal needs one row for each of the {graph.num_nodes} nodes; "
            f"this one has shape {values.shape}"
        )
    return np.asarray(values.toarray() if sp.issparse(values) else values, np.float64)


def as_columns(signal: Array) -> Array:
    return signal.reshape(len(signal), -1)


def eigenvectors(graph: Any, laplacian: LaplacianName = "normalized") -> Array:
    """U, whose columns go with ``spectrum``. Within a repeated eigenvalue they are arbitrary."""
    graph = as_graph(graph)
    require_memory(24.0 * graph.num_nodes**2, f"a dense matrix of {graph.num_nodes:,} eigenvectors")
    basis = eigenbasis(graph, as_laplacian(laplacian))
    return basis.dense(basis.ascending)


def fourier(graph: Any, signal: Any, laplacian: LaplacianName = "normalized") -> Array:
    """The Fourier transform ``Uᵀf``, in the order of ``spectrum``."""
    graph = as_graph(graph)
    values = as_signal(graph, signal)
    basis = eigenbasis(graph, as_laplacian(laplacian))
    return basis.forward(as_columns(values))[basis.ascending].reshape(values.shape)


def inverse_fourier(
    graph: Any, coefficients: Any, laplacian: LaplacianName = "normalized"
) -> Array:
    """The signal ``U f̂``."""
    graph = as_graph(graph)
    values = as_signal(graph, coefficients)
    basis = eigenbasis(graph, as_laplacian(laplacian))
    return basis.inverse(as_columns(values)[np.argsort(basis.ascending)]).reshape(values.shape)


def convolve(graph: Any, signal: Any, other: Any, laplacian: LaplacianName = "normalized") -> Array:
    """``f * h = U (Uᵀf ⊙ Uᵀh)``, column by column. A single column pairs with all the others."""
    graph = as_graph(graph)
    left, right = (fourier(graph, values, laplacian) for values in (signal, other))
    if left.shape != right.shape and min(left.size, right.size) > graph.num_nodes:
        raise PassbandError(f"cannot convolve signals of shapes {left.shape} and {right.shape}")
    product = left * right if left.ndim == right.ndim else as_columns(left) * as_columns(right)
    return inverse_fourier(graph, product, laplacian)


def smoothness(graph: Any, signal: Any, laplacian: LaplacianName = "normalized") -> Any:
    """``fᵀLf``: a number, or one for each column. Smaller is smoother."""
    graph = as_graph(graph)
    values = as_signal(graph, signal)
    matrix = as_laplacian(laplacian).matrix(graph).scipy
    return np.einsum("i...,i...->...", values, matrix @ values)
