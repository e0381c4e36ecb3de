"""A layer's edges as relations, by the same rules as a profile's."""

import numpy as np
import torch
from torch import Tensor

from passband.base.errors import PassbandError
from passband.graph.categories import Categories
from passband.graph.edges import EdgeList
from passband.graph.graph import Graph
from passband.graph.relations import Relations
from passband.nn.inputs.checks import check_integers, check_range
from passband.nn.inputs.edges import Edges
from passband.nn.inputs.undirected import constant, edge_arrays


def listed_graph(edges: Edges, edge_type: Tensor | None, relations: Relations) -> Graph:
    """``edge_type`` holds positions among the relations' types, or -1 for an edge of none."""
    pattern, names = edges.graph.pattern, relations.types
    if names:
        if edge_type is None:
            raise PassbandError(f"there are {len(names)} types of edge, so edge_type must be given")
        check_integers("edge_type", edge_type, pattern.sources)
        if edge_type.shape != (pattern.size,):
            raise PassbandError(
                f"edge_type must have shape ({pattern.size},), not {tuple(edge_type.shape)}"
            )

    def build(weights: Tensor | None, codes: Tensor | None) -> Graph:
        sources, targets, values = edge_arrays(pattern, weights)
        types = None
        if codes is not None:
            check_range("edge_type", codes[codes != -1], len(names), "types")
            # An edge of no type gets the last, which is no relation.
            types = Categories(codes.cpu().numpy().astype(np.int32) % (len(names) + 1), (*names, ""))
        return Graph(EdgeList(sources, targets, pattern.shape[0], values, types=types))

    key = "listed graph", names
    return edges.graph.derive(key, build, constant(edges.weights), edge_type if names else None)


def relation_edges(
    edges: Edges, edge_type: Tensor | None, relations: Relations
) -> list[tuple[Tensor, Tensor | None]]:
    """Each relation's ``edge_index`` and weights."""
    graph, device = listed_graph(edges, edge_type, relations), edges.graph.pattern.sources.device

    def build() -> list[tuple[Tensor, Tensor | None]]:
        with torch.inference_mode(False):
            return [
                (
                    torch.tensor(np.array([each.indices, each.targets], np.int64), device=device),
                    None if each.weights is None else torch.tensor(each.weights, device=device).to(edges.dtype),
                )
                for each in relations.of(graph)
            ]

    return graph.remember(("tensors", relations, edges.dtype), build)
