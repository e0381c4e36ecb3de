"""GraphML and GML. Each edge keeps its listed direction, so the rules for records apply."""

import html
import io
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from passband.base.errors import PassbandError
from passband.data.files import parsing, read_bytes
from passband.graph.edges import EdgeList

_GML_TOKEN = re.compile(r'"[^"]*"|#[^\r\n]*|[\[\]]|[^\s\[\]]+')

Record = tuple[str | None, str | None, str | None]
"""An edge's source, target and weight, as the file spells them."""


def read_graphml(path: Path) -> EdgeList:
    nodes: list[str] = []
    records: list[Record] = []
    weight_keys: set[str | None] = set()
    default = None
    with parsing("GraphML"):
        for _, element in ElementTree.iterparse(io.BytesIO(read_bytes(path))):
            tag, get = element.tag.rpartition("}")[2], element.get
            if tag == "edge":
                weights = [data.text for data in element if data.get("key") in weight_keys]
                records.append((get("source"), get("target"), weights[0] if weights else default))
                element.clear()
            elif tag == "node":
                nodes.append(get("id", ""))
                element.clear()
            elif tag == "key" and get("for", "all") in ("edge", "all"):
                if get("attr.name", get("id", "")).lower() == "weight":
                    weight_keys.add(get("id"))
                    default = element.findtext("{*}default", default)
            elif tag == "hyperedge":
                raise PassbandError("hyperedges are not supported")
    return _edge_list(nodes, nodes, records)


def read_gml(path: Path) -> EdgeList:
    graphs = [value for key, value in _gml_tree(path) if key == "graph" and isinstance(value, list)]
    if len(graphs) != 1:
        raise PassbandError(f"expected one 'graph [ ... ]', found {len(graphs)}")

    def items(kind: str) -> list[dict[str, str]]:
        lists = (value for key, value in graphs[0] if key == kind and isinstance(value, list))
        return [{k: v for k, v in pairs if isinstance(v, str)} for pairs in lists]

    nodes = items("node")
    ids = [node.get("id", "") for node in nodes]
    labels = [html.unescape(node.get("label", node.get("id", ""))) for node in nodes]
    records = [
        (edge.get("source"), edge.get("target"), edge.get("weight", edge.get("value")))
        for edge in items("edge")
    ]
    return _edge_list(ids, labels if len(set(labels)) == len(labels) else ids, records)


def _gml_tree(path: Path) -> list[tuple[str, Any]]:
    """GML as nested lists of ``(key, value)``."""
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
        else:
            inner: list[tuple[str, Any]] = []
            open_lists[-1].append((key, inner if token == "[" else token.strip('"')))
            open_lists += [inner] * (token == "[")
            key = None
    if len(open_lists) > 1 or key is not None:
        raise PassbandError("cannot read this as GML: the file ends too early")
    return open_lists[0]


def _edge_list(ids: list[str], names: list[str], records: list[Record]) -> EdgeList:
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
    return EdgeList(sources, targets, len(ids), listed, np.array(names, object))
