"""Opening users' tables, and naming the file in whatever goes wrong with it."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa

from passband.base.errors import PassbandError
from passband.data.containers import (
    choose,
    container_of,
    data_files,
    sheet_as_csv,
    unpacked,
)
from passband.data.contents import COMPRESSED, read_bytes, read_text, require_room
from passband.data.contents import parsing as parsing
from passband.data.json_tables import json_records
from passband.data.layout import NOT_UTF8, IsHeader
from passband.data.table import Table
from passband.data.text import parse_text
from passband.data.typed_columns import stored_columns

_PARQUET = (".parquet", ".pq")
_ARROW = (".feather", ".arrow")
_JSON_LINES = (".jsonl", ".ndjson")
_REFUSED = {
    (".pkl", ".pickle", ".gpickle", ".pt", ".pth"): (
        "pickles can run code, so passband never opens them; load it yourself and pass it to Graph"
    ),
    (".xls", ".xlsb", ".ods"): "save the sheet as .xlsx or CSV",
    (".tar", ".tgz", ".xz", ".7z", ".rar"): "unpack the archive first",
    (".dot", ".gv", ".dl", ".gdf", ".tgf", ".rds", ".rdata", ".h5", ".hdf5", ".gephi"): (
        "this format is not read; save the graph as an edge list, GraphML, GML or Matrix Market"
    ),
}


def is_frame(source: object) -> bool:
    """Whether this is a pandas ``DataFrame``, judged without importing pandas."""
    return hasattr(source, "iloc") and hasattr(source, "columns")


def is_networkx(source: object) -> bool:
    return hasattr(source, "is_multigraph")


def is_in_memory(source: object) -> bool:
    return is_frame(source) or is_networkx(source)


def as_source(source: Any) -> Any:
    """A ``Path``, a ``DataFrame`` or a NetworkX graph."""
    if isinstance(source, str | PathLike):
        return Path(source).expanduser()
    if not is_in_memory(source):
        raise PassbandError(f"expected a path or a pandas DataFrame, not {type(source).__name__}")
    return source


def format_of(source: Any) -> str:
    """The file's extension, under any that marks compression. A ``DataFrame`` has none."""
    if is_in_memory(source):
        return ""
    path = Path(source)
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSED else path).suffix.lower()


@contextmanager
def opened(source: Any) -> Iterator[None]:
    """Check that there is something to read, and put the file's name in errors."""
    source = as_source(source)
    name = "the DataFrame" if is_frame(source) else "the graph" if is_networkx(source) else source
    if not is_in_memory(source) and not source.exists() and container_of(source) is None:
        raise FileNotFoundError(f"{source}: no such file")
    try:
        check_readable(source)
        yield
    except PassbandError as error:
        raise type(error)(f"{name}: {error}") from None
    except UnicodeDecodeError:
        raise PassbandError(f"{name}: {NOT_UTF8}") from None


def check_readable(source: Any) -> None:
    if not is_in_memory(source) and source.is_file() and source.stat().st_size == 0:
        raise PassbandError("the file is empty")
    for formats, advice in _REFUSED.items():
        if format_of(source) in formats:
            raise PassbandError(advice)


def read_table(
    source: Any,
    is_header: IsHeader,
    has_header: bool | None = None,
    encoding: str | None = None,
    usual_names: Collection[str] = ("nodes", "vertices"),
) -> Table:
    """A table from a path or a ``DataFrame``.

    Args:
        usual_names: Among several sheets or files, the one with such a name is the table.
    """
    if is_frame(source):
        return Table.from_frame(source)
    if is_networkx(source):
        raise PassbandError("expected a table here; a graph goes in place of the edges")
    with unpacked(as_source(source)) as path:
        if book := container_of(path):
            text, notes = sheet_as_csv(path, book, usual_names)
            table = parse_text(text, is_header, has_header, ",")
            return replace(table, notes=(*notes, *table.notes))
        files = table_files(path, usual_names)
        check_readable(max(files, key=lambda file: file.stat().st_size))  # A part may be empty.
        if format_of(files[0]) in _PARQUET:
            return _read_parquet(path, files)
        if format_of(files[0]) in _ARROW and len(files) == 1:
            return _read_arrow(files[0])
        if format_of(files[0]) in (".json", *_JSON_LINES):
            return _read_json(files, encoding)
        if len(files) > 1 and len({file.parent for file in files}) > 1:
            raise PassbandError("text in partitioned folders is not read; save it as Parquet")
        require_room(sum(file.stat().st_size for file in files))
        parts = [read_bytes(file, encoding) for file in files]
        return parse_text(b"\n".join(parts), is_header, has_header)


def table_files(path: Path, usual_names: Collection[str]) -> list[Path]:
    """The file; or in a folder, the parts that Spark or Arrow saved, or else the one to read."""
    if not path.is_dir():
        return [path]
    files = data_files(path)
    if not files:
        raise PassbandError("this is a folder without data files")
    names = [file.relative_to(path).as_posix() for file in files]

    def is_part(name: str) -> bool:
        *folders, last = name.split("/")
        is_numbered = last.startswith(("part-", "part.", "data_")) or last[0].isdigit()
        return all("=" in folder for folder in folders) and (is_numbered or bool(folders))

    if all(map(is_part, names)) and len(set(map(format_of, files))) == 1:
        return files
    return [path / choose(names, usual_names, "file")]


def _read_parquet(path: Path, files: list[Path]) -> Table:
    from pyarrow import parquet  # A slow import that text files do not need.

    with parsing("Parquet"):
        sizes = (parquet.read_metadata(file) for file in files)
        require_room(sum(4.0 * size.num_rows * size.num_columns for size in sizes))
        if len(files) == 1 and "=" not in files[0].relative_to(path).parent.name:
            with parquet.ParquetFile(files[0]) as file:
                return Table.from_columns(stored_columns(file.read()))
        from pyarrow import dataset

        parts = list(map(str, files))
        table = dataset.dataset(parts, partitioning="hive", partition_base_dir=str(path)).to_table()
        # A RangeIndex in the first part's metadata does not follow the rows into their parts.
        metadata = table.schema.pandas_metadata or {}
        stored = [each for each in metadata.get("index_columns", []) if isinstance(each, str)]
        table = table.replace_schema_metadata({"pandas": json.dumps({"index_columns": stored})})
        return Table.from_columns(stored_columns(table))


def _read_arrow(file: Path) -> Table:
    with parsing("Feather"), pa.OSFile(str(file)) as stream:
        require_room(file.stat().st_size)
        return Table.from_columns(stored_columns(pa.ipc.open_file(stream).read_all()))


def _read_json(files: list[Path], encoding: str | None) -> Table:
    with parsing("JSON"):
        records = [row for file in files for row in json_records(read_text(file, encoding).strip())]
    return Table.from_records(records)
