"""One string for any task: a file, a built-in graph or a named data set."""

from os import PathLike
from pathlib import Path
from typing import Any

from passband.base.errors import unknown_name
from passband.data.bandclass import bandclass
from passband.data.origin import EdgeOptions, Origin, Reading
from passband.data.sources import open_named, refuse_file_options
from passband.data.task import Task

FilePath = str | PathLike[str]


def read_task(
    source: FilePath,
    nodes: FilePath | None = None,
    *,
    label: str | int | None = None,
    regression: bool | None = None,
    isolated: bool = False,
    data_dir: FilePath | None = None,
    edge_options: EdgeOptions | None = None,
) -> Task:
    """A named data set, a built-in graph, or a graph file with its node table.

    Args:
        label: The node table's column of labels.
        isolated: Labelled nodes that no edge mentions are isolated nodes, and no mistake.
        edge_options: Those of ``read_graph``: ``source``, ``target``, ``weight`` and so on.
    """
    options = _given(edge_options)
    reading: Reading = {"label": label, "edge_options": options}
    task = _read_named(source, data_dir, regression, {"nodes": nodes, "label": label, **options})
    if task is None:
        from passband.data.labelled import read_labelled  # Named data needs no table reader.

        file = Path(source).expanduser()
        found, reading["label"] = read_labelled(
            file, _path(nodes), label, regression, isolated, options
        )
        task = Task(**found, regression=regression, name=file.name)
    given = {
        "nodes": nodes and str(nodes),
        "label": label,
        "regression": regression,
        "isolated": isolated or None,
        "data_dir": data_dir and str(data_dir),
        "edge_options": options or None,
    }
    task.origin = Origin(str(source), _given(given), reading)
    return task


def read_like(
    reading: Reading,
    source: FilePath,
    nodes: FilePath | None = None,
    *,
    label: str | int | None = None,
    data_dir: FilePath | None = None,
    edge_options: EdgeOptions | None = None,
) -> Task:
    """New data to predict for, read as earlier data was, except where an argument says otherwise.

    The earlier data's column of labels is passed over, and may be absent.
    """
    options = _given(edge_options)
    task = _read_named(source, data_dir, None, {"nodes": nodes, "label": label, **options})
    if task is None:
        from passband.data.labelled import read_labelled
        from passband.data.reading import applicable

        file = Path(source).expanduser()
        options = applicable(reading["edge_options"], file) | options
        passed_over = reading["label"] if label is None else label
        found, _ = read_labelled(file, _path(nodes), None, None, True, options, passed_over)
        task = Task(**found, name=file.name)
    task.origin = Origin(str(source), {}, {"label": None, "edge_options": options})
    return task


def as_task(data: Any) -> Task:
    if isinstance(data, Task):
        return data
    return read_task(data) if isinstance(data, str | PathLike) else Task(data)


def _read_named(
    source: FilePath, data_dir: FilePath | None, regression: bool | None, options: dict[str, Any]
) -> Task | None:
    """None if the source is a file."""
    for name in options.keys() - {"nodes", "label", *EdgeOptions.__annotations__}:
        raise unknown_name("edge option", name, EdgeOptions.__annotations__)
    if str(source).lower() == "bandclass" and not Path(source).is_file():
        refuse_file_options(str(source), options)
        return bandclass()
    named = open_named(str(source), data_dir, options)
    return None if named is None else Task(named, regression=regression, name=str(source))


def _given(options: Any) -> Any:
    return {name: value for name, value in (options or {}).items() if value is not None}


def _path(path: FilePath | None) -> Path | None:
    return None if path is None else Path(path).expanduser()
