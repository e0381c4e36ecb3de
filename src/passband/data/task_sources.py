"""One string for any task: a file, a built-in graph or a named data set."""

from os import PathLike
from pathlib import Path
from typing import Any

from passband.data.bandclass import bandclass
from passband.data.sources import open_named
from passband.data.task import Task


def read_task(
    source: str | PathLike[str],
    nodes: str | PathLike[str] | None = None,
    *,
    label: str | int | None = None,
    regression: bool | None = None,
    isolated: bool = False,
    data_dir: str | PathLike[str] | None = None,
    edge_options: dict[str, Any] | None = None,
) -> Task:
    """A named data set, a built-in graph, or a graph file with its node table.

    Args:
        label: The node table's column of labels.
        isolated: Labelled nodes that no edge mentions are isolated nodes, and no mistake.
        edge_options: Those of ``read_graph``: ``source``, ``target``, ``weight`` and so on.
    """
    options = edge_options or {}
    if str(source).lower() == "bandclass" and nodes is None and not Path(source).is_file():
        return bandclass()
    named = open_named(str(source), data_dir, {"nodes": nodes, "label": label, **options})
    if named is not None:
        return Task(named, regression=regression, name=str(source))
    from passband.data.labelled import read_labelled  # Named data needs no table reader.

    file, table = Path(source).expanduser(), None if nodes is None else Path(nodes).expanduser()
    found = read_labelled(file, table, label, regression, isolated, **options)
    return Task(**found, regression=regression, name=file.name)


def as_task(data: Any) -> Task:
    if isinstance(data, Task):
        return data
    return read_task(data) if isinstance(data, str | PathLike) else Task(data)
