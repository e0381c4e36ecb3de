"""What a model takes from a graph's edges, beyond its undirected form."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp

from passband.base.arrays import Array
from passband.base.words import listed, plural
from passband.designs.base.design import Design
from passband.graph.edge_features import chosen_features, edge_features, feature_count
from passband.graph.graph import Graph
from passband.graph.relations import Relations, chosen_types

EDGE_SETTINGS = ("directed", "edge_types", "edge_features")


@dataclass(frozen=True)
class EdgeUse:
    """
    Attributes:
        relations: Each is a further support, and has its own summaries.
        features: The columns of the edges that are summarized for each node, the count first.
    """

    relations: Relations = field(default_factory=Relations)
    features: tuple[str, ...] = ()

    @classmethod
    def choose(cls, graph: Graph, design: Design, given: Mapping[str, Any]) -> EdgeUse:
        """What the given settings come to. Only direction must be asked for."""
        has_columns = design.uses_graph and bool(graph.listed.features)
        features = chosen_features(graph, given.get("edge_features", has_columns))
        if not (design.uses_graph or features):
            return cls()
        types = given.get("edge_types", design.takes_relations)
        return cls(Relations.choose(graph, given.get("directed", False), types), features)

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> EdgeUse:
        """The reverse of ``settings``."""
        return cls(Relations.from_settings(settings), tuple(settings["edge_features"] or ()))

    def __bool__(self) -> bool:
        return bool(self.relations or self.features)

    @property
    def settings(self) -> dict[str, Any]:
        values = self.relations.directed, self.relations.types, self.features
        return dict(zip(EDGE_SETTINGS, values, strict=True))

    def options(self, graph: Graph) -> dict[str, Any]:
        """``settings`` as a user would give them, with True for all of a kind."""
        types, features = self.relations.types, self.features
        return {
            "directed": self.relations.directed,
            "edge_types": bool(types) and (types == chosen_types(graph, True) or list(types)),
            "edge_features": bool(features)
            and (features == chosen_features(graph, True) or list(features)),
        }

    @property
    def width(self) -> int:
        """The number of columns in ``summaries``."""
        return feature_count(self.relations, self.features)

    def notes(self) -> list[str]:
        """What the model takes from the edges, as lines for a run's table."""
        relations = self.relations
        ways = {True: "both directions", "in": "only incoming edges", "out": "only outgoing edges"}
        found = [f"supports for {ways[relations.directed]}"] if relations.directed else []
        if relations.types:
            noun = plural("type", len(relations.types))
            found.append(f"supports for the {noun} {listed(relations.types)}")
        if self.features:
            columns = ["number", *self.features[1:7], *(["more"] if self.features[7:] else [])]
            found.append(f"each node is also given its edges' {listed(columns)}")
        return found

    def summaries(self, graph: Graph) -> Array:
        return edge_features(graph, self.relations, self.features)


def side_by_side(x: Any, summaries: Array) -> Any:
    """Sparse features stay sparse."""
    if sp.issparse(x):
        return sp.hstack([x, sp.csr_array(summaries)], "csr", np.float32)
    return np.hstack([x, summaries], dtype=np.float32)
