"""One string for any graph: a file, a built-in graph or a named data set."""

from pathlib import Path
from typing import Any

from passband.base import spec
from passband.base.errors import PassbandError, unknown_name
from passband.data.datasets import DATASETS, pyg_dataset
from passband.graph.generators import GENERATORS
from passband.graph.graph import Graph, as_graph


def open_graph(text: str, data_dir: Path | None = None, **file_options: Any) -> Graph:
    """The graph that ``text`` stands for."""
    if (named := open_named(text, data_dir, file_options)) is not None:
        return as_graph(named)
    from passband.data.reading import read_graph  # Built-in graphs need no table reader.

    return read_graph(text, **file_options)


def open_named(text: str, data_dir: Any, file_options: dict[str, Any]) -> Any:
    """A built-in graph or PyG's data set; or None for a file, which comes first."""
    name, path = spec.name_of(text), Path(text)
    is_named = name in GENERATORS or text.lower() in DATASETS
    if path.is_file() or (not is_named and (path.exists() or path.suffix or path.name != text)):
        return None
    if not is_named:
        raise unknown_name("file or graph", text, [*GENERATORS, *DATASETS])
    refuse_file_options(text, file_options)
    if name in GENERATORS:
        return spec.build(text, GENERATORS, "graph")
    return pyg_dataset(text, data_dir)


def refuse_file_options(name: str, file_options: dict[str, Any]) -> None:
    if given := [option for option, value in file_options.items() if value is not None]:
        raise PassbandError(f"{name} is not a file, so the option {given[0]!r} does not apply")
