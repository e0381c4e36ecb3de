"""One way in for any task: files, DataFrames, a built-in graph or a named data set."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from passband.base.errors import unknown_name
from passband.data.bandclass import bandclass
from passband.data.column_choices import ColumnChoices, ColumnName, ColumnNames, as_names
from passband.data.encoding.stored import Encoding
from passband.data.origin import FRAME, EdgeOptions, Origin, Reading
from passband.data.sources import open_named, refuse_file_options
from passband.data.task import Task

type FilePath = str | PathLike[str]


def read_task(
    source: Any,
    nodes: Any = None,
    *,
    label: ColumnName | Literal[False] | None = None,
    id: ColumnNames | Mapping[str, ColumnName] = None,
    ignore: ColumnNames = None,
    features: ColumnNames = None,
    categorical: ColumnNames = None,
    time: ColumnName | None = None,
    bipartite: bool | tuple[str, str] | None = None,
    encoding: str | None = None,
    regression: bool | None = None,
    isolated: bool = False,
    data_dir: FilePath | None = None,
    edge_options: EdgeOptions | None = None,
) -> Task:
    """A named data set, a built-in graph, or a graph with its node tables.

    A table is a path or a ``DataFrame``. Columns go by name, or by position from 1. The task's
    ``columns`` show what each was taken to mean.

    Args:
        source: It may be a NetworkX graph. For several kinds of node, a dict from
            ``(source kind, relation, target kind)`` to edge tables.
        nodes: A table of features and labels, or a dict from kinds of node to such tables.
        label: The column of labels, or the node attribute. False says that there is none.
        id: The column that names the nodes.
        ignore: Columns to leave out, of nodes or of edges.
        features: The only columns that are features. They are used whatever they look like.
        categorical: Columns of numbers that are codes, and no quantities.
        time: The column, of nodes or edges or both, by which the task is split.
        bipartite: Whether the edges' two ends are different kinds of node; or those kinds' names.
        encoding: That of text files, if it is not UTF-8.
        regression: Whether numbers as labels are values, and not classes.
        isolated: Labelled nodes that no edge mentions are isolated nodes, and no mistake.
        edge_options: Those of ``read_graph``: ``source``, ``target``, ``weight`` and so on.
    """
    options = _given(edge_options) | _given(
        {"time": time, "bipartite": bipartite, "encoding": encoding}
    )
    lists = {"id": id, "ignore": ignore, "features": features, "categorical": categorical}
    names: dict[str, Any] = {option: as_names(option, given) for option, given in lists.items()}
    as_names("label", None if label is False or label is None else [label])
    said = {"label": label} | {option: list(given) or None for option, given in names.items()}
    reading = _reading(options)
    task = _read_named(source, data_dir, regression, {"nodes": nodes, **said}, options)
    if task is None:
        from passband.data.labelled import read_labelled  # Named data needs no table reader.

        choices = ColumnChoices(
            label=label, time=options.get("time"), regression=regression, **names
        )
        found, data = read_labelled(source, nodes, choices, options, isolated)
        task = Task(**found, regression=regression, name=_title(source))
        task.is_timed = choices.time is not None
        if data is not None:
            reading |= {"label": data.label, "id": data.ids}
        if names["ignore"]:
            reading["ignore"] = list(names["ignore"])
    given = {
        "nodes": _paths(nodes),
        **said,
        "regression": regression,
        "isolated": isolated or None,
        "data_dir": data_dir and str(data_dir),
        "edge_options": options or None,
    }
    task.origin = Origin(_paths(source), _given(given), reading)
    return task


def read_like(
    reading: Reading,
    encoding: Encoding | None,
    source: Any,
    nodes: Any = None,
    *,
    label: ColumnName | None = None,
    id: ColumnNames | Mapping[str, ColumnName] = None,
    ignore: ColumnNames = None,
    data_dir: FilePath | None = None,
    edge_options: EdgeOptions | None = None,
) -> Task:
    """New data to predict for, read as earlier data was, except where an argument says otherwise.

    The earlier data's column of labels is passed over, and may be absent.
    """
    options = _given(edge_options)
    said = {"nodes": nodes, "label": label, "id": id, "ignore": ignore}
    task = _read_named(source, data_dir, None, said, options)
    earlier = reading["edge_options"].copy()
    if "sides" in reading:
        earlier["bipartite"] = tuple(reading["sides"])
    if task is None:
        from passband.data.labelled import read_labelled

        blocks = encoding["kinds"] if encoding else []
        used = [code["name"] for block in blocks for code in block["columns"]]
        passed_over = reading["label"] if label is None else label
        choices = ColumnChoices(
            id=as_names("id", id) or tuple(reading.get("id", ())),
            label=False if passed_over is None and encoding else passed_over,
            ignore=as_names("ignore", ignore) or tuple(reading.get("ignore", ())),
            time=(earlier | options).get("time"),
            # A feature that is called "graph" must not make a collection of the new data.
            categorical=tuple(name for name in used if name.lower().startswith("graph")),
            are_lenient=True,
            required=(*as_names("id", id), *as_names("label", label)),
        )
        found, _ = read_labelled(
            source, nodes, choices, options, True, earlier_options=earlier, encoding=encoding
        )
        task, options = Task(**found, name=_title(source)), earlier | options
    task.origin = Origin(_paths(source), {}, _reading(options))
    return task


def as_task(data: Any) -> Task:
    """A ``DataFrame`` is a table of edges, and a pair is ``(edges, nodes)``."""
    if isinstance(data, Task):
        return data
    if isinstance(data, tuple) and len(data) == 2 and all(map(_is_table, data)):
        return read_task(*data)
    return read_task(data) if _is_table(data) else Task(data)


def _is_table(data: Any) -> bool:
    is_tables = isinstance(data, dict) and bool(data) and all(map(_is_table, data.values()))
    return is_tables or isinstance(data, str | PathLike) or hasattr(data, "iloc")


def _read_named(
    source: Any,
    data_dir: FilePath | None,
    regression: bool | None,
    of_nodes: dict[str, Any],
    of_edges: dict[str, Any],
) -> Task | None:
    """None if the source is a file or a table."""
    for name in of_edges.keys() - EdgeOptions.__annotations__.keys():
        raise unknown_name("edge option", name, EdgeOptions.__annotations__)
    if not isinstance(source, str | PathLike):
        return None
    if str(source).lower() == "bandclass" and not Path(source).is_file():
        refuse_file_options(str(source), of_nodes | of_edges)
        return bandclass()
    named = open_named(str(source), data_dir, of_nodes | of_edges)
    return None if named is None else Task(named, regression=regression, name=str(source))


def _given(options: Any) -> Any:
    return {name: value for name, value in (options or {}).items() if value is not None}


def _reading(options: Any) -> Reading:
    """In the types that JSON gives back."""
    if isinstance(sides := options.get("bipartite"), tuple | list):
        return {"label": None, "edge_options": options | {"bipartite": True}, "sides": list(sides)}
    return {"label": None, "edge_options": options}


def _paths(given: Any) -> Any:
    if isinstance(given, Mapping):
        return {key: _paths(each) for key, each in given.items()}
    return str(given) if isinstance(given, str | PathLike) else None if given is None else FRAME


def _title(source: Any) -> str:
    if isinstance(source, Mapping):
        return ", ".join(relation for _, relation, _ in source)
    return Path(source).name if isinstance(source, str | PathLike) else "edges"
