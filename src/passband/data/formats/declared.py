"""What GraphML, GML, GEXF, Pajek and JSON share: declared nodes, and edges that refer to them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from passband.base.errors import PassbandError
from passband.data.directions import with_directions
from passband.data.table import normal_name
from passband.graph.attributes import Attributes, from_values
from passband.graph.edges import EdgeList


@dataclass
class Declared:
    """A graph as its file spells it, collected node by node and edge by edge."""

    ids: list[Hashable] = field(default_factory=list)
    ends: list[Hashable] = field(default_factory=list)
    """Each edge's source and then its target."""
    weights: list[Any] = field(default_factory=list)
    arcs: list[bool | None] = field(default_factory=list)
    node_values: dict[str, dict[int, Any]] = field(default_factory=dict)
    """For each attribute, its value by the node's number."""
    edge_values: dict[str, dict[int, Any]] = field(default_factory=dict)

    def add_node(self, node: Hashable, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            self.node_values.setdefault(name, {})[len(self.ids)] = value
        self.ids.append(node)

    def add_edge(
        self,
        ends: tuple[Hashable, Hashable],
        weight: Any,
        is_arc: bool | None,
        values: Mapping[str, Any],
    ) -> None:
        """``weight`` and ``is_arc`` are None where the file does not say."""
        for name, value in values.items():
            self.edge_values.setdefault(name, {})[len(self.weights)] = value
        self.ends += ends
        self.weights.append(weight)
        self.arcs.append(is_arc)

    def edge_list(
        self, labels: Sequence[Hashable] | None = None, are_arcs: bool | None = None
    ) -> EdgeList:
        """The nodes are named by their ``labels``, or else by their ids.

        ``are_arcs`` says whether those edges are directed that do not say so themselves.
        """
        places: dict[Hashable, int] = {}
        position: dict[Hashable, int] = {}
        for node, label in zip(self.ids, self.ids if labels is None else labels, strict=True):
            if node in position:
                raise PassbandError(f"node {node!r} is declared twice")
            position[node] = places.setdefault(_normal(label), len(places))
        of_node = list(position.values())
        if not all(node.isascii() for node in position if isinstance(node, str)):
            position = {_normal(node): place for node, place in position.items()} | position

        for end in (end for end in dict.fromkeys(self.ends) if end not in position):
            if _normal(end) not in position:
                number = self.ends.index(end) // 2 + 1
                raise PassbandError(f"edge {number} names the undeclared node {end!r}")
            position[end] = position[_normal(end)]
        ends, weights = list(map(position.get, self.ends)), []
        for number, weight in enumerate(self.weights, 1):
            try:
                weights.append(1.0 if weight is None else float(weight))
            except TypeError, ValueError:
                problem = f"the weight {weight!r} is not a number"
                raise PassbandError(f"edge {number}: {problem}") from None
        sources, targets = np.array(ends, np.int64).reshape(-1, 2).T
        are_numbers = all(type(name) is int and abs(name) < 2**63 for name in places)
        edges = EdgeList(
            sources,
            targets,
            len(places),
            np.array(weights) if any(weight is not None for weight in self.weights) else None,
            np.array(list(places)) if are_numbers else np.array(list(map(str, places)), object),
            attributes=_attributes(self.edge_values, range(len(sources)), len(sources)),
            node_attributes=_attributes(self.node_values, of_node, len(places)),
            owns_arrays=True,
        )
        arcs = [are_arcs if is_arc is None else is_arc for is_arc in self.arcs]
        return edges if None in arcs else with_directions(edges, np.array(arcs, bool))


def _normal(name: Hashable) -> Hashable:
    return normal_name(name) if isinstance(name, str) else name


def _attributes(found: dict[str, dict[int, Any]], rows: Sequence[int], count: int) -> Attributes:
    columns = {}
    for name, cells in found.items():
        values = [None] * count
        for number, value in cells.items():
            values[rows[number]] = value
        columns[name] = from_values(values)
    return Attributes(columns)
