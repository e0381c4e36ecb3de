"""What each column of a user's tables was taken to mean."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from passband.base.errors import unknown_name
from passband.base.text_table import TextTable

Role = Literal[
    "id", "source", "target", "weight", "type", "time", "label", "split", "graph", "feature",
    "ignored",
]  # fmt: skip
# A table names this many columns of one role and encoding, and counts the rest.
_MOST_NAMED = 6


class Column(NamedTuple):
    """
    Attributes:
        table: "edges" or "nodes", or the name of a type of edge or a kind of node.
        encoding: How it is used, such as "12 categories"; or why it is ignored.
    """

    table: str
    name: str
    role: Role
    encoding: str = ""


class Columns:
    """Each column's role and encoding. It prints as a table, and ``columns[name]`` gives one."""

    def __init__(self, columns: Iterable[Column] = ()) -> None:
        self._columns = tuple(columns)

    def __iter__(self) -> Iterator[Column]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __getitem__(self, name: str) -> Column:
        """If an edge table and a node table share the name, the node table's."""
        by_name = {column.name: column for column in self._columns}
        if name not in by_name:
            raise unknown_name("column", name, by_name)
        return by_name[name]

    def table(self) -> TextTable:
        """Columns that are read alike share a row, so that a wide table stays short."""
        groups: dict[tuple[str, str, str], list[str]] = {}
        for column in self._columns:
            groups.setdefault((column.table, column.role, column.encoding), []).append(column.name)
        rows = [[table, _named(names), *rest] for (table, *rest), names in groups.items()]
        return TextTable(["table", "column", "role", "read as"], rows, range(0))

    def __str__(self) -> str:
        return str(self.table()) if self._columns else "no columns were read"

    __repr__ = __str__


def _named(names: list[str]) -> str:
    if len(names) <= _MOST_NAMED:
        return ", ".join(names)
    return f"{', '.join(names[: _MOST_NAMED - 2])} and {len(names) - _MOST_NAMED + 2:,} more"
