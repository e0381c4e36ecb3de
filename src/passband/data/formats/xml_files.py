"""GraphML and GEXF."""

import io
from collections.abc import Callable, Iterator
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from passband.base.errors import PassbandError
from passband.data.contents import parsing, read_bytes
from passband.data.formats.declared import Declared
from passband.graph.edges import EdgeList

_FLAGS = {"true": True, "1": True, "false": False, "0": False}
_ARCS = {"directed": True, "undirected": False, "mutual": False}
_TYPES: dict[str, Callable[[str], Any]] = {
    "boolean": lambda text: _FLAGS[text.strip().lower()],
    **dict.fromkeys(("int", "integer", "long"), int),
    **dict.fromkeys(("float", "double"), float),
}


class _Key(NamedTuple):
    """One declared attribute."""

    name: str
    type: str

    def parse(self, text: str | None) -> Any:
        """The value in the declared type, or else the text as it stands."""
        try:
            return None if text is None else _TYPES[self.type](text)
        except KeyError, ValueError:
            return text


class _Keys:
    """The declared attributes of nodes, or those of edges."""

    def __init__(self) -> None:
        self.by_id: dict[str | None, _Key] = {}
        self.defaults: dict[str, Any] = {}

    def declare(self, element: ElementTree.Element, name: str, kind: str) -> None:
        # NetworkX declares one name under several keys if its values differ in type.
        key = self.by_id[element.get("id")] = _Key(name, kind)
        if (default := element.findtext("{*}default")) is not None:
            self.defaults[name] = key.parse(default)

    def values(self, texts: list[tuple[str | None, str | None]]) -> dict[str, Any]:
        found = self.defaults.copy()
        for key_id, text in texts:
            if key := self.by_id.get(key_id):
                found[key.name] = key.parse(text)
        return found


def read_xml(path: Path, encoding: str | None) -> EdgeList:
    """The contents tell the two formats apart, since both are also saved as .xml."""
    data = read_bytes(path, encoding)
    is_gexf = b"<gexf" in data[:2000]
    with parsing("GEXF" if is_gexf else "GraphML"):
        parser = ElementTree.XMLParser(encoding=encoding and "utf-8")
        elements = map(itemgetter(1), ElementTree.iterparse(io.BytesIO(data), ["end"], parser))
        return _read_gexf(elements) if is_gexf else _read_graphml(elements)


def _read_graphml(elements: Iterator[ElementTree.Element]) -> EdgeList:
    graph, keys, usual = Declared(), {"node": _Keys(), "edge": _Keys()}, None
    for element in elements:
        tag, get = element.tag.rpartition("}")[2], element.get
        if tag == "data":
            continue  # Its node or edge reads it.
        if tag == "graph":
            usual = _ARCS.get(get("edgedefault", ""))
        elif tag in keys:
            values = keys[tag].values([(data.get("key"), data.text) for data in element])
            if tag == "node":
                graph.add_node(get("id", ""), values)
            else:
                weight, is_arc = values.pop("weight", None), _FLAGS.get(get("directed", ""))
                graph.add_edge((get("source"), get("target")), weight, is_arc, values)
            element.clear()
        elif tag == "key" and get("yfiles.type") is None:  # yEd's own keys describe the drawing.
            name = get("attr.name", get("id", ""))
            for owner in (owner for owner in keys if get("for", "all") in (owner, "all")):
                keys[owner].declare(element, _spelled(name, owner), get("attr.type", ""))
        elif tag == "hyperedge":
            raise PassbandError("hyperedges are not supported")
    return graph.edge_list(are_arcs=usual)


def _read_gexf(elements: Iterator[ElementTree.Element]) -> EdgeList:
    graph, keys, usual, is_dynamic = Declared(), {"node": _Keys(), "edge": _Keys()}, False, False
    for element in elements:
        tag, get = element.tag.rpartition("}")[2], element.get
        if tag == "graph":
            usual, is_dynamic = get("defaultedgetype") == "directed", get("mode") == "dynamic"
        elif tag == "attributes" and (owner := get("class", "")) in keys:
            for each in element:
                name = _spelled(each.get("title", each.get("id", "")), owner)
                keys[owner].declare(each, name, each.get("type", ""))
        elif tag in keys:
            given = element.iterfind("{*}attvalues/{*}attvalue")
            values = keys[tag].values([(v.get("for", v.get("id")), v.get("value")) for v in given])
            for name in ("label", "kind", "start", "end", "timestamp"):
                if get(name) not in (None, "", get("id") if name == "label" else None):
                    kind = "" if name in ("label", "kind") else "double"
                    values.setdefault(name, _Key(name, kind).parse(get(name)))
            if tag == "node":
                graph.add_node(get("id", ""), values)
            else:
                values.pop("networkx_key", None)
                weight = get("weight", values.pop("weight", None))
                is_arc = _ARCS.get(get("type", ""))
                graph.add_edge((get("source"), get("target")), weight, is_arc, values)
            element.clear()
    edges = graph.edge_list(are_arcs=usual)
    note = "kept the last value of each attribute that changes over time"
    return replace(edges, notes=(*edges.notes, note)) if is_dynamic else edges


def _spelled(name: str, owner: str) -> str:
    return "weight" if owner == "edge" and name.lower() == "weight" else name
