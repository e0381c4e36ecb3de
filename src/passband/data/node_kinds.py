"""Which kind of node each node table is for. The kind None stands for all the nodes."""

from collections.abc import Mapping

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import PassbandError, unknown_name
from passband.base.words import listed
from passband.data.column_choices import ColumnChoices, locate
from passband.data.node_ids import as_arrow, count_found, id_candidates
from passband.data.node_sources import NodeSource
from passband.data.table import plain
from passband.data.table_labels import label_candidates
from passband.graph.edges import EdgeList

type Sources = Mapping[str | None, NodeSource]


def members(edges: EdgeList, kind: str | None) -> Array:
    if kind is None or edges.kinds is None:
        return np.arange(edges.num_nodes)
    return np.flatnonzero(edges.kinds.codes == edges.kinds.names.index(kind))


def names_of(edges: EdgeList, kind: str | None) -> Array:
    if edges.kinds is None or (kind is None and edges.names is not None):
        return np.arange(edges.num_nodes) if edges.names is None else edges.names
    return edges.kinds.node_names() if kind is None else edges.kinds.ids[members(edges, kind)]


def by_kind(edges: EdgeList, sources: Sources, choices: ColumnChoices) -> Sources:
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
        known = as_arrow(names_of(edges, kind))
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


def check_one_label(sources: Sources, choices: ColumnChoices) -> None:
    """Among several tables, only one may hold the labels."""
    if len(sources) < 2 or choices.label is False or choices.are_lenient:
        return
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
