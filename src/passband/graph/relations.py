"""Direction and edge types as relations: sets of edges that each become a further support."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import PassbandError, unknown_name
from passband.base.names import DirectionName
from passband.base.settings import as_direction, as_names
from passband.graph.edges import directed_adjacency
from passband.graph.graph import Graph

WAYS: tuple[bool | DirectionName, ...] = True, "in", "out"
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

    def remember[Value](self, key: Hashable, compute: Callable[[], Value]) -> Value:
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]


@dataclass(frozen=True)
class Relations:
    """Which relations a model tells apart. With neither direction nor types there are none.

    Attributes:
        directed: Each type, or else the whole graph, has one relation for a node's incoming edges
            and one for its outgoing edges; or with "in" or "out", only that one.
        types: The names of the types of edge that have their own.
    """

    directed: bool | DirectionName = False
    types: tuple[str, ...] = ()

    @classmethod
    def choose(cls, graph: Graph, directed: Any, types: Any) -> Relations:
        """Those that a user's options come to on this graph."""
        directed, types = as_direction("directed", directed), as_names("edge_types", types)
        return cls(
            directed if directed and graph.is_directed else False, chosen_types(graph, types)
        )

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Relations:
        """From a network's complete settings, in which the types are named."""
        if (types := settings["edge_types"]) is True:
            raise PassbandError("a network needs the names of its edge_types")
        return cls(settings["directed"], tuple(types or ()))

    def __bool__(self) -> bool:
        return bool(self.directed or self.types)

    @property
    def ways(self) -> tuple[str, ...]:
        return ("in", "out") if self.directed is True else (self.directed or "",)

    @property
    def names(self) -> list[str]:
        return [f"{name} {way}".strip() for name in self.types or [""] for way in self.ways]

    def type_codes(self, graph: Graph) -> Array:
        """For each listed edge, the position of its type among ``types``, or -1."""
        if (own := graph.listed.types) is None:
            raise PassbandError(
                f"the model needs a type for each edge ({', '.join(self.types)}), and the data has "
                "none; name their column with --type"
            )
        return self.positions(own.names)[own.codes]

    def positions(self, names: Iterable[str]) -> Array:
        """Of these types among ``types``; -1 for one that is not there."""
        known = {name: place for place, name in enumerate(self.types)}
        return np.array([known.get(name, known.get(OTHER_TYPES, -1)) for name in names], np.int32)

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
                each = {"in": reverse, "out": forward}
                found += [Relation(each[way], is_weighted, False) for way in self.ways]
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


def direction_remark(is_directed: bool, is_wanted: bool) -> str:
    """What the user should hear if the graph's direction and their wish for it differ."""
    if is_directed and not is_wanted:
        return "direction is dropped; --directed (directed=True) keeps it"
    if is_wanted and not is_directed:
        return "the edges have no direction: they go both ways, or always from the lower id"
    return ""
