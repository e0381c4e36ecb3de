"""Node tables from wherever users keep them: files, DataFrames, or a graph's own attributes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.data.column_choices import ColumnChoices
from passband.data.files import as_source, is_frame, opened, read_table
from passband.data.node_ids import ID_WORDS
from passband.data.table import Table, is_number, plain
from passband.data.table_labels import LABEL_WORDS
from passband.data.typed_columns import from_objects


@dataclass(frozen=True, eq=False)
class NodeSource:
    """
    Attributes:
        title: What errors call it.
        is_indexed: Whether it is a ``DataFrame`` whose index is 0, 1, 2, ...
        is_in_order: Whether the rows are the graph's nodes, so that there is nothing to join.
    """

    table: Table
    title: str
    is_indexed: bool = False
    is_in_order: bool = False

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except PassbandError as error:
            raise type(error)(f"{self.title}: {error}") from None

    def with_header(self, known: Any) -> NodeSource:
        """A first row that names no node, and whose words never come up again, is a header."""
        table = self.table
        if table.header is not None or len(table.columns[0]) < 2:
            return self
        first = [cells[0].as_py() or "" for cells in table.columns]
        numbers = [cell for cell in first if is_number(cell)]
        # pandas heads the columns of an array 0, 1, 2, ...
        is_counted = len(numbers) > 1 and numbers == list(map(str, range(len(numbers))))
        words = [
            (cell, c) for cell, c in zip(first, table.columns, strict=True) if cell not in numbers
        ]
        if not words or (numbers and not is_counted):
            return self
        names_a_node = pc.any(pc.is_in(known.cast("string"), pa.array([w for w, _ in words])))
        recurs = any(pc.any(pc.equal(cells[1:], word)).as_py() for word, cells in words)
        if names_a_node.as_py() or recurs:
            return self
        return replace(self, table=table.under_first_row())


def open_nodes(
    nodes: Any, choices: ColumnChoices, encoding: str | None = None
) -> dict[str | None, NodeSource]:
    """From None, a path, a ``DataFrame``, or a dict from kinds of node to those."""
    named = {plain(str(name).rpartition(".")[2]) for name in (*choices.of_nodes, *choices.ignore)}
    is_header = partial(_is_header, {name for name in named if name and not name.isdigit()})
    found: dict[str | None, NodeSource] = {}
    for kind, given in nodes.items() if isinstance(nodes, Mapping) else [(None, nodes)]:
        if given is None:
            continue
        with opened(source := as_source(given)):
            table = read_table(source, is_header, encoding=encoding)
        if is_frame(source):
            title = "the nodes' DataFrame" if kind is None else f"the DataFrame of {kind!r}"
            found[kind] = NodeSource(table, title, has_plain_index(source))
        else:
            found[kind] = NodeSource(table, str(source))
    return found


def has_plain_index(frame: Any) -> bool:
    index = frame.index
    is_numbered = index.names == [None] and index.dtype.kind in "iu"
    return bool(is_numbered and np.array_equal(index, np.arange(len(index))))


def from_attributes(attributes: Mapping[str, Array]) -> NodeSource:
    columns = [(name, as_cells(values)) for name, values in attributes.items()]
    return NodeSource(Table.from_columns(columns), "the nodes' attributes", is_in_order=True)


def as_cells(values: Array) -> Any:
    if values.ndim > 1:
        rows = values.reshape(len(values), -1)
        return pa.chunked_array([pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])])
    if values.dtype.kind in "biufM":
        return pa.chunked_array([pa.array(values, from_pandas=True)])
    return from_objects(values.tolist())


def _is_header(named: set[str], cells: list[str], below: set[str]) -> bool:
    # A lone letter, such as the y of y and n, is as often a value as a heading.
    words = {word for word in (*ID_WORDS, *LABEL_WORDS, *named) if len(word) > 1}
    has_word = any(plain(cell) in words and cell not in below for cell in cells)
    return has_word and len(cells) > 1 and not is_number(cells[0])
