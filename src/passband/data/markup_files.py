"""GraphML and GML. Each edge is read as listed, whether or not the file calls itself directed."""

import html
import io
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.data.contents import parsing, read_bytes
from passband.graph.attributes import Attributes, from_values
from passband.graph.edges import EdgeList

_GML_TOKEN = re.compile(r'"[^"]*"|#[^\r\n]*|[\[\]]|[^\s\[\]]+')
_GRAPHML_FLAGS = {"true": True, "1": True, "false": False, "0": False}
_GRAPHML_TYPES: dict[str, Callable[[str], Any]] = {
    "boolean": lambda text: _GRAPHML_FLAGS[text.strip().lower()],
    "int": int,
    "long": int,
    "float": float,
    "double": float,
}

Record = tuple[str | None, str | None, str | None]
"""An edge's source, target and weight, as the file spells them."""


class _GraphmlColumn(NamedTuple):
    """One declared attribute of the edges, and its text by the edge's number."""

    name: str
    type: str
    default: str | None
    cells: dict[int, str | None]

    def parse(self, text: str | None) -> Any:
        """The value in the declared type, or else the text as it stands."""
        try:
            return None if text is None else _GRAPHML_TYPES[self.type](text)
        except (KeyError, ValueError):
            return text


def read_graphml(path: Path) -> EdgeList:
    nodes: list[str] = []
    records: list[Record] = []
    weight_keys: set[str | None] = set()
    default = None
    columns: dict[str | None, _GraphmlColumn] = {}
    with parsing("GraphML"):
        for _, element in ElementTree.iterparse(io.BytesIO(read_bytes(path))):
            tag, get = element.tag.rpartition("}")[2], element.get
            if tag == "edge":
                weights = []
                for data in element:
                    if (key := data.get("key")) in columns:
                        columns[key].cells[len(records)] = data.text
                    elif key in weight_keys:
                        weights.append(data.text)
                records.append((get("source"), get("target"), weights[0] if weights else default))
                element.clear()
            elif tag == "node":
                nodes.append(get("id", ""))
                element.clear()
            elif tag == "key" and get("for", "all") in ("edge", "all"):
                if (name := get("attr.name", get("id", ""))).lower() == "weight":
                    weight_keys.add(get("id"))
                    default = element.findtext("{*}default", default)
                elif get("yfiles.type") is None:  # yEd's own keys describe the drawing.
                    given = get("attr.type", ""), element.findtext("{*}default")
                    columns[get("id")] = _GraphmlColumn(name, *given, {})
            elif tag == "hyperedge":
                raise PassbandError("hyperedges are not supported")
    # NetworkX declares one name under several keys if its values differ in type.
    by_name: dict[str, list[_GraphmlColumn]] = {}
    for column in columns.values():
        if column.cells or column.default is not None:
            by_name.setdefault(column.name, []).append(column)
    attributes = {
        name: partial(_graphml_values, own, len(records)) for name, own in by_name.items()
    }
    return _edge_list(nodes, nodes, records, Attributes(attributes))


def _graphml_values(columns: list[_GraphmlColumn], edges: int) -> Array:
    defaults = (column.parse(column.default) for column in columns if column.default is not None)
    values = [next(defaults, None)] * edges
    for column in columns:
        for edge, text in column.cells.items():
            values[edge] = column.parse(text)
    return from_values(values)


def read_gml(path: Path) -> EdgeList:
    graphs = [value for key, value in _gml_tree(path) if key == "graph" and isinstance(value, list)]
    if len(graphs) != 1:
        raise PassbandError(f"expected one 'graph [ ... ]', found {len(graphs)}")

    def lists(kind: str) -> list[list[tuple[str, Any]]]:
        return [value for key, value in graphs[0] if key == kind and isinstance(value, list)]

    nodes = [{k: v.strip('"') for k, v in pairs if isinstance(v, str)} for pairs in lists("node")]
    ids = [node.get("id", "") for node in nodes]
    labels = [html.unescape(node.get("label", node.get("id", ""))) for node in nodes]
    records: list[Record] = []
    columns: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for number, pairs in enumerate(lists("edge")):
        edge = {key: value.strip('"') for key, value in pairs if isinstance(value, str)}
        weight = "weight" if "weight" in edge else "value"
        records.append((edge.get("source"), edge.get("target"), edge.get(weight)))
        if len(edge) > (3 if weight in edge else 2):
            for key, value in pairs:
                if key not in ("source", "target", weight) and isinstance(value, str):
                    columns[key].append((number, value))
    attributes = {key: partial(_gml_values, cells, len(records)) for key, cells in columns.items()}
    names = labels if len(set(labels)) == len(labels) else ids
    return _edge_list(ids, names, records, Attributes(attributes))


def _gml_values(cells: list[tuple[int, str]], edges: int) -> Array:
    """From each edge's number and token. GML writes a list by repeating its key."""
    found: list[list[Any]] = [[] for _ in range(edges)]
    for edge, token in cells:
        found[edge].append(_gml_value(token))
    return from_values([each[0] if len(each) == 1 else each or None for each in found])


def _gml_value(token: str) -> Any:
    for number in (int, float):
        with suppress(ValueError):
            return number(token)
    return html.unescape(token.strip('"'))


def _gml_tree(path: Path) -> list[tuple[str, Any]]:
    """GML as nested lists of ``(key, value)``. Keys are in lower case, and text keeps quotes."""
    open_lists: list[list[tuple[str, Any]]] = [[]]
    key = None
    for token in _GML_TOKEN.findall(read_bytes(path).decode("utf-8-sig")):
        if token[0] == "#":
            continue
        if token == "]" and key is None and len(open_lists) > 1:
            open_lists.pop()
        elif token == "]" or (token == "[" and key is None):
            raise PassbandError(f"cannot read this as GML: unexpected {token!r}")
        elif key is None:
            key = token.lower()
        elif token == "[":
            inner: list[tuple[str, Any]] = []
            open_lists[-1].append((key, inner))
            open_lists.append(inner)
            key = None
        else:
            open_lists[-1].append((key, token))
            key = None
    if len(open_lists) > 1 or key is not None:
        raise PassbandError("cannot read this as GML: the file ends too early")
    return open_lists[0]


def _edge_list(
    ids: list[str], names: list[str], records: list[Record], attributes: Attributes
) -> EdgeList:
    position: dict[str | None, int] = {}
    for index, node in enumerate(ids):
        if position.setdefault(node, index) != index:
            raise PassbandError(f"node {node!r} is declared twice")
    ends, weights = [], []
    for number, (source, target, weight) in enumerate(records, 1):
        try:
            ends.append((position[source], position[target]))
            weights.append(1.0 if weight is None else float(weight))
        except KeyError as error:
            raise PassbandError(f"edge {number} names the undeclared node {error}") from None
        except ValueError:
            raise PassbandError(f"edge {number}: the weight {weight!r} is not a number") from None
    sources, targets = np.array(ends, np.int64).reshape(-1, 2).T
    is_weighted = any(weight is not None for *_, weight in records)
    listed = np.array(weights) if is_weighted else None
    return EdgeList(
        sources,
        targets,
        len(ids),
        listed,
        np.array(names, object),
        attributes=attributes,
        owns_arrays=True,
    )
