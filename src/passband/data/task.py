"""What there is to learn: a graph, its features, and labels for its nodes or its graphs."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from passband.base.arrays import Array, to_array, to_real
from passband.base.errors import PassbandError
from passband.data.encoding.stored import Encoding
from passband.data.encoding.stored import feature_names as encoded_names
from passband.data.features import compact
from passband.data.levels import GRAPHS, NODES, Level
from passband.data.origin import Origin
from passband.graph.columns import Columns
from passband.graph.graph import Graph, as_graph
from passband.graph.hetero import MASKS
from passband.graph.labels import from_objects, read_labels
from passband.graph.times import as_times

PARTS = ("train", "validation", "test")


class Task:
    """Data to train on, or to predict for. Its items are its nodes, or else its graphs.

    Args:
        data: Whatever makes a ``Graph``. PyG's objects bring their ``x``, ``y`` and masks.
        features: One row a node, dense or sparse; or a ``DataFrame`` with columns of any kind,
            which is joined by its index. By default the graph's node attributes, if it has no x.
        labels: One for each node, or for each graph of a collection. Text and integers are classes,
            and floats are values. None, NaN and negative integers mark the unlabelled, unless
            all are -1 or 1. A ``Series`` is joined by its index. A name is that of a column of
            the features, or of a node attribute.
        train, validation, test: Masks or positions. A mask may have a column for each of several
            splits.
        regression: Whether numbers are values and not classes, where their type misleads.
        name: For titles.
        feature_names: With these, new data's columns may come in any order.
        graph_names: For predictions. With these, the items are the graphs even without labels.
        times: A number or a date for each node. The task is then split by time.

    Attributes:
        columns: Each column's role and encoding. It prints as a table.
        encoding: How the features were made from a table's columns, as plain data; or None.
    """

    def __init__(
        self,
        data: Any,
        features: Any = None,
        labels: Any = None,
        *,
        train: Any = None,
        validation: Any = None,
        test: Any = None,
        regression: bool | None = None,
        name: str = "",
        feature_names: Sequence[str] | None = None,
        graph_names: Any = None,
        times: Any = None,
    ) -> None:
        if hasattr(data, "batch_sampler"):
            data = data.dataset  # A loader. Training makes its own batches.
        self.graph = graph = as_graph(data)
        self.name, self.regression = name, regression
        self.origin: Origin | None = None
        frame = features if hasattr(features, "iloc") else None
        if frame is not None and frame.ndim == 1:
            frame = frame.to_frame()
        # A graph that was read with tables has their features, and says how they were made.
        read: Any = graph.node_attributes if hasattr(graph.node_attributes, "encoding") else None
        if features is None and graph.features is not getattr(read, "features", None):
            features = graph.features
        has_array = features is not None and frame is None
        table, labels = _table_and_labels(data, graph, frame, has_array, labels, regression)
        table = read if table is None else table
        self.columns: Columns = graph.columns
        if table is not read:
            kept = [c for c in graph.columns if c not in getattr(read, "columns", ())]
            self.columns = Columns([*kept, *table.columns])

        self.feature_names = list(feature_names) if feature_names else None
        self.encoding: Encoding | None = None
        self.raw_columns: list[Any] = []
        """The tables that the features came from, to which a run applies its own encoding."""
        if table is None or has_array:
            self.features = self._checked(features)
        else:
            self.features, self.encoding = table.features, table.encoding
            self.feature_names = encoded_names(table.encoding) if table.encoding else None
            self.raw_columns = table.tables

        times = getattr(read, "times", None) if times is None else _by_node(graph, times, frame)
        self.times = None if times is None else as_times(times, graph.num_nodes, "node")
        self.is_timed = times is not None
        """Whether the user has named a time, by which the task is then split."""
        labels = None if labels is None else from_objects(labels, bool(regression))
        self.labels = labels[:, 0] if np.shape(labels)[1:] == (1,) else labels
        count = graph.num_nodes if labels is None else np.shape(labels)[:1] and len(labels)
        self.level: Level = NODES if graph_names is None and count == graph.num_nodes else GRAPHS
        self.names = self.level.names(graph) if graph_names is None else to_array(graph_names)
        if labels is not None and (count != len(self.names) or labels.ndim > 2):
            raise PassbandError(
                f"the labels have shape {labels.shape}, but the data has {graph.describe()}"
            )
        given = [train, validation, test]
        if self.level is NODES:
            given = [_by_node(graph, mask, frame) if _is_flags(mask) else mask for mask in given]
        if all(mask is None for mask in given):
            stored = getattr(table, "masks", None) or getattr(read, "masks", None) or graph.masks
            if stored and self.level is NODES:
                given = [stored.get(part) for part in PARTS]
            elif hasattr(data, "to_dict"):
                given = [getattr(data, key, None) for key in MASKS.values()]
        self.masks = self._masks(given)
        """None, or ``(splits, 3, items)``: who is in training, validation and test."""

    @property
    def item(self) -> str:
        return self.level.item

    @cached_property
    def labelled_kind(self) -> str | None:
        """With several kinds of node, the one whose nodes alone have labels."""
        kinds = self.graph.kinds
        if kinds is None or self.labels is None or self.level is not NODES:
            return None
        codes = np.unique(kinds.codes[read_labels(self.labels, self.regression).known])
        return kinds.names[codes[0]] if len(codes) == 1 else None

    @property
    def inputs(self) -> Any:
        """The features, or else what a model is given in their place."""
        return self.level.default_features(self.graph) if self.features is None else self.features

    def name_of(self, position: Any) -> str:
        return f"{self.item} {self.names[[position]].tolist()[0]!r}"

    def _checked(self, given: Any) -> Any:
        if given is None:
            return None
        x = to_real(given, "the features")
        x = x[:, None] if x.ndim == 1 else x
        if x.ndim != 2 or x.shape[0] != self.graph.num_nodes:
            raise PassbandError(
                f"there are {self.graph.num_nodes} nodes, but the features have shape {x.shape}"
            )
        if self.feature_names and len(self.feature_names) != x.shape[1]:
            raise PassbandError(f"there are {x.shape[1]} features, but not as many names for them")
        with np.errstate(over="ignore"):
            x = compact(x)
        if not np.isfinite(x.data if sp.issparse(x) else x).all():
            entries = sp.coo_array(x)
            bad = np.argmin(np.isfinite(entries.data))
            row, column = entries.row[bad], int(entries.col[bad])
            feature = self.feature_names[column] if self.feature_names else column
            what = "NaN" if np.isnan(entries.data[bad]) else "infinite, or too large for float32"
            node = self.graph.names[[row]].tolist()[0]
            raise PassbandError(f"feature {feature!r} of node {node!r} is {what}")
        return x if x.shape[1] else None

    def _masks(self, given: list[Any]) -> Array | None:
        if all(mask is None for mask in given):
            return None
        pairs = zip(PARTS, given, strict=True)
        each = [read_mask(mask, part, len(self.names), self.item) for part, mask in pairs]
        if len({len(mask) for mask in each} - {1}) > 1:
            raise PassbandError("the masks hold different numbers of splits")
        masks = np.stack(np.broadcast_arrays(*each), 1)
        if given[0] is None and given[2] is not None:
            masks[:, 0] = ~masks.any(axis=1)
        for split, item in np.argwhere(masks.sum(1) > 1)[:1]:
            both = " and ".join(np.array(PARTS)[masks[split, :, item]])
            where = f" of split {split}" if len(masks) > 1 else ""
            raise PassbandError(f"the splits overlap: {self.name_of(item)} is in {both}{where}")
        return masks

    def __repr__(self) -> str:
        return f"<Task: {': '.join(filter(None, [self.name, self.graph.describe()]))}>"


def read_mask(given: Any, part: str, count: int, item: str) -> Array:
    """Flags or positions as a mask with a row for each split."""
    mask = np.zeros(count, bool) if given is None else to_real(given, f"the {part} mask")
    if count in mask.shape and mask.ndim <= 2 and np.isin(mask, (0, 1)).all():
        return np.atleast_2d(mask.T if len(mask) == count else mask).astype(bool)
    is_index = mask.ndim == 1 and (mask.dtype.kind in "iu" or not len(mask))
    if not (is_index and ((mask >= 0) & (mask < count)).all()):
        raise PassbandError(
            f"the {part} split must be a mask of the {count} {item}s, or their positions"
        )
    return np.isin(np.arange(count), mask)[None]


def _table_and_labels(
    data: Any, graph: Graph, frame: Any, has_array: bool, given: Any, regression: bool | None
) -> tuple[Any, Any]:
    """The ``NodeData`` of the frame or of the nodes' attributes, if those need reading; and labels.

    Args:
        has_array: Whether the features are an array, so that attributes can only give labels.
        given: The labels, or the name of their column.
    """
    label, attributes = given if isinstance(given, str) else None, graph.node_attributes
    is_own = given is None or label is not None
    labels = (
        _own_labels(data, graph.labels)
        if is_own
        else _given_labels(graph, given, frame, regression)
    )
    if frame is None and label is None:
        # Tables that were read before are read again only to look for a copy of new labels.
        is_settled = hasattr(attributes, "encoding") and (
            is_own or graph.kinds is not None or len(np.atleast_1d(labels)) != graph.num_nodes
        )
        if is_settled or has_array or not attributes:
            return None, labels
    if frame is None and not attributes:
        raise PassbandError(
            f"the labels {label!r} would be a column, but the features are no DataFrame and the "
            "nodes have no attributes"
        )
    from passband.data.task_frames import node_data_of  # Arrays need no table reader.

    table = node_data_of(graph, frame, label, labels, regression, has_array)
    return table, labels if table is None or table.labels is None else table.labels


def _given_labels(graph: Graph, labels: Any, frame: Any, regression: bool | None) -> Array:
    if not hasattr(labels, "iloc"):
        return to_array(labels)
    from passband.data.task_frames import by_node, series_labels

    if labels.ndim == 1 or labels.shape[1] == 1:
        series = labels if labels.ndim == 1 else labels.iloc[:, 0]
        return series_labels(graph, series, frame, regression)
    values = to_real(labels, "labels in several columns").astype(np.float64)
    return by_node(graph, labels, frame, values, np.nan, "labels")


def _is_flags(mask: Any) -> bool:
    if not hasattr(mask, "iloc") or mask.ndim != 1:
        return False
    # Two integers that are 0 and 1 are positions.
    return bool(mask.isin([0, 1]).all()) and (len(mask) > 2 or mask.dtype.kind == "b")


def _by_node(graph: Graph, given: Any, frame: Any) -> Any:
    """A ``Series`` of flags or times in the order of the nodes. Anything else is so already."""
    if not hasattr(given, "iloc"):
        return given
    from passband.data.task_frames import by_node

    if _is_flags(given):
        return by_node(graph, given, frame, given.to_numpy(bool), False, "masks")
    return by_node(graph, given, frame, as_times(given, len(given), "node"), np.nan, "times")


def _own_labels(data: Any, of_nodes: Any) -> Any:
    """The nodes' labels, or else the ``y`` that PyG's graphs each have."""
    if of_nodes is not None:
        return of_nodes
    if hasattr(data, "to_dict"):
        return None if getattr(data, "y", None) is None else np.atleast_1d(to_array(data.y))
    if not (isinstance(data, Sequence) or hasattr(data, "num_classes")):
        return None
    each = [getattr(member, "y", None) for member in data]
    if any(y is None for y in each):
        return None
    return to_array([to_array(y).ravel() for y in each])
