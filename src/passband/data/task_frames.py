"""The DataFrames, Series and node attributes that a ``Task`` is given, by node."""

from dataclasses import replace
from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.data.column_choices import ColumnChoices, locate
from passband.data.joined_table import JoinedTable
from passband.data.node_data import NodeData
from passband.data.node_ids import (
    as_arrow,
    count_found,
    describe_missing,
    id_candidates,
    is_named_as_id,
    join,
)
from passband.data.node_sources import NodeSource, from_attributes, has_plain_index
from passband.data.node_tables import join_node_tables, spread
from passband.data.table import Table, plain
from passband.data.table_labels import read_label_column
from passband.graph.attributes import Attributes
from passband.graph.graph import Graph


def node_data_of(
    graph: Graph,
    frame: Any,
    label: str | None,
    labels: Any,
    regression: bool | None,
    has_array: bool,
) -> NodeData | None:
    """From the ``frame``, or else from the graph's attributes.

    Args:
        label: The column of labels.
        labels: Those that the task has from elsewhere, so that a copy of them can be found.
        has_array: Whether the task has its features already, so that only the label is wanted.
    """
    attributes: Any = graph.node_attributes
    codes: list[Any] = []
    if frame is None and isinstance(attributes, NodeData):
        # Tables were read before these labels were known, and one of the features may copy them.
        blocks = attributes.encoding["kinds"] if attributes.encoding else []
        codes = [
            {**code, "name": ".".join(filter(None, [block["kind"], code["name"]]))}
            for block in blocks
            for code in block["columns"]
        ]
        kept = {label, *(code["name"] for code in codes)}
        if label is None and not codes:
            return None
        source = from_attributes({n: attributes[n] for n in attributes if n in kept} or attributes)
    elif frame is None:
        source = from_attributes(attributes)
    else:
        source = _source(graph, frame)
        source = replace(source, is_in_order=source.is_indexed and _goes_by_place(graph, source))
        if source.is_in_order and len(frame) != graph.num_nodes:
            raise PassbandError(
                f"there are {graph.num_nodes} nodes, but the features have shape {frame.shape}"
            )
    # A Task has no options to answer a question with, so only a plain name marks its labels.
    header = source.table.header or []
    guessed = [name for name in header if plain(name) in ("label", "class", "target")]
    is_guessed = label is None and labels is None and bool(guessed)
    choices = ColumnChoices(label=None if is_guessed else label or False, regression=regression)
    are_codes = [c["name"] for c in codes if c["holds"] == "numbers" and "number" not in c]
    choices = replace(choices, categorical=tuple(name for name in are_codes if name != label))
    if has_array:
        wanted = locate(source.table, None, choices.labels)
        others = tuple(name for column, name in enumerate(header) if column not in wanted)
        choices = replace(choices, ignore=others, categorical=())
    is_elsewhere = label is not None and not locate(source.table, None, [label])
    attributes = attributes if is_elsewhere and frame is not None else {}
    if np.shape(labels)[:1] != (graph.num_nodes,):
        labels = None
    edges = replace(
        graph.listed_edge_list(),
        features=None,
        labels=labels,
        node_attributes=Attributes(attributes),
        columns=(),
    )
    joined = join_node_tables(edges, {None: source}, choices)
    if joined.num_nodes > graph.num_nodes:
        assert joined.names is not None
        stray = joined.names[graph.num_nodes :].tolist()[0]
        raise PassbandError(
            f"the features have a row for {stray!r}, which is not in the graph; drop such rows, "
            "or let read_task add their nodes"
        )
    assert isinstance(joined.node_attributes, NodeData)
    return joined.node_attributes


def series_labels(graph: Graph, series: Any, frame: Any, regression: bool | None) -> Array:
    """Floats stay values, as in an array. Anything else is read as a table's column is."""
    if series.dtype.kind == "f":
        values, missing = series.to_numpy(np.float64, na_value=np.nan), np.nan
    else:
        table = Table.from_frame(series.reset_index(drop=True).to_frame("labels"))
        values, missing, _ = read_label_column(table, 0, regression)
    return by_node(graph, series, frame, values, missing, "labels")


def by_node(graph: Graph, series: Any, frame: Any, values: Array, missing: Any, what: str) -> Array:
    """The ``values`` of a Series or a DataFrame, placed by its index.

    Args:
        frame: The features, if they are a DataFrame. A column of it follows its rows.
    """
    if graph.num_graphs > 1 and len(series) == graph.num_graphs != graph.num_nodes:
        return values
    if frame is not None and series.index.isin(frame.index).all() and frame.index.is_unique:
        nodes = _frame_nodes(graph, frame)[frame.index.get_indexer(series.index)]
        if len(series) == len(frame) or not has_plain_index(series):
            return spread(values, nodes, graph.num_nodes, missing)
    if has_plain_index(series) and not _has_names(graph):
        return values
    known = as_arrow(graph.names)
    source = NodeSource(
        Table.from_frame(_flat(series.index).to_frame(False, "id")), f"the {what}' index"
    )
    with source.named_in_errors():
        if not count_found(source.table, 0, known):
            raise PassbandError(
                f"it holds none of the nodes' names, such as {known[0].as_py()!r}; if the rows "
                "are in the order of the nodes, pass to_numpy()"
            )
        position, added = join(source.table, 0, known)
        if len(added):
            raise PassbandError(f"node {added[0].as_py()!r} is not in the graph")
        if has_plain_index(series) and (lack := describe_missing(known, position)):
            raise PassbandError(lack)
    return spread(values, position, graph.num_nodes, missing)


def _frame_nodes(graph: Graph, frame: Any) -> Array:
    source = _source(graph, frame)
    if source.is_indexed and _goes_by_place(graph, source):
        return np.arange(len(frame))
    with source.named_in_errors():
        choices, known = ColumnChoices(label=False, are_lenient=True), as_arrow(graph.names)
        table = JoinedTable.read(source.table, None, choices, known, source.is_indexed)
        if len(table.added):
            raise PassbandError(f"node {table.added[0].as_py()!r} is not in the graph")
    return table.position


def _source(graph: Graph, frame: Any) -> NodeSource:
    if isinstance(graph.names[0], tuple):
        frame = frame.set_axis(_flat(frame.index))
    return NodeSource(Table.from_frame(frame), "the features", has_plain_index(frame))


def _flat(index: Any) -> Any:
    """Tuples, which name the nodes of NetworkX's grids, are compared as text."""
    return index.to_flat_index().map(str) if len(index) and isinstance(index[0], tuple) else index


def _has_names(graph: Graph) -> bool:
    return graph.names.tolist() != list(range(graph.num_nodes))


def _goes_by_place(graph: Graph, source: NodeSource) -> bool:
    """Whether neither the graph nor a column that is called an id names the nodes."""
    if _has_names(graph):
        return False
    table, known = source.table, as_arrow(graph.names)
    named = [column for column in range(len(table.columns)) if is_named_as_id(table, column)]
    return not any(count_found(table, c, known) == len(known) for c in id_candidates(table, named))
