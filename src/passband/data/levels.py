"""The kinds of task: whether the items that have labels are nodes or whole graphs."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp

from passband.base.arrays import Array, spans
from passband.graph.graph import Graph


class Level(ABC):
    """
    Attributes:
        item: What carries a label. Other packages key their own tables by this word.
    """

    item: ClassVar[str]

    @abstractmethod
    def names(self, graph: Graph) -> Array:
        """The names that the graph alone gives to its items."""

    @abstractmethod
    def nodes_of(self, graph: Graph, items: Array) -> Array:
        """The nodes of these items, one item after the other."""

    @abstractmethod
    def visible_nodes(self, graph: Graph, train: Array) -> Array | None:
        """The nodes whose features training may look at, or None for all."""

    @abstractmethod
    def pooling(self, graph: Graph, items: Array) -> Callable[[Array, int], Array] | None:
        """None if each item is one node. Otherwise ``pool(rows, first)``, which gives each item's
        mean over ``nodes_of``, or the share of it that comes from some rows from ``first`` on.
        """

    @abstractmethod
    def default_features(self, graph: Graph) -> Any:
        """What a model is given in place of features. A vector holds the numbers of embeddings."""


class NodeLevel(Level):
    item = "node"

    def names(self, graph: Graph) -> Array:
        return graph.names

    def nodes_of(self, graph: Graph, items: Array) -> Array:
        return items

    def visible_nodes(self, graph: Graph, train: Array) -> None:
        # Every node passes messages, whichever part of the split it is in.
        return None

    def pooling(self, graph: Graph, items: Array) -> None:
        return None

    def default_features(self, graph: Graph) -> Array:
        return np.arange(graph.num_nodes)


class GraphLevel(Level):
    item = "graph"

    def names(self, graph: Graph) -> Array:
        return np.arange(graph.num_graphs)

    def nodes_of(self, graph: Graph, items: Array) -> Array:
        return spans(graph.offsets[items], graph.offsets[items + 1])

    def visible_nodes(self, graph: Graph, train: Array) -> Array:
        return self.nodes_of(graph, train)

    def pooling(self, graph: Graph, items: Array) -> Callable[[Array, int], Array]:
        sizes = np.diff(graph.offsets)[items]
        shares = np.repeat(1 / np.maximum(sizes, 1), sizes).astype(np.float32)
        means = sp.csr_array((shares, np.arange(len(shares)), np.r_[0, np.cumsum(sizes)])).tocsc()
        return lambda rows, first: means[:, first : first + len(rows)] @ rows

    def default_features(self, graph: Graph) -> Array:
        return np.log1p(graph.degrees, dtype=np.float32)[:, None]


NODES, GRAPHS = NodeLevel(), GraphLevel()
LEVELS = {level.item: level for level in (NODES, GRAPHS)}
