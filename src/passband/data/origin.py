"""Where a task came from, and how its files were read."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, NotRequired, TypedDict


class EdgeOptions(TypedDict, total=False):
    """The options of ``read_graph`` for a file of edges."""

    source: str | int | None
    target: str | int | None
    weight: str | int | bool | None
    header: bool | None
    key: str | None
    type: str | int | None
    time: str | int | None
    bipartite: bool | Sequence[str] | None
    encoding: str | None


class Reading(TypedDict):
    """What a run stores in order to read new data in the same way. It holds no path."""

    label: str | int | None
    """The column that held the labels, whether the user named it or not."""
    edge_options: EdgeOptions
    id: NotRequired[list[str | int]]
    """Each node table's column of ids, likewise."""
    ignore: NotRequired[list[str | int]]
    sides: NotRequired[list[str]]
    """The names that the user gave to the two kinds of a bipartite table."""


class Origin(NamedTuple):
    """``read_task(source, **arguments)`` gives the task again.

    The source and the nodes are each a path, ``FRAME`` for a DataFrame, or a dict of those.
    """

    source: Any
    arguments: dict[str, Any]
    reading: Reading

    @property
    def files(self) -> list[str]:
        """For a table inside an archive or a workbook, that is the file."""
        paths = (Path(path).expanduser() for path in self._tables() if isinstance(path, str))
        return [str(p.resolve()) for path in paths for p in (path, *path.parents) if p.is_file()]

    @property
    def has_frames(self) -> bool:
        return FRAME in self._tables()

    def _tables(self) -> list[Any]:
        given = self.source, self.arguments.get("nodes")
        return [t for own in given for t in (own.values() if isinstance(own, Mapping) else [own])]


FRAME = ...
"""Stands for a DataFrame in an ``Origin``."""
