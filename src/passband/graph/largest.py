"""The largest eigenvalue, without the rest of the spectrum."""

from itertools import count, pairwise
from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import check_between
from passband.graph.graph import Graph, as_graph
from passband.graph.laplacians import NORMALIZED, check_laplacian, laplacian_matrix
from passband.graph.spectrum import spectrum
from passband.kernels.panels import lane_dots
from passband.kernels.sparse import SparseMatrix

_DENSE_NODES = 200


def lambda_max(graph: Any, laplacian: str = NORMALIZED, tolerance: float = 1e-9) -> float:
    """The Laplacian's largest eigenvalue, to about the given relative tolerance."""
    check_laplacian(laplacian)
    check_between("tolerance", tolerance, 1e-15, 1)
    built = as_graph(graph)
    key = ("λmax", laplacian, tolerance)
    return built.remember(key, lambda: _largest(built, laplacian, tolerance))


def axis_tolerance(graph: Graph) -> float:
    """How well to know λmax for a frequency axis. A large mesh needs ~tolerance^-½ products."""
    return 1e-9 if graph.num_nodes <= 50_000 else 1e-4


def member_lambda_max(graph: Graph, kind: str) -> Array:
    """For each node, the λmax of the graph in the collection that it belongs to."""
    adjacency = graph.adjacency
    members = (Graph(adjacency[a:b, a:b]) for a, b in pairwise(graph.offsets))
    largest = [lambda_max(member, kind, axis_tolerance(member)) for member in members]
    return np.repeat(largest, np.diff(graph.offsets))


def upper_bound(graph: Graph, kind: str) -> float:
    """The top of an interval ``[0, top]`` that holds the whole spectrum."""
    if kind == NORMALIZED:
        return 2.0
    tolerance = axis_tolerance(graph)
    # Lanczos approaches λmax from below.
    return lambda_max(graph, kind, tolerance) * (1 + 4 * tolerance) or 1.0


def _largest(graph: Graph, kind: str, tolerance: float) -> float:
    if graph.num_edges == 0:
        return float(kind == NORMALIZED)
    if kind == NORMALIZED and _has_lone_edge(graph):
        return 2.0
    if graph.num_nodes <= _DENSE_NODES:
        return float(spectrum(graph, kind)[-1])
    bound = 2.0 if kind == NORMALIZED else 2 * float(graph.degrees.max())
    dtype = np.float32 if tolerance >= 1e-5 else np.float64
    return bound * _lanczos(laplacian_matrix(graph, kind, dtype, 1 / bound), tolerance)


def _has_lone_edge(graph: Graph) -> bool:
    """A component of two nodes is bipartite, which puts λmax at 2. Many real graphs have one."""
    is_leaf = np.diff(graph.indptr) == 1
    return bool(is_leaf[graph.indices[graph.indptr[:-1][is_leaf]]].any())


def _lanczos(matrix: SparseMatrix, tolerance: float) -> float:
    """The largest eigenvalue of a matrix with spectrum in [0, 1].

    Lost orthogonality only repeats converged Ritz values, so two vectors are all that is kept.
    """
    from scipy.linalg import eigvalsh_tridiagonal  # A slow import for small graphs.

    dtype = matrix.values.dtype
    vector = np.random.default_rng(0).standard_normal((matrix.shape[0], 1), dtype)
    vector /= lane_dots(vector, vector).item() ** 0.5
    previous = np.zeros_like(vector)
    alphas, betas, checkpoint, earlier = [], [0.0], 16, 0.0
    for steps in count(1):
        alphas.append(matrix.recur(np.array([[1, 0, -betas[-1]]]), vector, previous)[0, 1].item())
        previous -= alphas[-1] * vector
        betas.append(lane_dots(previous, previous).item() ** 0.5)
        is_exhausted = betas[-1] <= 10 * np.finfo(dtype).eps
        if steps == checkpoint or is_exhausted:
            last = (steps - 1, steps - 1)
            ritz = eigvalsh_tridiagonal(alphas, betas[1:-1], "i", last).item()
            # At worst the error falls as steps^-2, so 25% more steps remove over a third of it.
            if is_exhausted or 2 * (ritz - earlier) <= tolerance * ritz:
                break
            checkpoint, earlier = steps + steps // 4, ritz
        previous /= betas[-1]
        vector, previous = previous, vector
    return min(ritz, 1.0)
