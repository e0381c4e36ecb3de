"""The role of each column of a node table: what the user said, or else what alone is plausible."""

from dataclasses import dataclass
from typing import Any

from passband.base.errors import PassbandError
from passband.base.words import listed
from passband.data.column_choices import ColumnChoices, locate
from passband.data.node_ids import find_id, holds_row_numbers
from passband.data.split_columns import find_split
from passband.data.table import Table
from passband.data.table_labels import guess_label


@dataclass(frozen=True)
class Roles:
    """Columns by their positions.

    Attributes:
        id: None if the rows are in the order of the nodes' numbers.
        features: Those that remain, some of which may yet turn out to be useless.
        insisted: The features that the user named, which are used whatever they look like.
        ignored: With the reason for each.
    """

    id: int | None
    label: int | None
    time: int | None
    graph: int | None
    split: dict[str, int]
    features: list[int]
    categorical: list[int]
    insisted: list[int]
    ignored: dict[int, str]


def assign_roles(
    table: Table, kind: str | None, choices: ColumnChoices, known: Any, is_indexed: bool
) -> Roles:
    """
    Args:
        known: The names of the graph's nodes; None if the rows are those nodes, in order.
        is_indexed: Whether the table is a ``DataFrame`` whose index is 0, 1, 2, ...
    """
    ids, labels, times, ignored, features, categorical = (
        locate(table, kind, names)
        for names in (
            *(choices.id, choices.labels, choices.times),
            *(choices.ignore, choices.features, choices.categorical),
        )
    )
    insisted = features + categorical
    if len(ids) > 1:
        raise PassbandError(f"only one of {listed(list(map(table.title, ids)))} can be the id")
    groups = {"the id": ids, "the label": labels, "ignored": ignored, "a feature": insisted}
    for column in {*ids, *labels, *ignored} if not choices.are_lenient else ():
        if len(both := [role for role, columns in groups.items() if column in columns]) > 1:
            raise PassbandError(f"the column {table.title(column)} cannot be {listed(both)}")
    taken = {*ids, *labels, *times, *ignored, *insisted}

    def free() -> list[int]:
        return [column for column in range(len(table.columns)) if column not in taken]

    split = find_split(table, free())
    graph = table.find(("graph", "graphid"))
    graph = graph if graph in free() and kind is None else None
    taken |= {*split.values(), *([] if graph is None else [graph])}
    node = ids[0] if ids else None if known is None else find_id(table, free(), known, is_indexed)
    taken |= set() if node is None else {node}

    reasons = dict.fromkeys(ignored, "as asked")
    reasons |= {column: "row numbers" for column in free() if holds_row_numbers(table, column)}
    taken |= reasons.keys()
    label = guess_label(table, free()) if choices.label is None else next(iter(labels), None)
    others = [column for column in free() if column != label]
    if choices.features:
        reasons |= dict.fromkeys(others, "not among the features")
    used = sorted({*insisted, *([] if choices.features else others)})
    time = next(iter(times), None)
    return Roles(node, label, time, graph, split, used, categorical, insisted, reasons)
