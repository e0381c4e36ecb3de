"""Edges as an undirected graph, for the designs that are defined only on one."""

import numpy as np
from torch import Tensor

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.graph.edges import EdgeList
from passband.graph.graph import Graph
from passband.nn.inputs.edges import Edges
from passband.nn.ops.pattern import Pattern


def undirected_graph(edges: Edges) -> Graph:
    """The ``Graph`` that a profile of these edges would use."""
    pattern = edges.graph.pattern

    def build(weights: Tensor | None) -> Graph:
        sources, targets, values = edge_arrays(pattern, weights)
        return Graph(EdgeList(sources, targets, pattern.shape[0], values))

    return edges.graph.derive("graph", build, constant(edges.weights))


def require_undirected(edges: Edges, label: str) -> None:
    """A series diverges outside its interval, as on a directed graph's complex eigenvalues."""
    pattern = edges.graph.pattern

    def fault(weights: Tensor | None) -> str:
        sources, targets, values = edge_arrays(pattern, weights)
        if values is not None and not (np.isfinite(values) & (values >= 0)).all():
            return "edge weights that are finite and not negative"
        # A and its transpose agree on a random vector only if they are equal.
        probe = np.random.default_rng(0).uniform(1, 2, pattern.shape[0])
        there, back = (
            np.bincount(rows, probe[columns] * (1 if values is None else values), len(probe))
            for rows, columns in ((targets, sources), (sources, targets))
        )
        if np.allclose(there, back, rtol=1e-6, atol=0):
            return ""
        return (
            "an undirected graph, with each edge listed both ways at one weight: see to_undirected"
        )

    if need := edges.graph.derive("undirected", fault, constant(edges.weights)):
        raise PassbandError(f"{label} needs {need}")


def constant(weights: Tensor | None) -> Tensor | None:
    return None if weights is None else weights.detach()


def edge_arrays(pattern: Pattern, weights: Tensor | None) -> tuple[Array, Array, Array | None]:
    values = None if weights is None else weights.cpu().double().numpy()
    return pattern.sources.cpu().numpy(), pattern.targets.cpu().numpy(), values
