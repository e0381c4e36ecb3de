"""The largest eigenvalue, without the rest of the spectrum."""

from itertools import count
from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import check_between
from passband.base.names import LaplacianName
from passband.graph.graph import Graph, as_graph
from passband.graph.laplacians import Laplacian, as_laplacian
from passband.graph.spectrum import spectrum
from passband.kernels.panels import lane_dots

_DENSE_NODES = 200


def lambda_max(
    graph: Any, laplacian: LaplacianName | Laplacian = "normalized", tolerance: float = 1e-9
) -> float:
    """The Laplacian's largest eigenvalue, to about the given relative tolerance."""
    check_between("tolerance", tolerance, 1e-15, 1)
    built, kind = as_graph(graph), as_laplacian(laplacian)
    return built.remember(("λmax", kind, tolerance), lambda: _largest(built, kind, tolerance))


def axis_tolerance(graph: Graph) -> float:
    """How well to know λmax for a frequency axis."""
    return float(_tolerances(np.array(graph.num_nodes)))


def member_lambda_max(graph: Graph, kind: Laplacian) -> Array:
    """For each node, the λmax of the graph in the collection that it belongs to."""
    sizes = np.diff(graph.offsets)
    return np.repeat(_lanczos(graph, kind, graph.offsets, _tolerances(sizes)), sizes)


def upper_bound(graph: Graph, kind: Laplacian) -> float:
    """The top of an interval ``[0, top]`` that holds the whole spectrum."""
    if kind.bound:
        return kind.bound
    tolerance = axis_tolerance(graph)
    # Lanczos approaches λmax from below.
    return lambda_max(graph, kind, tolerance) * (1 + 4 * tolerance) or 1.0


def _largest(graph: Graph, kind: Laplacian, tolerance: float) -> float:
    if graph.num_edges == 0:
        return kind.isolated_eigenvalue
    if kind.bipartite_eigenvalue and _has_lone_edge(graph):
        return kind.bipartite_eigenvalue
    if graph.num_nodes <= _DENSE_NODES:
        return float(spectrum(graph, kind)[-1])
    if kind.bipartite_eigenvalue and _is_sparse_and_bipartite(graph):
        return kind.bipartite_eigenvalue
    return float(_lanczos(graph, kind, np.array([0, graph.num_nodes]), np.array([tolerance]))[0])


def _tolerances(nodes: Array) -> Array:
    """Large graphs get a looser tolerance, as a mesh needs about ``tolerance^-½`` products."""
    return np.where(nodes <= 50_000, 1e-9, 1e-4)


def _has_lone_edge(graph: Graph) -> bool:
    """A component of two nodes is bipartite, which puts λmax at 2. Many real graphs have one."""
    is_leaf = np.diff(graph.indptr) == 1
    return bool(is_leaf[graph.indices[graph.indptr[:-1][is_leaf]]].any())


def _is_sparse_and_bipartite(graph: Graph) -> bool:
    """Trees, paths and grids, on which Lanczos is slowest. One component is enough."""
    if graph.num_edges > 2 * graph.num_nodes:
        return False
    from scipy.sparse.csgraph import breadth_first_order  # A slow import for small graphs.

    degrees = np.diff(graph.indptr)
    order, above = breadth_first_order(graph.adjacency, degrees.argmax())
    # Find whether each node's depth in the search tree is odd. Each round doubles the distance to
    # the ancestor that a node is compared with.
    is_odd, above = above >= 0, np.where(above >= 0, above, np.arange(graph.num_nodes))
    while above[order[-1]] != order[0]:
        is_odd, above = is_odd ^ is_odd[above], above[above]
    is_level = np.repeat(is_odd, degrees) == is_odd[graph.indices]
    return not (is_level & np.repeat(above == order[0], degrees)).any()


def _lanczos(graph: Graph, kind: Laplacian, offsets: Array, tolerances: Array) -> Array:
    """λmax of each run of nodes between ``offsets``, all runs sharing each product.

    Only two Lanczos vectors are kept. The others lose their orthogonality, but that merely repeats
    eigenvalues that were already found.
    """
    from scipy.linalg.lapack import dstebz  # A slow import for small graphs.

    starts, sizes = offsets[:-1], np.diff(offsets)
    dtype = np.float32 if tolerances.min() >= 1e-5 else np.float64

    def dots(left: Array, right: Array) -> Array:
        if len(sizes) == 1:
            return lane_dots(left, right)
        return np.add.reduceat((left * right)[:, 0], starts, dtype=np.float64)

    def per_node(values: Array) -> Array:
        return (values if len(sizes) == 1 else np.repeat(values, sizes))[:, None].astype(
            dtype, copy=False
        )

    # Without a bound of its own, no eigenvalue exceeds twice the largest degree.
    bounds = np.full(len(sizes), kind.bound or 2 * np.maximum.reduceat(graph.degrees, starts))
    matrix = kind.matrix(graph, dtype, np.repeat(1 / np.where(bounds > 0, bounds, 1), sizes))
    vector = np.random.default_rng(0).standard_normal((graph.num_nodes, 1), dtype)
    vector /= per_node(dots(vector, vector) ** 0.5)
    previous = np.zeros_like(vector)
    alphas, betas, checkpoint = [], [np.zeros(len(sizes))], 16
    ritz, is_open = np.zeros(len(sizes)), np.ones(len(sizes), bool)
    for steps in count(1):
        if len(sizes) == 1:
            alphas.append(matrix.recur(np.array([[1, 0, -betas[-1][0]]]), vector, previous)[0, 1])
        else:
            previous = matrix @ vector - per_node(betas[-1]) * previous
            alphas.append(dots(previous, vector))
        previous -= per_node(alphas[-1]) * vector
        betas.append(dots(previous, previous) ** 0.5)
        is_exhausted = betas[-1] <= 10 * np.finfo(dtype).eps
        due = np.flatnonzero(is_open & (is_exhausted | (steps == checkpoint)))
        if len(due):
            # SciPy's wrapper wants an off-diagonal entry even for a single row.
            rows = np.array(alphas).T[due], np.array(betas[1 : max(steps, 2)]).T[due]
            earlier = ritz[due]
            by_index = 2, 0, 0, steps, steps, 0, "E"
            ritz[due] = [dstebz(d, e, *by_index)[1][0] for d, e in zip(*rows, strict=True)]
            # At worst the error falls as steps^-2, so 25% more steps remove over a third of it.
            is_moving = 2 * (ritz[due] - earlier) > tolerances[due] * ritz[due]
            is_open[due] = is_moving & ~is_exhausted[due]
        if not is_open.any():
            break
        if steps == checkpoint:
            checkpoint += steps // 4
        previous /= per_node(np.where(is_exhausted, np.inf, betas[-1]))
        vector, previous = previous, vector
    return bounds * np.minimum(ritz, 1.0)
