"""Pajek's .net files."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from passband.base.errors import PassbandError
from passband.data.contents import read_text
from passband.data.formats.declared import Declared
from passband.data.table import is_number, normal_name
from passband.graph.categories import NodeKinds
from passband.graph.edges import EdgeList, check_size

_TOKEN = re.compile(r'"[^"]*"|[^ \t\r]+')
_SHAPES = ("ellipse", "box", "diamond", "triangle", "cross", "empty", "house", "man", "woman")
# These say how Pajek draws a node or an edge.
_DRAWING = {"ic", "bc", "lc", "bw", "fos", "x_fact", "y_fact", "s_size", "c", "p", "w", "s"}
_SECTIONS = ("*arcs", "*edges", "*arcslist", "*edgeslist", "*matrix")


def read_pajek(path: Path, encoding: str | None) -> EdgeList:
    graph, section, count, first_mode, matrix_row = Declared(), "", 0, 0, 0
    listed: dict[int, list[str]] = {}
    relation: dict[str, Any] = {}
    for row, line in enumerate(re.split(r"\r\n?|\n", read_text(path, encoding)), 1):
        tokens = [token.strip('"') for token in _TOKEN.findall(line)]
        if not tokens or tokens[0].startswith("%") or tokens[0].lower() == "*network":
            continue
        try:
            if tokens[0].lower() == "*vertices" and not section:
                section, count = "*vertices", int(tokens[1])
                first_mode = int(tokens[2]) if len(tokens) > 2 else 0
                check_size(count, 0)
            elif tokens[0].lower() in _SECTIONS and section:
                section, matrix_row = tokens[0].lower(), 0
                relation = {"relation": tokens[-1].lstrip(":")} if len(tokens) > 1 else {}
            elif section == "*vertices" and 1 <= int(tokens[0]) <= count:
                listed[int(tokens[0])] = tokens[1:]
            elif section == "*matrix":
                matrix_row += 1
                for column, weight in enumerate(map(float, tokens), first_mode + 1):
                    if weight:
                        graph.add_edge((matrix_row, column), weight, None, relation)
            elif section in _SECTIONS:
                _add_edges(graph, section, tokens, relation)
            else:
                raise ValueError
        except (ValueError, IndexError) as error:
            if isinstance(error, PassbandError):
                raise
            raise PassbandError(f"row {row}: cannot read {line[:40]!r} as Pajek") from None

    labels = [(listed.get(node) or [str(node)])[0] for node in range(1, count + 1)]
    for node in range(1, count + 1):
        rest = listed.get(node, [])[1:]
        while rest and (is_number(rest[0]) or rest[0] in _SHAPES):  # Its place in the drawing.
            rest = rest[1:]
        graph.add_node(node, _named_values(rest))
    if not first_mode:
        return graph.edge_list(labels if listed and len(set(labels)) == count else None)
    # A two-mode network lists the nodes of its first kind first.
    codes = (np.arange(count) >= first_mode).astype(np.int32)
    are_distinct = listed and len(set(zip(codes.tolist(), labels, strict=True))) == count
    ids = np.array(list(map(normal_name, labels)), object) if are_distinct else np.arange(count) + 1
    return replace(graph.edge_list(), names=None, kinds=NodeKinds(codes, ("left", "right"), ids))


def _add_edges(graph: Declared, section: str, tokens: list[str], relation: dict[str, Any]) -> None:
    is_arc = section.startswith("*arcs")
    if tokens[0].endswith(":"):
        relation, tokens = {"relation": tokens[0][:-1]}, tokens[1:]
    if section.endswith("list"):
        for target in tokens[1:]:
            graph.add_edge((int(tokens[0]), int(target)), None, is_arc, relation)
        return
    has_weight = len(tokens) > 2 and is_number(tokens[2])
    values = relation | _named_values(tokens[3 if has_weight else 2 :])
    weight = tokens[2] if has_weight else None
    graph.add_edge((int(tokens[0]), int(tokens[1])), weight, is_arc, values)


def _named_values(tokens: list[str]) -> dict[str, Any]:
    pairs = zip(tokens[::2], tokens[1::2], strict=False)
    return {name: value for name, value in pairs if name not in _DRAWING}
