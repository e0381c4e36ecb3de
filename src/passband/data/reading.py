"""``read_graph``: the way in for every file format."""

from collections.abc import Collection
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from passband.base.errors import PassbandError
from passband.data import markup_files, matrix_files
from passband.data.column_choices import ColumnChoices
from passband.data.edge_tables import edges_from_table
from passband.data.edge_words import is_edge_header
from passband.data.files import as_source, format_of, opened, read_table
from passband.data.node_sources import open_nodes
from passband.data.node_tables import join_node_tables
from passband.data.origin import EdgeOptions
from passband.graph.attributes import Attributes
from passband.graph.edges import EdgeList
from passband.graph.graph import Graph

_USUAL_NAMES = ("edges", "links", "edgelist", "edge_list", "relationships")
_MATRIX_MARKET = (".mtx", ".mm")
_MARKUP = {
    ".graphml": markup_files.read_graphml,
    ".xml": markup_files.read_graphml,
    ".gml": markup_files.read_gml,
}
_NAMED_ARRAYS = {
    ".npz": matrix_files.read_numpy,
    ".npy": matrix_files.read_numpy,
    ".mat": matrix_files.read_matlab,
}
_NOT_TABLES = (*_MATRIX_MARKET, *_MARKUP, *_NAMED_ARRAYS)


def read_graph(
    path: str | PathLike[str],
    nodes: str | PathLike[str] | None = None,
    *,
    source: str | int | None = None,
    target: str | int | None = None,
    weight: str | int | bool | None = None,
    header: bool | None = None,
    label: str | int | None = None,
    key: str | None = None,
) -> Graph:
    """Read an edge list (text or Parquet), Matrix Market, GraphML, GML, .npz, .npy or .mat file.

    The options are for files that cannot speak for themselves. Columns go by name, or by
    position from 1.

    Args:
        nodes: A table of features and labels, joined by node name.
        source, target, weight: The edge list's columns. ``weight=False`` ignores any weights.
        header: Whether the edge list's first row names its columns.
        label: The node table's column of labels.
        key: The variable that holds the graph, in a .mat or .npz file.
    """
    file = Path(path).expanduser()
    edges = read_edge_list(file, source, target, weight, header, key)
    if nodes is not None or label is not None:
        choices = ColumnChoices(label=label)
        edges = join_node_tables(edges, open_nodes(nodes, choices), choices)
    with opened(file):
        return Graph(edges)


def applicable(options: EdgeOptions, file: Path) -> EdgeOptions:
    """Those of another file's options that this file's format takes too."""
    file_format, kept = format_of(file), options.copy()
    if file_format not in _NAMED_ARRAYS:
        kept["key"] = None
    if file_format in _NOT_TABLES:
        weight = False if options.get("weight") is False else None
        kept |= {"source": None, "target": None, "header": None, "weight": weight}
    return kept


def has_column(file: Any, name: str | int, options: EdgeOptions | None = None) -> bool:
    """Whether this is an edge table with such a column."""
    file, options = as_source(file), options or {}
    if format_of(file) in _NOT_TABLES:
        return False
    header, encoding = options.get("header"), options.get("encoding")
    with opened(file):
        table = read_table(file, is_edge_header, header, encoding, _USUAL_NAMES)
    try:
        table.column(name)
    except PassbandError:
        return False
    return True


def read_edge_list(
    file: Any,
    source: str | int | None = None,
    target: str | int | None = None,
    weight: str | int | bool | None = None,
    header: bool | None = None,
    key: str | None = None,
    type: str | int | None = None,
    time: str | int | None = None,
    bipartite: bool | tuple[str, str] | None = None,
    encoding: str | None = None,
    ignore: Collection[str | int] = (),
) -> EdgeList:
    file = as_source(file)
    file_format = format_of(file)
    with opened(file):
        if key is not None and file_format not in _NAMED_ARRAYS:
            raise PassbandError("only .mat and .npz files have variables to choose with a key")
        if file_format in _NOT_TABLES:
            if (source, target, header) != (None, None, None) or weight not in (None, False):
                raise PassbandError("only an edge list has columns and a header to choose")
            return _read_whole(file, file_format, key, weighted=weight is not False)
        table = read_table(file, is_edge_header, header, encoding, _USUAL_NAMES)
        return edges_from_table(
            table,
            dict(
                source=source,
                target=target,
                weight=weight,
                header=header,
                type=type,
                time=time,
                bipartite=bipartite,
            ),
            ignore,
        )


def _read_whole(file: Path, file_format: str, key: str | None, weighted: bool) -> EdgeList:
    if file_format in _NAMED_ARRAYS:
        edges = _NAMED_ARRAYS[file_format](file, key)
    elif file_format in _MARKUP:
        edges = _MARKUP[file_format](file)
    else:
        edges = matrix_files.read_matrix_market(file, weighted)
    if weighted or edges.weights is None:
        return edges
    # A weight of 0 is no edge. The other weights become an attribute, as a table's column does.
    present = edges.weights != 0
    columns = {"weight": edges.weights, **edges.attributes}
    return replace(
        edges,
        sources=edges.sources[present],
        targets=edges.targets[present],
        weights=None,
        attributes=Attributes({name: values[present] for name, values in columns.items()}),
    )
