"""GML, read more leniently than NetworkX does: parallel edges and repeated labels are common."""

import html
import re
from contextlib import suppress
from html.entities import html5
from pathlib import Path
from typing import Any

from passband.base.errors import PassbandError
from passband.data.contents import read_text
from passband.data.formats.declared import Declared
from passband.graph.edges import EdgeList

_TOKEN = re.compile(r'"[^"]*"|#[^\r\n]*|[\[\]]|[^\s\[\]]+')
_ENTITY = re.compile(r"&(#\d+;|#[xX][0-9a-fA-F]+;|\w+;)")

type Pairs = list[tuple[str, Any]]


def read_gml(path: Path, encoding: str | None) -> EdgeList:
    tree = _tree(read_text(path, encoding))
    graphs = [value for key, value in tree if key == "graph" and isinstance(value, list)]
    if len(graphs) != 1:
        raise PassbandError(f"expected one 'graph [ ... ]', found {len(graphs)}")

    def lists(kind: str) -> list[Pairs]:
        return [value for key, value in graphs[0] if key == kind and isinstance(value, list)]

    graph, nodes = Declared(), lists("node")
    ids = [_spelling(pairs, "id") or "" for pairs in nodes]
    labels = [_spelling(pairs, "label") or node for pairs, node in zip(nodes, ids, strict=True)]
    are_names = len(set(labels)) == len(labels)
    for node, pairs in zip(ids, nodes, strict=True):
        graph.add_node(node, _values(pairs, ("id", "label") if are_names else ("id",)))
    # GML's graphs are undirected unless they say otherwise.
    is_directed = _spelling(graphs[0], "directed") == "1"
    # NetworkX numbers a multigraph's parallel edges under "key".
    used = "source", "target", "key" if _spelling(graphs[0], "multigraph") else ""
    for pairs in lists("edge"):
        edge = {key: value.strip('"') for key, value in pairs if isinstance(value, str)}
        weight = "weight" if "weight" in edge else "value"
        values = _values(pairs, (*used, weight)) if len(edge) > 2 + (weight in edge) else {}
        ends = _text(edge.get("source", "")), _text(edge.get("target", ""))
        graph.add_edge(ends, edge.get(weight), is_directed, values)
    return graph.edge_list(labels if are_names else None)


def _spelling(pairs: Pairs, wanted: str) -> str | None:
    return next((_text(v) for key, v in pairs if key == wanted and isinstance(v, str)), None)


def _values(pairs: Pairs, used: tuple[str, ...]) -> dict[str, Any]:
    """GML writes a list by repeating its key. Nested lists describe the drawing."""
    found: dict[str, list[Any]] = {}
    for key, token in pairs:
        if key not in used and isinstance(token, str):
            found.setdefault(key, []).append(_value(token))
    return {key: values[0] if len(values) == 1 else values for key, values in found.items()}


def _value(token: str) -> Any:
    for number in (int, float):
        with suppress(ValueError):
            return number(token)
    return _text(token)


def _text(token: str) -> str:
    """Only a whole entity, with its semicolon, stands for a character: "&copy=2" does not."""

    def character(entity: re.Match[str]) -> str:
        return html.unescape(entity[0]) if entity[1][0] == "#" else html5.get(entity[1], entity[0])

    return _ENTITY.sub(character, token.strip('"')) if "&" in token else token.strip('"')


def _tree(text: str) -> Pairs:
    """GML as nested lists of ``(key, value)``. Keys are in lower case, and text keeps quotes."""
    open_lists: list[Pairs] = [[]]
    key = None
    for token in _TOKEN.findall(text):
        if token[0] == "#":
            continue
        if token == "]" and key is None and len(open_lists) > 1:
            open_lists.pop()
        elif token == "]" or (token == "[" and key is None):
            raise PassbandError(f"cannot read this as GML: unexpected {token!r}")
        elif key is None:
            key = token.lower()
        elif token == "[":
            inner: Pairs = []
            open_lists[-1].append((key, inner))
            open_lists.append(inner)
            key = None
        else:
            open_lists[-1].append((key, token))
            key = None
    if len(open_lists) > 1 or key is not None:
        raise PassbandError("cannot read this as GML: the file ends too early")
    return open_lists[0]
