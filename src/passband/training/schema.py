"""What a trained model needs of new data. It holds nothing about any one node."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.data.encoding.stored import Encoding, check_encoding
from passband.data.levels import LEVELS, Level
from passband.data.task import Task
from passband.graph.graph import Graph


@dataclass(frozen=True)
class Schema:
    """
    Attributes:
        width: The columns of the model's input, or the number of its embedded nodes.
        is_embedded: Whether the nodes have no features, and each has learned its own.
        is_weighted: Whether the training graph had edge weights.
        encoding: How a table's columns become those inputs, if they came from a table.
        labelled_kind: With several kinds of node, the one that the model predicts for.
    """

    item: str
    has_features: bool
    is_embedded: bool
    width: int
    feature_names: list[str] | None
    is_weighted: bool
    encoding: Encoding | None = None
    labelled_kind: str | None = None

    def __post_init__(self) -> None:
        if self.item not in LEVELS or self.width < 1:
            raise ValueError("its inputs are impossible")
        if self.encoding is not None:
            check_encoding(self.encoding, self.width)

    @classmethod
    def of(cls, task: Task) -> Schema:
        x, is_weighted = task.inputs, task.graph.weights is not None
        has_features = task.features is not None
        return cls(
            task.item,
            has_features,
            x.ndim == 1,
            x.shape[-1],
            task.feature_names,
            is_weighted,
            encoding=task.encoding,
            labelled_kind=task.labelled_kind,
        )

    @property
    def level(self) -> Level:
        return LEVELS[self.item]

    def graph_of(self, new: Task, uses_weights: bool, were_ignored: bool) -> Graph:
        """The new graph, with edge weights only if the training graph had them.

        ``uses_weights`` is about the design. ``were_ignored`` says that the training data was read
        as unweighted on purpose.
        """
        graph = new.graph
        is_on_purpose = new.origin and new.origin.reading["edge_options"].get("weight") is False
        has_none = graph.listed.weights is None and graph.num_edges and not is_on_purpose
        if self.is_weighted and uses_weights and has_none:
            raise PassbandError(
                "the model was trained with edge weights, and this data has none; name their "
                "column with --weight, or say --unweighted to count each edge as 1"
            )
        if self.is_weighted or graph.weights is None:
            return graph
        if uses_weights and not were_ignored:
            warnings.warn(
                "the model was trained without edge weights, and ignores these", stacklevel=4
            )
        edges = graph.listed_edge_list()
        return Graph(replace(edges.select(np.flatnonzero(edges.weights)), weights=None))  # type: ignore[arg-type]

    def inputs_of(self, new: Task, graph: Graph, known_nodes: Callable[[], Array]) -> Any:
        """The new data's features, as the columns that the model was trained on."""
        if self.is_embedded:
            return _embedding_rows(known_nodes(), name_digests(graph.names))
        if not self.has_features:
            return self.level.default_features(graph)
        if self.encoding is not None and new.encoding == self.encoding:
            return new.features
        if self.encoding is not None or new.raw_columns:
            from passband.data.encoding.new_data import reencoded  # Arrays need no table reader.

            x = reencoded(new, self.encoding, self.feature_names, self.width)
            if x is not None:
                return x
        x, names, width = new.features, self.feature_names, self.width
        if x is None:
            raise PassbandError(
                f"the model needs {width} features for each node, and there are none"
            )
        if names and new.feature_names and names != new.feature_names:
            columns = {name: column for column, name in enumerate(new.feature_names)}
            for name in (name for name in names if name not in columns):
                raise PassbandError(f"the model needs the feature {name!r}, which the data lacks")
            if len(set(names)) < width:
                raise PassbandError("features that share a name must come in their original order")
            return x[:, [columns[name] for name in names]]
        if x.shape[1] != width:
            raise PassbandError(f"the model needs {width} features, and the data has {x.shape[1]}")
        return x


def name_digests(names: Array) -> Array:
    """A 64-bit hash of each name, by which an exported model knows a node without naming it."""
    texts = (str(name).encode(errors="backslashreplace") for name in names.tolist())
    return np.frombuffer(b"".join(blake2b(t, digest_size=8).digest() for t in texts), "<u8")


def _embedding_rows(known: Array, wanted: Array) -> Array:
    """An unknown node gets the row after the last."""
    order = np.argsort(known)
    rows = order[known.searchsorted(wanted, sorter=order).clip(max=len(known) - 1)]
    is_known = known[rows] == wanted
    if not is_known.any():
        raise PassbandError("the model knows nodes only by name, and knows none of these")
    return np.where(is_known, rows, len(known))
