"""Direction and edge types as relations: sets of edges that each become a further support."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import PassbandError, unknown_name
from passband.graph.edges import directed_adjacency
from passband.graph.graph import Graph, Value

MOST_TYPES = 16
OTHER_TYPES = "other types"
"""The name of one relation for all the types that have none of their own."""


class Relation:
    """Some edges in CSR form, with a row for each target. It has no loops and no repeats."""

    def __init__(self, matrix: Any, is_weighted: bool, is_symmetric: bool) -> None:
        self.indptr, self.indices = (a.astype(np.int32) for a in (matrix.indptr, matrix.indices))
        self.weights: Array | None = matrix.data if is_weighted else None
        self.num_nodes, self.is_symmetric = matrix.shape[0], is_symmetric
        self._memo: dict[Hashable, Any] = {}

    @cached_property
    def targets(self) -> Array:
        return np.repeat(np.arange(self.num_nodes, dtype=np.int32), np.diff(self.indptr))

    def end_degrees(self, weighted: bool) -> tuple[Array, Array]:
        """Each node's degree as a target, and as a source."""
        weights = self.weights if weighted else None
        as_target, as_source = (
            np.bincount(ends, weights, self.num_nodes).astype(np.float64)
            for ends in (self.targets, self.indices)
        )
        return as_target, as_source

    def remember(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]


@dataclass(frozen=True)
class Relations:
    """Which relations a model tells apart. With neither direction nor types there are none.

    Attributes:
        directed: Each type, or else the whole graph, has one relation for a node's incoming edges
            and one for its outgoing edges.
        types: The names of the types of edge that have their own.
    """

    directed: bool = False
    types: tuple[str, ...] = ()

    @classmethod
    def choose(cls, graph: Graph, directed: bool, types: bool | Sequence[str]) -> "Relations":
        """Those that a user's options come to on this graph."""
        return cls(directed and graph.is_directed, chosen_types(graph, types))

    def __bool__(self) -> bool:
        return self.directed or bool(self.types)

    @property
    def names(self) -> list[str]:
        ways = ("in", "out") if self.directed else ("",)
        return [f"{name} {way}".strip() for name in self.types or [""] for way in ways]

    def type_codes(self, graph: Graph) -> Array:
        """For each listed edge, the position of its type among ``types``, or -1."""
        if (own := graph.listed.types) is None:
            raise PassbandError(
                f"the model needs a type for each edge ({', '.join(self.types)}), and the data has "
                "none; name their column with --type"
            )
        rest = self.types.index(OTHER_TYPES) if OTHER_TYPES in self.types else -1
        places = [self.types.index(name) if name in self.types else rest for name in own.names]
        return np.array(places, np.int32)[own.codes]

    def records(self, graph: Graph) -> list[Array | slice]:
        """For each type, which of the listed edges are of it."""
        if not self.types:
            return [slice(None)]
        codes = self.type_codes(graph)
        return [codes == code for code in range(len(self.types))]

    def of(self, graph: Graph) -> list[Relation]:
        """In the order of ``names``."""
        return graph.remember(self, lambda: self._build(graph))

    def _build(self, graph: Graph) -> list[Relation]:
        found, is_weighted = [], graph.listed.weights is not None
        for records in self.records(graph):
            forward = directed_adjacency(graph.listed, graph.num_nodes, records)
            reverse = forward.T.tocsr()
            if self.directed:
                # A row of the adjacency matrix lists a node's outgoing edges.
                found += [Relation(matrix, is_weighted, False) for matrix in (reverse, forward)]
            else:
                found.append(Relation(forward.maximum(reverse), is_weighted, True))
        return found


def chosen_types(graph: Graph, wanted: bool | Sequence[str]) -> tuple[str, ...]:
    """With True, all of them if there are several; beyond the commonest few, the rest as one."""
    own = graph.listed.types
    if wanted is True:
        if own is None or len(own.names) < 2:
            return ()
        if len(own.names) <= MOST_TYPES:
            return own.names
        commonest = np.argsort(-np.bincount(own.codes), kind="stable")[: MOST_TYPES - 1]
        return (*(own.names[code] for code in np.sort(commonest)), OTHER_TYPES)
    if wanted and own is None:
        raise PassbandError("the edges have no types; name their column with --type")
    for name in wanted or ():
        if own is not None and name not in (*own.names, OTHER_TYPES):
            raise unknown_name("type of edge", name, own.names)
    return tuple(dict.fromkeys(wanted or ()))


def direction_remark(graph: Graph, directed: bool) -> str:
    """What the user should hear if the graph's direction and their wish for it differ."""
    if graph.is_directed and not directed:
        return "direction is dropped; --directed (directed=True) keeps it"
    if directed and not graph.is_directed:
        return "the edges have no direction: they go both ways, or always from the lower id"
    return ""
