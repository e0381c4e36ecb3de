"""A design's supports as explicit matrices."""

from typing import Any

import numpy as np

from passband.base.memory import require_memory
from passband.base.names import LaplacianName
from passband.designs.registry import resolve
from passband.filters.filtering import filter_signal
from passband.graph.graph import as_graph
from passband.kernels.sparse import SparseMatrix


def support_matrices(
    graph: Any, support: Any, seed: int = 0, laplacian: LaplacianName = "normalized"
) -> list[Any]:
    """Each ``C_s``, with ``C[target, source]``: sparse for the spatial designs, else dense.

    A random support gives its first draw.
    """
    graph, design = as_graph(graph), resolve(support)
    nodes = graph.num_nodes

    def identity() -> Any:
        require_memory(8.0 * (3 + 2 * len(design.parts)) * nodes**2, "a dense support")
        return np.eye(nodes)

    if not design.has_curves:
        matrices = [draws.matrix(0) for draws in design.on(graph, np.float64, seed)]
        return [c.scipy if isinstance(c, SparseMatrix) else c @ identity() for c in matrices]
    filtered = filter_signal(graph, identity(), design, "exact", laplacian=laplacian)
    return list(filtered.reshape(-1, nodes, nodes))
