"""The folders of the TU collection and of the Open Graph Benchmark."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.data.contents import parsing, read_bytes, require_room
from passband.data.table import to_numpy
from passband.graph.attributes import Attributes
from passband.graph.categories import Categories
from passband.graph.convert import from_edge_index
from passband.graph.edges import EdgeList, check_size

_OGB_PARTS = {"train": "train", "validation": "valid", "test": "test"}


class BenchmarkFolder(NamedTuple):
    """The files of one data set, which differ only between a prefix and a suffix."""

    folder: Path
    prefix: str
    suffix: str

    def file(self, part: str) -> Path:
        return self.folder / f"{self.prefix}{part}{self.suffix}"

    def numbers(self, part: str, rows: int | None = None) -> Array | None:
        """A file as a float64 matrix, or None if the data set has no such file."""
        return _numbers(self.file(part), rows) if self.file(part).is_file() else None

    def whole(self, part: str, width: int) -> Array:
        values = self.numbers(part)
        if values is None or values.shape[1] != width or not _is_whole(values):
            expected = "a whole number" if width == 1 else "two whole numbers"
            raise PassbandError(f"{self.file(part).name} must hold {expected} in each row")
        return values.astype(np.int64)


def find_benchmark(path: Path) -> BenchmarkFolder | None:
    """The data set in this folder, or the one whose file of edges this is."""
    files = [path]
    if path.is_dir():
        files = [file for depth in ("*", "*/*", "*/*/*") for file in path.glob(depth)]
    found = []
    for file in files:
        if file.name.endswith("_A.txt"):
            found.append((BenchmarkFolder(file.parent, file.name[:-5], ".txt"), "graph_indicator"))
        elif file.name in ("edge.csv", "edge.csv.gz"):
            found.append((BenchmarkFolder(file.parent, "", file.name[4:]), "num-node-list"))
    complete = [files for files, needed in found if files.file(needed).is_file()]
    if len(complete) > 1:
        raise PassbandError(f"this holds {len(complete)} data sets; name the folder of one")
    return complete[0] if complete else None


def read_benchmark(files: BenchmarkFolder) -> EdgeList:
    return _read_tu(files) if files.prefix else _read_ogb(files)


def graph_labels(files: BenchmarkFolder) -> dict[str, Any]:
    """A collection's ``labels`` and any split, with a row for each graph. Empty without labels."""
    count = len(_sizes(files))
    for part in ("graph_labels", "graph_attributes", "graph-label"):
        if (labels := files.numbers(part, count)) is not None:
            # TU's classes are often -1 and 1, where -1 does not mean "unlabelled".
            is_signed = part == "graph_labels" and _is_whole(labels) and labels.min() < 0
            found = _labels(labels).astype(str).astype(object) if is_signed else _labels(labels)
            return {"labels": found, **(_masks(files, count) or {})}
    return {}


def _read_tu(files: BenchmarkFolder) -> EdgeList:
    sizes = _sizes(files)
    nodes = int(sizes.sum())
    edges = from_edge_index(files.whole("A", 2).T - 1, None, nodes)
    # As in PyG: the nodes' attributes, and then their labels as indicators.
    attributes, labels = (files.numbers(f"node_{part}", nodes) for part in ("attributes", "labels"))
    blocks = [] if attributes is None else [attributes]
    for column in () if labels is None else labels.T:
        require_room(nodes * len(values := np.unique(column)))
        blocks.append(column[:, None] == values)
    types = files.numbers("edge_labels", len(edges.sources))
    edges = replace(
        edges,
        names=np.arange(1, nodes + 1),
        features=np.hstack(blocks, dtype=np.float32) if blocks else None,
        types=None if types is None else Categories.of(_labels(types[:, :1])),
    )
    return _as_collection(edges, sizes, files.numbers("edge_attributes", len(edges.sources)))


def _read_ogb(files: BenchmarkFolder) -> EdgeList:
    sizes, counts = _sizes(files), files.whole("num-edge-list", 1)[:, 0]
    nodes, pairs = int(sizes.sum()), files.whole("edge", 2)
    if len(counts) != len(sizes) or counts.min() < 0 or counts.sum() != len(pairs):
        raise PassbandError("num-edge-list does not agree with the other files")
    # The ids restart in each graph.
    shifts = np.repeat(np.cumsum(sizes) - sizes, counts)
    labels = files.numbers("node-label", nodes)
    edges = replace(
        from_edge_index(pairs.T + shifts, None, nodes),
        features=files.numbers("node-feat", nodes),
        labels=None if labels is None else _labels(labels),
        masks=None if labels is None else _masks(files, nodes),
    )
    return _as_collection(edges, sizes, files.numbers("edge-feat", len(pairs)))


def _sizes(files: BenchmarkFolder) -> Array:
    """Each graph's number of nodes."""
    if files.prefix:
        member = files.whole("graph_indicator", 1)[:, 0]
        if member[0] != 1 or not np.isin(np.diff(member), (0, 1)).all():
            raise PassbandError("the graph indicator must count the graphs in order, from 1")
        return np.bincount(member)[1:]
    sizes = files.whole("num-node-list", 1)[:, 0]
    if sizes.min() < 1:
        raise PassbandError("num-node-list has a graph without nodes")
    check_size(int(sizes.sum(dtype=np.float64)), 0)
    return sizes


def _as_collection(edges: EdgeList, sizes: Array, values: Array | None) -> EdgeList:
    offsets = np.r_[0, np.cumsum(sizes)]
    graphs = [np.searchsorted(offsets, end, "right") for end in (edges.sources, edges.targets)]
    if len(crossing := np.flatnonzero(graphs[0] != graphs[1])):
        raise PassbandError(f"edge {crossing[0] + 1:,} joins two graphs")
    columns = () if values is None else values.T
    named = {f"edge feature {number}": column for number, column in enumerate(columns, 1)}
    return replace(edges, offsets=offsets, attributes=Attributes(named), edge_features=(*named,))


def _masks(files: BenchmarkFolder, count: int) -> dict[str, Array] | None:
    """OGB lists the positions in each part under split/NAME."""
    found = list(files.folder.parent.glob(f"split/*/train{files.suffix}"))
    if len(found) != 1:
        return None
    split = BenchmarkFolder(found[0].parent, "", files.suffix)
    parts = {part: split.whole(name, 1) for part, name in _OGB_PARTS.items()}
    return {part: np.isin(np.arange(count), members) for part, members in parts.items()}


def _labels(values: Array) -> Array:
    """Whole numbers are classes. In one column of them, a gap is -1."""
    if values.shape[1] > 1:
        return values.astype(np.int64) if _is_whole(values) else values
    filled = np.nan_to_num(values[:, 0], nan=-1)
    return filled.astype(np.int64) if _is_whole(filled) else values[:, 0]


def _is_whole(values: Array) -> bool:
    return bool((np.abs(values) < 2**53).all() and (values == values.round()).all())


def _numbers(file: Path, rows: int | None) -> Array:
    # An empty line is a missing label, so it counts as a row.
    with parsing(f"numbers in {file.name}"):
        table = arrow_csv.read_csv(
            pa.py_buffer(read_bytes(file)),
            arrow_csv.ReadOptions(autogenerate_column_names=True),
            arrow_csv.ParseOptions(ignore_empty_lines=rows is None),
        )
        columns = (column.cast("float64").fill_null(np.nan) for column in table.columns)
        values = np.column_stack(list(map(to_numpy, columns)))
    if rows is not None and (len(values) < rows or not np.isnan(values[rows:]).all()):
        raise PassbandError(f"{file.name} has {len(values):,} rows, and should have {rows:,}")
    return values[:rows]
