"""``read_graph``: the way in for every file format."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from passband.base.errors import PassbandError
from passband.data.column_choices import ColumnChoices, ColumnNames, as_names
from passband.data.containers import unpacked
from passband.data.edge_tables import edges_from_table, with_attribute_roles
from passband.data.edge_words import is_edge_header
from passband.data.files import (
    as_source,
    check_readable,
    format_of,
    is_frame,
    is_in_memory,
    is_networkx,
    opened,
    read_table,
    table_files,
)
from passband.data.formats import arrays, benchmark_folders
from passband.data.formats.adjacency_lists import read_adjacency_lists
from passband.data.formats.gml import read_gml
from passband.data.formats.matrix_market import read_matrix_market
from passband.data.formats.node_link import read_node_link
from passband.data.formats.pajek import read_pajek
from passband.data.formats.xml_files import read_xml
from passband.data.node_sources import open_nodes
from passband.data.node_tables import join_node_tables
from passband.data.numbering import Bipartite, check_bipartite
from passband.data.origin import EdgeOptions
from passband.data.shared_columns import read_edges_beside, require_shared_columns
from passband.data.table import Table
from passband.graph.attributes import Attributes
from passband.graph.convert import to_edge_list
from passband.graph.edges import EdgeList
from passband.graph.graph import Graph

if TYPE_CHECKING:
    from pandas import DataFrame

type Source = str | PathLike[str] | DataFrame

_USUAL_NAMES = ("edges", "links", "edgelist", "edge_list", "relationships")
_MATRIX_MARKET = (".mtx", ".mm")
_ADJACENCY_LISTS = (".adjlist", ".adj")
_DECLARING = {
    ".graphml": read_xml,
    ".gexf": read_xml,
    ".xml": read_xml,
    ".gml": read_gml,
    ".net": read_pajek,
    ".pajek": read_pajek,
    ".json": read_node_link,
    ".cyjs": read_node_link,
}
_NAMED_ARRAYS = {".npz": arrays.read_numpy, ".npy": arrays.read_numpy, ".mat": arrays.read_matlab}


def read_graph(
    path: Source,
    nodes: Source | Mapping[str, Source | None] | None = None,
    *,
    source: str | int | None = None,
    target: str | int | None = None,
    weight: str | int | bool | None = None,
    header: bool | None = None,
    label: str | int | None = None,
    key: str | None = None,
    type: str | int | None = None,
    time: str | int | None = None,
    bipartite: Bipartite = None,
    encoding: str | None = None,
    ignore: ColumnNames = None,
    id: ColumnNames = None,
    features: ColumnNames = None,
    categorical: ColumnNames = None,
) -> Graph:
    """Read a graph from a file, a folder, a pandas ``DataFrame`` of edges or a NetworkX graph.

    The options are for tables that cannot speak for themselves. Columns go by name, or by
    position from 1. The graph's ``columns`` show how each one was read.

    Args:
        nodes: A table of features and labels, joined by node name.
        source, target, weight: The edge list's columns. ``weight=False`` ignores any weights.
        header: Whether the edge list's first row names its columns.
        label: The node table's column of labels.
        key: The variable that holds the graph, in a .mat or .npz file.
        type, time: The columns that hold each edge's type and its time.
        bipartite: Whether sources and targets are two kinds of node, so that user 1 is not
            movie 1. It may be a pair of names for the kinds.
        encoding: That of text files, if it is not UTF-8.
        ignore: Columns of the edges or of the nodes to leave out.
        id, features, categorical: Columns of the node table, as for ``read_task``.
    """
    lists = {"id": id, "ignore": ignore, "features": features, "categorical": categorical}
    names: dict[str, Any] = {option: as_names(option, given) for option, given in lists.items()}
    choices = ColumnChoices(label=label, time=time, **names)
    sources = open_nodes(nodes, choices, encoding)
    edges = read_edges_beside(
        sources,
        choices,
        lambda when, ignored: read_edge_list(
            path, source, target, weight, header, key, type, when, bipartite, encoding, ignored
        ),
        lambda name: has_column(path, name, {"header": header, "key": key, "encoding": encoding}),
    )
    require_shared_columns(edges, sources, choices)
    if sources or choices.of_nodes:
        edges = join_node_tables(edges, sources, choices)
    with opened(path):
        return Graph(edges)


def applicable(options: EdgeOptions, file: Source) -> EdgeOptions:
    """Those of another file's options that this file's format takes too."""
    file_format, kept = format_of(file), options.copy()
    # Almost any bytes can be read as cp1252, so an inherited encoding would garble UTF-8 unseen.
    kept["encoding"] = None
    if file_format not in (*_NAMED_ARRAYS, ".zip"):
        kept["key"] = None
    is_matrix = file_format in (*_NAMED_ARRAYS, *_MATRIX_MARKET, *_ADJACENCY_LISTS)
    if is_matrix or is_networkx(file) or (file_format in _DECLARING and file_format != ".json"):
        weight = False if options.get("weight") is False else None
        kept |= {"source": None, "target": None, "header": None, "weight": weight}
        kept |= {"type": None, "time": None} if is_matrix else {"bipartite": None}
    return kept


def read_edge_list(
    file: Source,
    source: str | int | None = None,
    target: str | int | None = None,
    weight: str | int | bool | None = None,
    header: bool | None = None,
    key: str | None = None,
    type: str | int | None = None,
    time: str | int | None = None,
    bipartite: Bipartite = None,
    encoding: str | None = None,
    ignore: Collection[str | int] = (),
) -> EdgeList:
    check_bipartite(bipartite)
    ignore = [ignore] if isinstance(ignore, str) else ignore
    options: EdgeOptions = {"source": source, "target": target, "weight": weight, "header": header}
    options |= {"key": key, "type": type, "time": time, "bipartite": bipartite}
    options["encoding"] = encoding
    with opened(file):
        found = _contents(file, options)
        if isinstance(found, Table):
            edges = edges_from_table(found, options, ignore)
            is_matrix = not any(column.role == "target" for column in edges.columns)
            return _without_weights(edges) if is_matrix and weight is False else edges
        if (source, target, header) != (None, None, None):
            raise PassbandError("only an edge list has ends and a header to choose")
        edges = with_attribute_roles(found, options, ignore)
        return _without_weights(edges) if weight is False else edges


def has_column(file: Source, name: str | int, options: EdgeOptions | None = None) -> bool:
    """Whether the edges have such a column or attribute."""
    with opened(file):
        found = _contents(file, options or {})
    if isinstance(found, EdgeList):
        return name in found.attributes
    try:
        found.column(name)
    except PassbandError:
        return False
    return True


def read_collection_labels(file: Source) -> dict[str, Any]:
    """For a TU or OGB collection, the ``labels`` and any split of a ``Task``. Else it is empty."""
    if is_in_memory(file):
        return {}
    with opened(file), unpacked(as_source(file)) as path:
        files = benchmark_folders.find_benchmark(path)
        return {} if files is None else benchmark_folders.graph_labels(files)


def _contents(file: Source, options: EdgeOptions) -> Table | EdgeList:
    """A table whose columns have no roles yet, or the graph of any other format."""
    key, bipartite, encoding = options.get("key"), options.get("bipartite"), options.get("encoding")
    with _located(as_source(file)) as (path, notes):
        file_format = format_of(path)
        if key is not None and file_format not in _NAMED_ARRAYS:
            raise PassbandError("only .mat and .npz files have variables to choose with a key")
        found: Table | EdgeList | None = None
        if is_networkx(path):
            # The attributes get their roles as a file's do, so that the options apply.
            found = replace(to_edge_list(path), types=None, times=None, edge_features=())
        elif file_format in _NAMED_ARRAYS:
            found = _NAMED_ARRAYS[file_format](path, key, bipartite)
        elif file_format in _MATRIX_MARKET:
            found = read_matrix_market(
                path, encoding, options.get("weight") is not False, bipartite
            )
        elif file_format in _ADJACENCY_LISTS:
            found = read_adjacency_lists(path, encoding, bipartite)
        elif file_format in _DECLARING:
            found = _DECLARING[file_format](path, encoding)
        elif not is_frame(path) and (files := benchmark_folders.find_benchmark(path)):
            found = benchmark_folders.read_benchmark(files)
        if found is None:
            found = read_table(path, is_edge_header, options.get("header"), encoding, _USUAL_NAMES)
        elif bipartite and isinstance(found, EdgeList) and found.kinds is None:
            raise PassbandError("this format declares its nodes, so it cannot be made bipartite")
        return replace(found, notes=(*notes, *found.notes))


@contextmanager
def _located(source: Any) -> Iterator[tuple[Any, tuple[str, ...]]]:
    """In an archive or a folder, the file that holds the graph, with a note that names it."""
    with unpacked(source) as path:
        notes: tuple[str, ...] = ()
        if isinstance(path, Path) and path.is_dir() and not benchmark_folders.find_benchmark(path):
            files = table_files(path, _USUAL_NAMES)
            if len(files) == 1 and "=" not in files[0].parent.name:
                path, notes = files[0], (f"read {files[0].name}",)
        check_readable(path)
        yield path, notes


def _without_weights(edges: EdgeList) -> EdgeList:
    """A weight of 0 is no edge. The other weights become an attribute, as a table's column does."""
    if edges.weights is None:
        return edges
    columns = Attributes({"weight": edges.weights, **edges.attributes})
    return replace(edges, weights=None, attributes=columns).select(edges.weights != 0)
