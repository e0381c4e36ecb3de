"""Adjacency lists: each row holds a node, and then its neighbours."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa

from passband.base.errors import PassbandError
from passband.data.contents import parsing, read_text
from passband.data.layout import BLANKS, split
from passband.data.numbering import Bipartite, between, kind_names, positions
from passband.data.table import Table
from passband.graph.edges import EdgeList

# A mark that a letter follows begins a name, such as #python.
_COMMENT = re.compile(r"\s*(%|#(?![^\W\d]))")


def read_adjacency_lists(path: Path, encoding: str | None, bipartite: Bipartite) -> EdgeList:
    lines = re.split(r"\r\n?|\n", read_text(path, encoding))
    # NetworkX begins its files with the command that wrote them, and then the time.
    start = 2 if len(lines) > 1 and lines[1].startswith("# GMT") else 0
    kept = {n: line for n, line in enumerate(lines, 1) if n > start and not _COMMENT.match(line)}
    for row, line in kept.items():
        if re.search(r"\{.*\}|\[.*\]", line):
            raise PassbandError(f"row {row}: expected a node and its neighbours, without brackets")
    delimiter = next((d for d in "\t;," if any(d in line for line in kept.values())), BLANKS)
    mark = re.compile(r"^([^:]*[^:\s])\s*:(\s+|$)")
    with parsing("adjacency lists"):
        rows = {n: split(mark.sub(rf"\1{delimiter}", line), delimiter) for n, line in kept.items()}
    rows = {n: own[:1] + list(filter(None, own[1:])) for n, own in rows.items() if any(own)}
    sizes = np.array([len(own) for own in rows.values()], np.int64)
    if sizes.max(initial=0) < 2:
        raise PassbandError("no row holds both a node and a neighbour")
    cells = pa.chunked_array([pa.array([cell for own in rows.values() for cell in own])])
    numbers = np.repeat(list(rows), sizes)
    names = Table([cells], None, lambda cell: int(numbers[cell])).names(0, "node")
    firsts = np.repeat(np.cumsum(sizes) - sizes, sizes)
    neighbours = np.flatnonzero(firsts != np.arange(len(firsts)))
    if bipartite:
        kinds = kind_names(bipartite, ("left", "right"))
        left, (rows_of,) = positions([names.take(firsts)])
        right, (columns,) = positions([names.take(neighbours)])
        return between(rows_of[neighbours], columns, left, right, kinds)
    nodes, (position,) = positions([names])
    sources, targets = position[firsts[neighbours]], position[neighbours]
    return EdgeList(sources, targets, len(nodes), names=nodes, owns_arrays=True)
