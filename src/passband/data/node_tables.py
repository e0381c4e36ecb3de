"""Features and labels from node tables, joined to a graph by node name."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from passband.base.arrays import Array
from passband.base.errors import PassbandError, unknown_name
from passband.base.words import counted, listed
from passband.data.column_choices import ColumnChoices, locate, require_columns
from passband.data.encoding.stored import Encoding
from passband.data.encoding.tables import encode, settle_encoding
from passband.data.node_data import NodeData
from passband.data.node_ids import as_arrow, count_found, id_candidates
from passband.data.node_sources import NodeSource, as_cells, from_attributes
from passband.data.node_table import NodeTable
from passband.data.table import plain
from passband.data.table_labels import label_candidates
from passband.graph.categories import NodeKinds
from passband.graph.edges import EdgeList
from passband.graph.labels import read_labels

Sources = Mapping[str | None, NodeSource]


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
    sources = _by_kind(edges, sources, choices)
    known = {kind: as_arrow(_names(edges, kind)) for kind in sources}
    sources = {kind: source.with_header(known[kind]) for kind, source in sources.items()}
    with next(iter(sources.values())).named_in_errors():
        require_columns({kind: source.table for kind, source in sources.items()}, choices.needed)
    choices = _with_one_label(sources, choices)

    tables: dict[str | None, NodeTable] = {}
    for kind, source in sources.items():
        with source.named_in_errors():
            names = None if source.is_in_order else known[kind]
            table = NodeTable.read(source.table, kind, choices, names, source.is_indexed)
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


def _members(edges: EdgeList, kind: str | None) -> Array:
    if kind is None or edges.kinds is None:
        return np.arange(edges.num_nodes)
    return np.flatnonzero(edges.kinds.codes == edges.kinds.names.index(kind))


def _names(edges: EdgeList, kind: str | None) -> Array:
    if edges.kinds is None or (kind is None and edges.names is not None):
        return np.arange(edges.num_nodes) if edges.names is None else edges.names
    return edges.kinds.node_names() if kind is None else edges.kinds.ids[_members(edges, kind)]


def _by_kind(edges: EdgeList, sources: Sources, choices: ColumnChoices) -> Sources:
    """A lone table beside several kinds of node goes to the one kind whose ids it holds."""
    kinds = () if edges.kinds is None else edges.kinds.names
    kind: str | None
    for kind in (kind for kind in sources if kind is not None and kind not in kinds):
        if not kinds:
            raise PassbandError(
                f"there is a table for nodes of the kind {kind!r}, but the edges have no kinds; "
                "say --bipartite (bipartite=True), or name the kinds that each edge table joins"
            )
        raise unknown_name("kind of node", kind, kinds)
    if not kinds or None not in sources or sources[None].is_in_order:
        return sources
    source, fitting, namesakes = sources[None], [], []
    for kind in (None, *kinds):
        known = as_arrow(_names(edges, kind))
        table = source.with_header(known).table
        free = list(range(len(table.columns)))
        columns = locate(table, kind, choices.id) or id_candidates(table, free)
        enough = max(len(known), len(table.columns[0])) / 2
        found = {column: count_found(table, column, known) for column in columns}
        headings = [plain(table.header[c]) for c in columns if table.header and found[c]]
        if kind and plain(kind).removesuffix("id") in [
            name.removesuffix("id") for name in headings
        ]:
            namesakes.append(kind)
        if max(found.values(), default=0) > enough:
            fitting.append(kind)
    if len(chosen := namesakes or fitting) != 1:
        raise PassbandError(
            f"{source.title}: say which kind of node this table is for, {' or '.join(kinds)}, "
            f"as in --nodes {kinds[0]}=FILE (nodes={{{kinds[0]!r}: table}})"
        )
    return {chosen[0]: source}


def _beside_attributes(edges: EdgeList, source: NodeSource, choices: ColumnChoices) -> NodeSource:
    """The table, with those of the graph's attributes that the user named and that it lacks."""
    own = from_attributes(edges.node_attributes).table
    absent = [name for name in choices.of_nodes if not locate(source.table, None, [name])]
    if not (wanted := locate(own, None, absent)) or source.table.header is None:
        return source
    with source.named_in_errors():
        known, only_ids = as_arrow(_names(edges, None)), ColumnChoices(choices.id, label=False)
        position = NodeTable.read(source.table, None, only_ids, known, source.is_indexed).position
    rows, names = pa.array(position, mask=position >= len(known)), list(edges.node_attributes)
    columns = [as_cells(edges.node_attributes[names[column]]).take(rows) for column in wanted]
    header = [*source.table.header, *(names[column] for column in wanted)]
    table = replace(source.table, columns=[*source.table.columns, *columns], header=header)
    return replace(source, table=table)


def _with_one_label(sources: Sources, choices: ColumnChoices) -> ColumnChoices:
    """Among several tables, only one may hold the labels."""
    if len(sources) < 2 or choices.label is False or choices.are_lenient:
        return choices
    found = []
    for kind, source in sources.items():
        table = source.table
        named = locate(table, kind, (*choices.id, *choices.ignore, *choices.of_nodes))
        free = [column for column in range(len(table.columns)) if column not in named]
        own = (
            locate(table, kind, choices.labels) if choices.labels else label_candidates(table, free)
        )
        found += [f"{kind}.{table.header[c] if table.header else c + 1}" for c in own[:1]]
    if len(found) > 1:
        raise PassbandError(
            f"{listed(found)} could each hold the labels; choose one, as in --label {found[0]}"
        )
    return choices


def _refuse_strays(table: NodeTable, known: int) -> None:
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


def _with_added(edges: EdgeList, table: NodeTable) -> EdgeList:
    edges = replace(edges, notes=(*edges.notes, *table.table.notes))
    if not (count := len(table.added)):
        return edges
    added, kinds = table.added.to_numpy(), edges.kinds
    last = added[-1:].tolist()[0]
    if plain(str(last)) in ("total", "grandtotal", "sum") or str(last) == "```":
        raise PassbandError(f"the node table ends with a row {last!r}, which is no node; drop it")
    if kinds is not None and table.kind is None:
        raise PassbandError(f"node {last!r} is not in the graph")
    if any(own is not None for own in (edges.features, edges.labels, edges.offsets)):
        edges = _without_node_data(edges, table)
    note = f"added {counted(count, 'node')} that only the node table lists (the last is {last!r})"
    grown = replace(edges, num_nodes=edges.num_nodes + count, notes=(*edges.notes, note))
    if kinds is None:
        names = _names(edges, None)
        is_text = added.dtype == object
        names = as_arrow(names).cast("string").to_numpy(False) if is_text else names
        return replace(grown, names=np.concatenate([names, added]))
    codes = np.full(count, kinds.names.index(str(table.kind)), np.int32)
    ids = np.concatenate(
        [kinds.ids, added], dtype=None if added.dtype == kinds.ids.dtype else object
    )
    return replace(grown, names=None, kinds=NodeKinds(np.r_[kinds.codes, codes], kinds.names, ids))


def _without_node_data(edges: EdgeList, table: NodeTable) -> EdgeList:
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
    tables: dict[str | None, NodeTable],
    choices: ColumnChoices,
    encoding: Encoding | None,
) -> NodeData:
    count, is_given = edges.num_nodes, encoding is not None
    raw = {kind: table.raw(_members(edges, kind)) for kind, table in tables.items()}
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
        encoding = settle_encoding(fitted, [len(_members(edges, kind)) for kind in kinds])
    features = None
    if encoding is not None:
        features = encode(encoding, list(raw.values()), edges.kinds, count, parsed)

    codes = {
        block["kind"]: {code["name"]: code for code in block["columns"]}
        for block in (encoding["kinds"] if encoding else ())
    }
    columns = [
        column
        for kind, table in tables.items()
        for column in table.columns(codes.get(kind, {}), reasons.get(kind, {}))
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


def _option_name(table: NodeTable, column: Any) -> str | int:
    header = table.table.header
    name = header[column] if header and header[column] else column + 1
    return name if table.kind is None else f"{table.kind}.{name}"
