"""Edges as an undirected graph, for the designs that are defined only on one."""

import numpy as np
import torch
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


def undirected_pairs(
    sources: Tensor, targets: Tensor, weights: Tensor, nodes: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Each pair of nodes once, lower node first, with a weight that has a gradient.

    As in a ``Graph``, the weights of each direction add up and the larger sum stands.
    """
    sources, targets = sources.long(), targets.long()
    keys = torch.minimum(sources, targets) * nodes + torch.maximum(sources, targets)
    pairs, which = keys.unique(return_inverse=True)
    there, back = (
        weights.new_zeros(len(pairs)).index_add(0, which, weights * is_this_way)
        for is_this_way in (sources < targets, sources > targets)
    )
    return pairs // nodes, pairs % nodes, torch.maximum(there, back)


def as_undirected(edges: Edges) -> tuple[Tensor, Tensor | None] | None:
    """The ``edge_index`` and weights of ``undirected_graph``; None if the edges are those."""
    pattern = edges.graph.pattern

    def build(weights: Tensor | None) -> tuple[Tensor, Tensor | None] | None:
        graph = undirected_graph(edges)
        # As many records as the graph has edges both ways, all mirrored, leave room for no others.
        is_complete = 2 * graph.num_edges == pattern.size and not len(pattern.own_loops)
        if is_complete and not _fault(edges):
            return None
        given = pattern.sources.new_ones(pattern.size) if weights is None else weights
        low, high, sums = undirected_pairs(pattern.sources, pattern.targets, given, graph.num_nodes)
        pairs = torch.stack([low, high])[:, sums > 0]
        both_ways = torch.cat([pairs, pairs.flip(0)], 1)
        return both_ways, None if weights is None else sums[sums > 0].repeat(2)

    return edges.graph.derive("as undirected", build, edges.weights)


def require_undirected(edges: Edges, label: str) -> None:
    """A series diverges outside its interval, as on a directed graph's complex eigenvalues."""
    if need := _fault(edges):
        raise PassbandError(f"{label} needs {need}")


def _fault(edges: Edges) -> str:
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

    return edges.graph.derive("undirected", fault, constant(edges.weights))


def constant(weights: Tensor | None) -> Tensor | None:
    return None if weights is None else weights.detach()


def edge_arrays(pattern: Pattern, weights: Tensor | None) -> tuple[Array, Array, Array | None]:
    values = None if weights is None else weights.cpu().double().numpy()
    return pattern.sources.cpu().numpy(), pattern.targets.cpu().numpy(), values
