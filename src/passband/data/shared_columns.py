"""The time and the ignored columns, which may be in the edge tables, the node tables or both."""

from collections.abc import Callable, Mapping

from passband.base.errors import PassbandError
from passband.data.column_choices import ColumnChoices, ColumnName, locate, require_columns
from passband.data.node_sources import NodeSource, from_attributes
from passband.data.table import plain
from passband.graph.edges import EdgeList


def read_edges_beside(
    sources: Mapping[str | None, NodeSource],
    choices: ColumnChoices,
    read: Callable[[ColumnName | None, list[ColumnName]], EdgeList],
    has_column: Callable[[ColumnName], bool],
) -> EdgeList:
    """``read(time, ignore)``, with those of the columns that the edges have.

    Which those are shows only once the edges are read, so they may be read twice. A position is one
    among the edges for the time, and for an ignored column only if there is no node table.
    """
    ignored = [name for name in choices.ignore if not (sources and str(name).isdigit())]
    times = [] if choices.time is None else [choices.time]

    def of_nodes(name: ColumnName) -> bool:
        found = (locate(source.table, kind, [name]) for kind, source in sources.items())
        return not str(name).isdigit() and any(found)

    # What no node table has is most likely the edges' own.
    first = (
        next((name for name in times if not of_nodes(name)), None),
        [name for name in ignored if not of_nodes(name)],
    )
    try:
        edges = read(*first)
    except PassbandError:
        ignored, times = list(filter(has_column, ignored)), list(filter(has_column, times))
        if (next(iter(times), None), ignored) == first:
            raise
    else:
        # An end that shares its name with an ignored column of the nodes stays an end.
        names = [c.name for c in edges.columns if c.role not in ("source", "target")]
        own = set(map(plain, [*names, *edges.attributes]))
        ignored = [name for name in ignored if name in first[1] or plain(str(name)) in own]
        times = [name for name in times if name == first[0] or plain(str(name)) in own]
        if (next(iter(times), None), ignored) == first:
            return edges
    return read(next(iter(times), None), ignored)


def require_shared_columns(
    edges: EdgeList, sources: Mapping[str | None, NodeSource], choices: ColumnChoices
) -> None:
    own = [*(column.name for column in edges.columns), *edges.attributes]
    names = [n for n in (*choices.ignore, *choices.times) if plain(str(n)) not in map(plain, own)]
    tables = {kind: source.table for kind, source in sources.items()}
    if not sources:
        names = [name for name in names if not (str(name).isdigit() and int(name) <= len(own))]
    if names and not tables and edges.node_attributes:
        tables = {None: from_attributes(edges.node_attributes).table}
    if choices.time is not None and not choices.times and edges.times is None:
        raise PassbandError(f"the edges have no column {choices.time}")
    of_edges = f"the edges' columns are {', '.join(map(repr, list(dict.fromkeys(own))[:20]))}"
    if names and not tables:
        raise PassbandError(f"there is no column {names[0]!r}" + (f"; {of_edges}" if own else ""))
    try:
        require_columns(tables, names)
    except PassbandError as error:
        raise PassbandError(f"{error}, and {of_edges}" if own else str(error)) from None
