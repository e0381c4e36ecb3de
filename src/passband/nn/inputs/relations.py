"""A layer's edges as relations, by the same rules as a profile's."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from passband.base.errors import PassbandError
from passband.graph.attributes import Attributes
from passband.graph.categories import Categories
from passband.graph.edges import EdgeList
from passband.graph.graph import Graph
from passband.graph.relations import OTHER_TYPES, Relations
from passband.nn.inputs.checks import check_integers, check_range
from passband.nn.inputs.edges import Edges
from passband.nn.inputs.undirected import constant, edge_arrays

_NO_TYPE = "\0"


def listed_graph(
    edges: Edges,
    edge_type: Tensor | None,
    relations: Relations,
    edge_attr: Tensor | None = None,
    columns: tuple[str, ...] = (),
) -> Graph:
    """``edge_type`` holds positions among the relations' types, or -1 for an edge of none.

    ``columns`` are the names of ``edge_attr``'s columns, which become the graph's attributes.
    """
    pattern, names = edges.graph.pattern, relations.types
    if names:
        edge_type = _required_types(edge_type, relations)
        check_integers("edge_type", edge_type, pattern.sources)
        if edge_type.shape != (pattern.size,):
            raise PassbandError(
                f"edge_type must have shape ({pattern.size},), not {tuple(edge_type.shape)}"
            )
    shapes = [(pattern.size, len(columns)), *([(pattern.size,)] if len(columns) == 1 else [])]
    if columns and getattr(edge_attr, "shape", None) not in shapes:
        raise PassbandError(
            f"this model needs an edge_attr of shape {shapes[0]}, with {', '.join(columns)}"
        )

    def build(weights: Tensor | None, codes: Tensor | None, table: Tensor | None) -> Graph:
        sources, targets, values = edge_arrays(pattern, weights)
        found: dict[str, Any] = {}
        if codes is not None:
            check_range("edge_type", codes[codes != -1], len(names), "types")
            # An edge of no type gets the last, which is no relation.
            places = codes.cpu().numpy().astype(np.int32) % (len(names) + 1)
            found["types"] = Categories(places, (*names, _NO_TYPE))
        if table is not None:
            each = table.cpu().double().numpy().reshape(shapes[0]).T
            found["attributes"] = Attributes(dict(zip(columns, each, strict=True)))
        return Graph(EdgeList(sources, targets, pattern.shape[0], values, **found))

    given = edge_type if names else None, constant(edge_attr) if columns else None
    key = "listed graph", names, columns
    return edges.graph.derive(key, build, constant(edges.weights), *given)


def type_positions(edge_type: Tensor | None, relations: Relations) -> Tensor:
    """Types whose names are numbers came from an ``edge_type``, and are given by those numbers."""
    edge_type, names = _required_types(edge_type, relations), relations.types
    if not all(name.isdecimal() or name == OTHER_TYPES for name in names):
        return edge_type
    numbers, codes = edge_type.unique(return_inverse=True)
    return edge_type.new_tensor(relations.positions(map(str, numbers.tolist())))[codes]


def _required_types(edge_type: Tensor | None, relations: Relations) -> Tensor:
    if not isinstance(edge_type, Tensor):
        raise PassbandError(
            f"the edges are told apart by type ({', '.join(relations.types)}), so edge_type must "
            "be given, as a tensor"
        )
    return edge_type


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
                    None
                    if each.weights is None
                    else torch.tensor(each.weights, device=device).to(edges.dtype),
                )
                for each in relations.of(graph)
            ]

    return graph.remember(("tensors", relations, edges.dtype), build)
