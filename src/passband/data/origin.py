"""Where a task came from, and how its files were read."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypedDict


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


class Origin(NamedTuple):
    """``read_task(source, **arguments)`` gives the task again."""

    source: str
    arguments: dict[str, Any]
    reading: Reading

    @property
    def files(self) -> list[str]:
        paths = (Path(p).expanduser() for p in (self.source, self.arguments.get("nodes")) if p)
        return [str(path.resolve()) for path in paths if path.is_file()]
