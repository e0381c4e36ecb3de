"""What node tables gave a graph. It travels as the graph's ``node_attributes``."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from passband.base.arrays import Array
from passband.data.encoding.stored import Encoding
from passband.data.encoding.tables import RawColumns
from passband.data.table import Table
from passband.data.table_attributes import attributes_from_table
from passband.graph.attributes import Attributes
from passband.graph.columns import Column


@dataclass(frozen=True, eq=False, repr=False)
class NodeData(Attributes):
    """As a mapping it has the tables' columns in the order of the nodes. So are its arrays.

    Attributes:
        features: What the ``encoding`` makes of the ``tables``.
        graph_ids: Each node's graph, in a collection.
        label, ids: The columns that held the labels and each table's ids, as options name them.
    """

    count: int
    tables: list[RawColumns]
    columns: list[Column]
    encoding: Encoding | None
    features: Any
    labels: Array | None
    masks: dict[str, Array]
    times: Array | None
    graph_ids: Array | None
    label: str | int | None
    ids: list[str | int]

    def __post_init__(self) -> None:
        lazy = {
            name if raw.kind is None else f"{raw.kind}.{name}": partial(
                _by_node, raw, name, self.count
            )
            for raw in self.tables
            for name in raw.cells
        }
        object.__setattr__(self, "_columns", lazy)

    def reordered(self, order: Array) -> NodeData:
        """For the graph whose node i is this one's node ``order[i]``."""
        place = np.argsort(order)
        own = {name: getattr(self, name) for name in ("features", "labels", "times", "graph_ids")}
        return replace(
            self,
            tables=[replace(raw, nodes=place[raw.nodes]) for raw in self.tables],
            masks={part: mask[order] for part, mask in self.masks.items()},
            **{name: values[order] for name, values in own.items() if values is not None},
        )


def _by_node(raw: RawColumns, name: str, count: int) -> Array:
    rows = np.full(count, -1)
    rows[raw.nodes] = np.arange(len(raw.nodes))
    cells = raw.cells[name].take(pa.array(rows, mask=rows < 0))
    return attributes_from_table(Table([cells], [name], int, raw.delimiter), [0])[name]
