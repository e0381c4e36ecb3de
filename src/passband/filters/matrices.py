"""A design's supports as explicit matrices."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from passband.base.memory import require_memory
from passband.base.names import DirectionName, LaplacianName
from passband.designs.base.design import Design
from passband.designs.base.relational import with_relations
from passband.designs.registry import resolve
from passband.filters.filtering import filter_signal
from passband.graph.graph import Graph, as_graph
from passband.graph.relations import Relations
from passband.kernels.sparse import SparseMatrix


def support_matrices(
    graph: Any,
    support: Any,
    seed: int = 0,
    laplacian: LaplacianName = "normalized",
    *,
    directed: bool | DirectionName = False,
    edge_types: bool | Sequence[str] = True,
) -> list[Any]:
    """Each ``C_s``, with ``C[target, source]``: sparse for the spatial designs, else dense.

    A random support gives its first draw. The other arguments are those of ``profile``.
    """
    graph, design = as_graph(graph), resolve(support)
    relations = Relations.choose(graph, directed, edge_types)
    designs = with_relations(design, relations) if design.takes_relations else [design]
    return [matrix for each in designs for matrix in _matrices(graph, each, seed, laplacian)]


def _matrices(graph: Graph, design: Design, seed: int, laplacian: LaplacianName) -> list[Any]:
    nodes = graph.num_nodes

    def identity() -> Any:
        require_memory(8.0 * (3 + 2 * len(design.parts)) * nodes**2, "a dense support")
        return np.eye(nodes)

    if not design.has_curves:
        matrices = [draws.matrix(0) for draws in design.on(graph, np.float64, seed)]
        return [c.scipy if isinstance(c, SparseMatrix) else c @ identity() for c in matrices]
    filtered = filter_signal(graph, identity(), design, "exact", laplacian=laplacian)
    return list(filtered.reshape(-1, nodes, nodes))
