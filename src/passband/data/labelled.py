"""Files for training: a graph with its labels, and any splits and graph ids beside them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.data.files import format_of, opened, parsing, read_table
from passband.data.node_tables import is_node_header, join_node_table, label_column
from passband.data.origin import EdgeOptions
from passband.data.reading import check_label, read_edge_list
from passband.data.table import Table, plain
from passband.graph.edges import EdgeList
from passband.graph.graph import Graph
from passband.graph.labels import read_labels

_PARTS = {
    "train": ("train", "training"),
    "validation": ("val", "valid", "validation", "dev"),
    "test": ("test", "testing"),
}
_NO_PART = ("", "none", "na", "nan", "null", "unlabelled", "unlabeled", "unused")
_FLAGS = {"": False, "0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}


def read_labelled(
    file: Path,
    nodes: Path | None,
    label: str | int | None,
    regression: bool | None,
    isolated: bool,
    edge_options: EdgeOptions,
    passed_over: str | int | None = None,
) -> tuple[dict[str, Any], str | int | None]:
    """The arguments of a ``Task``, and the name or position of the column of labels.

    With ``passed_over`` no labels are read, and that column is no feature, if it is there at all.
    """
    check_label(label, nodes)
    edges = read_edge_list(file, **edge_options)
    with opened(file):
        found: dict[str, Any] = _stored_masks(file) if format_of(file) == ".npz" else {}
    if nodes is not None:
        with opened(nodes):
            table = read_table(nodes, is_node_header)
            column, reserved = _label_column(table, label, passed_over)
            edges, of_table = _with_table(
                edges, table, column, reserved, bool(regression), isolated
            )
        label = None if column is None else table.header[column] if table.header else column + 1
        found = of_table if set(of_table) & set(_PARTS) else found | of_table
    with opened(file):
        return {"data": Graph(edges), **found}, label


def _label_column(
    table: Table, label: str | int | None, passed_over: str | int | None
) -> tuple[int | None, list[int]]:
    """The column of labels, and any that is to be passed over."""
    if passed_over is None:
        return label_column(table, label), []
    try:
        return None, [table.column(passed_over)]
    except PassbandError:
        return None, []


def _mask_names(part: str) -> list[str]:
    forms = "{}mask", "{}masks", "is{}", "{}"
    return [form.format(word) for form in forms for word in _PARTS[part]]


def _stored_masks(file: Path) -> dict[str, Array]:
    with parsing("NumPy arrays"), np.load(file, allow_pickle=False) as stored:
        spelling = {plain(key): key for key in stored}
        return {
            part: stored[spelling[name]]
            for part in _PARTS
            for name in reversed(_mask_names(part))
            if name in spelling
        }


def _with_table(
    edges: EdgeList,
    table: Table,
    label: int | None,
    reserved: list[int],
    are_values: bool,
    isolated: bool,
) -> tuple[EdgeList, dict[str, Any]]:
    chosen = reserved[0] if reserved else label
    masks, used = _split_columns(table, chosen)
    graph_column = table.find(("graph", "graphid"))
    graph_column = None if graph_column == chosen else graph_column
    reserved = [*reserved, *used, *([] if graph_column is None else [graph_column])]
    joined, position, feature_names = join_node_table(edges, table, label, reserved, are_values)
    if joined.labels is not None and not isolated:
        _refuse_strays(joined, table, position, edges.num_nodes)
    found: dict[str, Any] = {"feature_names": feature_names}
    for part, rows in masks.items():
        found[part] = np.zeros(joined.num_nodes, bool)
        found[part][position] = rows
    if graph_column is None:
        return joined, found
    if len(position) < joined.num_nodes:
        raise PassbandError("with a graph column, every node needs a row")
    ids = table.names(graph_column, "graph id").to_numpy()
    return _as_collection(joined, ids[np.argsort(position)], found)


def _split_columns(table: Table, label: int | None) -> tuple[dict[str, Array], list[int]]:
    """Each part's rows, and the columns that said so."""
    flags = {part: table.find(_mask_names(part)) for part in _PARTS}
    columns = {part: c for part, c in flags.items() if c is not None and c != label}
    masks = {
        part: _decoded(table, column, _FLAGS, "true or false") for part, column in columns.items()
    }
    split = table.find(("split",))
    if split is None or split == label:
        return masks, list(columns.values())
    if masks:
        raise PassbandError("there is a split column and a mask column; keep one of them")
    words = {word: part for part in _PARTS for word in _PARTS[part]} | dict.fromkeys(_NO_PART, "")
    parts = _decoded(table, split, words, "train, val, test or empty")
    return {part: parts == part for part in _PARTS if part in parts}, [split]


def _decoded(table: Table, column: int, meanings: dict[str, Any], expected: str) -> Array:
    cells = table.columns[column].cast("string").fill_null("").combine_chunks().dictionary_encode()
    codes, values = cells.indices.to_numpy(), []
    for code, text in enumerate(cells.dictionary.to_pylist()):
        if (word := plain(text.removesuffix(".0").removesuffix(",0"))) not in meanings:
            problem = f"{table.title(column)} is {text!r}, and must be {expected}"
            raise table.error(int(np.argmax(codes == code)), problem)
        values.append(meanings[word])
    return np.array(values)[codes]


def _refuse_strays(edges: EdgeList, table: Table, position: Array, known: int) -> None:
    """A label that no edge mentions is more often a mistyped id than an isolated node."""
    if edges.num_nodes == known:
        return
    for row in np.flatnonzero((position >= known) & read_labels(edges.labels).known[position]):
        assert edges.names is not None
        (name,) = edges.names[position[row : row + 1]].tolist()
        raise table.error(
            int(row),
            f"node {name!r} has a label, but is not in the graph; if such nodes simply have no "
            "edges, say so with --isolated (isolated=True)",
        )


def _as_collection(
    edges: EdgeList, ids: Array, found: dict[str, Any]
) -> tuple[EdgeList, dict[str, Any]]:
    """Nodes in order of their graphs. Labels that never vary within a graph are the graphs'."""
    names, member = np.unique(ids, return_inverse=True)
    assert edges.names is not None
    if len(crossing := np.flatnonzero(member[edges.sources] != member[edges.targets])):
        ends = edges.names[[edges.sources[crossing[0]], edges.targets[crossing[0]]]].tolist()
        raise PassbandError(f"nodes {ends[0]!r} and {ends[1]!r} share an edge, but not a graph")
    order = np.argsort(member, kind="stable")
    place, offsets = np.argsort(order), np.r_[0, np.cumsum(np.bincount(member))]
    own = {key: getattr(edges, key) for key in ("names", "features", "labels")}
    own = {key: values[order] for key, values in own.items() if values is not None}
    ends = {"sources": place[edges.sources], "targets": place[edges.targets]}
    edges = replace(edges, offsets=offsets, **own, **ends)
    masks = {part: found[part][order] for part in _PARTS if part in found}

    def is_uniform(values: Array) -> bool:
        first = np.repeat(values[offsets[:-1]], np.diff(offsets))
        return bool(((values == first) | ((values != values) & (first != first))).all())

    if len(names) == 1 or (edges.labels is not None and not is_uniform(edges.labels)):
        return edges, found | masks
    if not all(map(is_uniform, masks.values())):
        raise PassbandError("the labels belong to whole graphs, but the split divides a graph")
    labels = None if edges.labels is None else edges.labels[offsets[:-1]]
    per_graph = {part: mask[offsets[:-1]] for part, mask in masks.items()}
    return replace(edges, labels=None), found | per_graph | {"labels": labels, "graph_names": names}
