"""One string for any task: a file, a built-in graph or a named data set."""

from os import PathLike
from pathlib import Path
from typing import Any

from passband.data.bandclass import bandclass
from passband.data.sources import open_named, refuse_file_options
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
    options = {name: value for name, value in (edge_options or {}).items() if value is not None}
    file_options = {"nodes": nodes, "label": label, **options}
    if str(source).lower() == "bandclass" and not Path(source).is_file():
        refuse_file_options(str(source), file_options)
        task = bandclass()
    elif (named := open_named(str(source), data_dir, file_options)) is not None:
        task = Task(named, regression=regression, name=str(source))
    else:
        from passband.data.labelled import read_labelled  # Named data needs no table reader.

        file, table = Path(source).expanduser(), None if nodes is None else Path(nodes).expanduser()
        found = read_labelled(file, table, label, regression, isolated, **options)
        task = Task(**found, regression=regression, name=file.name)
    given = {
        "nodes": nodes and str(nodes),
        "label": label,
        "regression": regression,
        "isolated": isolated or None,
        "data_dir": data_dir and str(data_dir),
        "edge_options": options or None,
    }
    task.origin = str(source), {name: value for name, value in given.items() if value is not None}
    return task


def as_task(data: Any) -> Task:
    if isinstance(data, Task):
        return data
    return read_task(data) if isinstance(data, str | PathLike) else Task(data)
