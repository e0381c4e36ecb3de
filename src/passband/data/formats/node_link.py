"""Node-link JSON, as NetworkX, D3, Cytoscape and graphology save it."""

import json
from collections.abc import Hashable
from pathlib import Path
from typing import Any

from passband.base.errors import PassbandError
from passband.data.contents import parsing, read_text
from passband.data.formats.declared import Declared
from passband.graph.edges import EdgeList

# D3's simulation leaves these on the nodes.
_DRAWING = ("vx", "vy", "fx", "fy", "index")


def read_node_link(path: Path, encoding: str | None) -> EdgeList | None:
    """None if the file holds a table of edges and no list of nodes."""
    text = read_text(path, encoding)
    if not text.lstrip().startswith("{"):
        return None
    with parsing("JSON"):
        whole = json.JSONDecoder().raw_decode(text.lstrip())[0]
    inner = (whole.get(name) for name in ("elements", "graph"))
    found = next((each for each in (whole, *inner) if _has_lists(each)), None)
    if found is None:
        return None
    with parsing("node-link JSON"):
        declared = whole.get("directed", found.get("directed"))
        usual = declared if isinstance(declared, bool) else None
        nodes = [_flat(node) for node in found.get("nodes", [])]
        links = [_flat(link) for link in found["links" if "links" in found else "edges"]]
        return _edge_list(nodes, links, usual, bool(whole.get("multigraph")))


def _has_lists(found: Any) -> bool:
    return isinstance(found, dict) and any(
        isinstance(found.get(name), list) for name in ("links", "edges")
    )


def _flat(item: Any) -> dict[str, Any]:
    """Some programs wrap the fields of a node or an edge, and some list bare ids."""
    if isinstance(item, list):
        return dict(zip(("source", "target", "weight")[: len(item)], item, strict=True))
    if not isinstance(item, dict):
        return {"id": item}
    if isinstance(item.get("data"), dict) and "id" not in item and "source" not in item:
        return dict(item["data"])
    wrapped = item.pop("attributes") if isinstance(item.get("attributes"), dict) else {}
    return wrapped | item


def _edge_list(
    nodes: list[dict[str, Any]], links: list[dict[str, Any]], usual: bool | None, has_keys: bool
) -> EdgeList:
    graph = Declared()
    id_field = next((f for f in ("id", "key", "name") if all(f in node for node in nodes)), None)
    for number, link in enumerate(links, 1):
        fields = ("source", "target") if "source" in link else ("from", "to")
        if not all(field in link for field in fields):
            raise PassbandError(f"edge {number} has no source and target")
        source, target = (_id(link.pop(field), id_field) for field in fields)
        for field in ("index", "key") if has_keys else ("index",):
            link.pop(field, None)
        weight = link.pop("weight" if "weight" in link else "value", None)
        graph.add_edge((source, target), weight, usual, link)
    mentioned = dict.fromkeys(graph.ends)
    nodes = nodes or [{"id": node} for node in mentioned]
    names = [_id(node.pop(id_field), None) if id_field else n for n, node in enumerate(nodes)]
    # Older D3 files refer to a node by its position in the list.
    by_position = not mentioned.keys() <= set(names) and all(type(end) is int for end in mentioned)
    by_position &= not any(type(name) is int for name in names)
    # Cytoscape repeats each id as a name and a value.
    copies = [f for f in ("name", "value") if [node.get(f) for node in nodes] == names]
    unused = *_DRAWING, *copies
    for position, (name, node) in enumerate(zip(names, nodes, strict=True)):
        values = {field: value for field, value in node.items() if field not in unused}
        graph.add_node(position if by_position else name, values)
    return graph.edge_list(names if len(set(names)) == len(names) else None)


def _id(value: Any, id_field: str | None) -> Hashable:
    """A tuple is saved as a list, and D3 puts whole nodes in place of an edge's ends."""
    if isinstance(value, dict):
        return _id(value[id_field or "index"], None)
    return tuple(_id(each, None) for each in value) if isinstance(value, list) else value
