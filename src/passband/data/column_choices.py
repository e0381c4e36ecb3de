"""What the user has said about the columns of node tables."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from passband.base.errors import PassbandError

if TYPE_CHECKING:
    from passband.data.table import Table

type ColumnName = str | int
type ColumnNames = ColumnName | Iterable[ColumnName] | None


@dataclass(frozen=True)
class ColumnChoices:
    """Columns go by name, or by position from 1. "paper.year" is one of the kind "paper" alone.

    Attributes:
        label: With False there is none, and with None it is guessed.
        features: If there are any, no other column is a feature.
        are_lenient: Whether a table may lack these columns, as new data may lack earlier data's.
        required: Those that it may not lack even then.
    """

    id: tuple[ColumnName, ...] = ()
    label: ColumnName | Literal[False] | None = None
    ignore: tuple[ColumnName, ...] = ()
    features: tuple[ColumnName, ...] = ()
    categorical: tuple[ColumnName, ...] = ()
    time: ColumnName | None = None
    regression: bool | None = None
    are_lenient: bool = False
    required: tuple[ColumnName, ...] = ()

    @property
    def labels(self) -> tuple[ColumnName, ...]:
        return () if self.label is None or self.label is False else (self.label,)

    @property
    def times(self) -> tuple[ColumnName, ...]:
        """A position is always one in the edge table."""
        return () if self.time is None or str(self.time).isdigit() else (self.time,)

    @property
    def needed(self) -> tuple[ColumnName, ...]:
        return self.required if self.are_lenient else self.of_nodes

    @property
    def of_nodes(self) -> tuple[ColumnName, ...]:
        """Those that no edge table can have in a node table's place."""
        return (*self.id, *self.labels, *self.features, *self.categorical)


def as_names(option: str, given: ColumnNames | Mapping[str, ColumnName]) -> tuple[ColumnName, ...]:
    """From one column, several, or a dict from kinds of node to a column of each."""
    if isinstance(given, Mapping):
        return tuple(f"{kind}.{name}" for kind, name in given.items())
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    names: list[Any] = [] if given is None else list(given) if is_several else [given]  # type: ignore[arg-type]
    for name in names:
        if isinstance(name, bool) or not (isinstance(name, str) or hasattr(name, "__index__")):
            raise PassbandError(f"{option} takes the names of columns, not {type(name).__name__}")
    return tuple(name if isinstance(name, str) else int(name) for name in names)


def locate(table: Table, kind: str | None, names: Iterable[ColumnName]) -> list[int]:
    """Those of the columns that this table has."""
    found = []
    for name in map(str, names):
        is_whole = kind is None or name in (table.header or [])
        try:
            found.append(table.column(name if is_whole else name.removeprefix(f"{kind}.")))
        except PassbandError:
            if (table.header or []).count(name) > 1:
                raise
    return list(dict.fromkeys(found))


def require_columns(tables: Mapping[str | None, Table], names: Iterable[ColumnName]) -> None:
    for name in names:
        if any(locate(table, kind, [name]) for kind, table in tables.items()):
            continue
        if not tables:
            raise PassbandError(f"there is no column {name!r}: that needs a node table")
        titles = (t.title(c) for t in tables.values() for c in range(min(len(t.columns), 20)))
        raise PassbandError(
            f"there is no column {name!r}; the nodes' columns are {', '.join(titles)}"
        )
