"""Features and labels from node tables, joined to a graph by node name."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.base.words import counted
from passband.data.column_choices import ColumnChoices, locate, require_columns
from passband.data.encoding.stored import Encoding
from passband.data.encoding.tables import encode, settle_encoding
from passband.data.joined_table import JoinedTable
from passband.data.node_data import NodeData
from passband.data.node_ids import as_arrow
from passband.data.node_kinds import Sources, by_kind, check_one_label, members, names_of
from passband.data.node_sources import NodeSource, as_cells, from_attributes
from passband.data.table import plain
from passband.data.totals import TOTAL_WORDS
from passband.graph.categories import NodeKinds
from passband.graph.edges import EdgeList
from passband.graph.labels import read_labels


def join_node_tables(
    edges: EdgeList,
    sources: Sources,
    choices: ColumnChoices,
    *,
    encoding: Encoding | None = None,
    allows_strays: bool = True,
) -> EdgeList:
    """With features, labels, and a ``NodeData`` as its ``node_attributes``.

    A node that only a table lists is isolated, and last. Without a table, the graph's own
    attributes serve as one.

    Args:
        encoding: That of earlier data. By default one is chosen.
        allows_strays: Whether a node that only a table lists may have a label.
    """
    has_attributes = bool(edges.node_attributes) and not isinstance(edges.node_attributes, NodeData)
    if not sources and has_attributes:
        sources = {None: from_attributes(edges.node_attributes)}
    elif None in sources and has_attributes:
        sources = {None: _beside_attributes(edges, sources[None], choices)}
    if not sources:
        require_columns({}, choices.needed)
        return edges
    sources = by_kind(edges, sources, choices)
    known = {kind: as_arrow(names_of(edges, kind)) for kind in sources}
    sources = {kind: source.with_header(known[kind]) for kind, source in sources.items()}
    with next(iter(sources.values())).named_in_errors():
        require_columns({kind: source.table for kind, source in sources.items()}, choices.needed)
    check_one_label(sources, choices)

    tables: dict[str | None, JoinedTable] = {}
    for kind, source in sources.items():
        with source.named_in_errors():
            names = None if source.is_in_order else known[kind]
            table = JoinedTable.read(source.table, kind, choices, names, source.is_indexed)
            if not allows_strays:
                _refuse_strays(table, len(known[kind]))
            tables[kind], edges = table, _with_added(edges, table)
    data = _node_data(edges, sources, tables, choices, encoding)
    roles = {column.role for column in data.columns}
    if roles == {"id", "ignored"} and choices == ColumnChoices() and None in sources:
        left_out = next(column for column in data.columns if column.role == "ignored")
        raise PassbandError(
            f"{sources[None].title}: there is no column of numbers, categories or labels "
            f"({left_out.name!r} is left out: {left_out.encoding})"
        )
    return replace(
        edges,
        features=edges.features if data.features is None else data.features,
        labels=edges.labels if data.labels is None else data.labels,
        node_attributes=data,
        columns=(*edges.columns, *data.columns),
    )


def _beside_attributes(edges: EdgeList, source: NodeSource, choices: ColumnChoices) -> NodeSource:
    """The table, with those of the graph's attributes that the user named and that it lacks."""
    own = from_attributes(edges.node_attributes).table
    absent = [name for name in choices.of_nodes if not locate(source.table, None, [name])]
    if not (wanted := locate(own, None, absent)) or source.table.header is None:
        return source
    with source.named_in_errors():
        known, only_ids = as_arrow(names_of(edges, None)), ColumnChoices(choices.id, label=False)
        position = JoinedTable.read(source.table, None, only_ids, known, source.is_indexed).position
    rows, names = pa.array(position, mask=position >= len(known)), list(edges.node_attributes)
    columns = [as_cells(edges.node_attributes[names[column]]).take(rows) for column in wanted]
    header = [*source.table.header, *(names[column] for column in wanted)]
    table = replace(source.table, columns=[*source.table.columns, *columns], header=header)
    return replace(source, table=table)


def _refuse_strays(table: JoinedTable, known: int) -> None:
    """A label that no edge mentions is more often a mistyped id than an isolated node."""
    if not len(table.added) or table.labels is None:
        return
    for row in np.flatnonzero((table.position >= known) & read_labels(table.labels.values).known):
        name = table.added[int(table.position[row]) - known].as_py()
        raise table.table.error(
            int(row),
            f"node {name!r} has a label, but is not in the graph; if such nodes simply have no "
            "edges, say so with --isolated (isolated=True)",
        )


def _with_added(edges: EdgeList, table: JoinedTable) -> EdgeList:
    edges = replace(edges, notes=(*edges.notes, *table.table.notes))
    if not (count := len(table.added)):
        return edges
    added, kinds = table.added.to_numpy(), edges.kinds
    last = added[-1:].tolist()[0]
    if plain(str(last)) in TOTAL_WORDS or str(last) == "```":
        raise PassbandError(f"the node table ends with a row {last!r}, which is no node; drop it")
    if kinds is not None and table.kind is None:
        raise PassbandError(f"node {last!r} is not in the graph")
    if any(own is not None for own in (edges.features, edges.labels, edges.offsets)):
        edges = _without_node_data(edges, table)
    note = f"added {counted(count, 'node')} that only the node table lists (the last is {last!r})"
    grown = replace(edges, num_nodes=edges.num_nodes + count, notes=(*edges.notes, note))
    if kinds is None:
        names = names_of(edges, None)
        is_text = added.dtype == object
        names = as_arrow(names).cast("string").to_numpy(False) if is_text else names
        return replace(grown, names=np.concatenate([names, added]))
    codes = np.full(count, kinds.names.index(str(table.kind)), np.int32)
    ids = np.concatenate(
        [kinds.ids, added], dtype=None if added.dtype == kinds.ids.dtype else object
    )
    return replace(grown, names=None, kinds=NodeKinds(np.r_[kinds.codes, codes], kinds.names, ids))


def _without_node_data(edges: EdgeList, table: JoinedTable) -> EdgeList:
    """What a graph file says of its own nodes cannot be extended to further ones."""
    keeps_features = edges.features is not None and not table.roles.features
    keeps_labels = edges.labels is not None and table.labels is None
    if keeps_features or keeps_labels or edges.offsets is not None:
        raise PassbandError(
            f"there is a row for {table.added[0].as_py()!r}, which is not in the graph; drop it"
        )
    return replace(edges, features=None, labels=None)


def _node_data(
    edges: EdgeList,
    sources: Sources,
    tables: dict[str | None, JoinedTable],
    choices: ColumnChoices,
    encoding: Encoding | None,
) -> NodeData:
    count, is_given = edges.num_nodes, encoding is not None
    raw = {kind: table.raw(members(edges, kind)) for kind, table in tables.items()}
    kinds = [None] if None in tables or edges.kinds is None else list(edges.kinds.names)
    fitted: dict[str | None, list[Any]] = {kind: [] for kind in kinds}
    parsed: dict[tuple[str | None, str], Any] = {}
    reasons = {}
    for kind, table in () if is_given else tables.items():
        with sources[kind].named_in_errors():
            given = None if edges.labels is None else edges.labels[raw[kind].nodes]
            kept, reasons[kind] = table.fit(table.visible_labels(given, choices.regression))
        fitted[kind] = [each for each, _ in kept.values()]
        parsed |= {(kind, each.code["name"]): cells for each, cells in kept.values()}
        kept.clear()
    if parsed:
        encoding = settle_encoding(fitted, [len(members(edges, kind)) for kind in kinds])
    features = None
    if encoding is not None:
        features = encode(encoding, list(raw.values()), edges.kinds, count, parsed)

    described = {
        block["kind"]: raw[block["kind"]].described(block["columns"], is_new=is_given)
        for block in (encoding["kinds"] if encoding else ())
        if block["kind"] in raw
    }
    columns = [
        column
        for kind, table in tables.items()
        for column in table.columns(described.get(kind, {}), reasons.get(kind, {}))
    ]
    labels = label = times = graph_ids = None
    masks: dict[str, Array] = {}
    for kind, table in tables.items():
        nodes = raw[kind].nodes
        if table.labels is not None:
            labels = spread(table.labels.values, nodes, count, table.labels.missing)
            label = _option_name(table, table.roles.label)
        for part, rows in table.masks.items():
            masks.setdefault(part, np.zeros(count, bool))[nodes] = rows
        if table.times is not None:
            times = np.full(count, np.nan) if times is None else times
            times[nodes] = table.times
        if table.roles.graph is not None:
            with sources[kind].named_in_errors():
                if table.lack:
                    raise PassbandError("with a graph column, every node needs a row")
                ids = table.table.names(table.roles.graph, "graph id").to_numpy()
            graph_ids = ids[np.argsort(nodes)]
    named = [_option_name(t, t.roles.id) for t in tables.values() if t.roles.id is not None]
    return NodeData(
        count, list(raw.values()), columns, encoding, features, labels, masks, times, graph_ids,
        label, named,
    )  # fmt: skip


def spread(values: Array, nodes: Array, count: int, missing: Any) -> Array:
    """The values at these positions among ``count``, and ``missing`` at the others."""
    if len(nodes) < count and values.dtype == bool and missing is None:
        values = values.astype(str).astype(object)
    found = np.empty((count, *values.shape[1:]), values.dtype)
    if len(nodes) < count:
        found[:] = missing
    found[nodes] = values
    return found


def _option_name(table: JoinedTable, column: Any) -> str | int:
    header = table.table.header
    name = header[column] if header and header[column] else column + 1
    return name if table.kind is None else f"{table.kind}.{name}"
