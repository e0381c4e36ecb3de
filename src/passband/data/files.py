"""Opening users' files, and naming the file in whatever goes wrong with it."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from passband.base.errors import PassbandError
from passband.base.memory import require_memory
from passband.data.layout import IsHeader
from passband.data.table import Table
from passband.data.text import parse_text

# Reading takes at least this many times the memory of the contents.
_READING_FACTOR = 3
_CHUNK = 2**24
_COMPRESSED = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_REFUSED = {
    (".pkl", ".pickle", ".gpickle", ".pt", ".pth"): (
        "pickles can run code, so passband never opens them; load it yourself and pass it to Graph"
    ),
    (".xlsx", ".xls", ".ods"): "save the sheet as CSV",
    (".zip", ".tar", ".tgz", ".xz", ".7z"): "unpack the archive first",
    (".json", ".gexf", ".net", ".dot", ".adjlist"): (
        "this format is not read; save the graph as an edge list, GraphML, GML or Matrix Market"
    ),
}


def format_of(path: Path) -> str:
    """The file's extension, under any that marks compression."""
    return (path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path).suffix.lower()


@contextmanager
def opened(path: Path) -> Iterator[None]:
    """Check that there is something to read, and put the file's name in errors."""
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file")
    try:
        if path.is_dir():
            raise PassbandError("this is a folder, not a file")
        if path.is_file() and path.stat().st_size == 0:
            raise PassbandError("the file is empty")
        for formats, advice in _REFUSED.items():
            if format_of(path) in formats:
                raise PassbandError(advice)
        yield
    except PassbandError as error:
        raise type(error)(f"{path}: {error}") from None
    except UnicodeDecodeError:
        raise PassbandError(f"{path}: this is not UTF-8 text; save it as UTF-8") from None


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Turn whatever another library's parser raises on a damaged file into a PassbandError."""
    try:
        yield
    except (PassbandError, PermissionError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split()) or type(error).__name__
        raise PassbandError(f"cannot read this as {what}: {cause}") from None


def require_room(size: float) -> None:
    """Refuse contents of this many bytes, before they are read, if memory would run out."""
    require_memory(_READING_FACTOR * size, f"reading {size / 1e9:,.1f} GB of contents")


def read_bytes(path: Path) -> bytes:
    codec = _COMPRESSED.get(path.suffix.lower())
    require_room(path.stat().st_size)
    if codec is None:
        return path.read_bytes()
    unpacked = io.BytesIO()
    with parsing(f"a {path.suffix} file"), pa.input_stream(path, codec) as stream:
        while unpacked.write(stream.read(_CHUNK)):
            require_room(unpacked.tell())
    return unpacked.getvalue()


def read_table(path: Path, is_header: IsHeader, has_header: bool | None = None) -> Table:
    if format_of(path) not in (".parquet", ".pq"):
        return parse_text(read_bytes(path), is_header, has_header)
    from pyarrow import parquet  # A slow import that text files do not need.

    with parsing("Parquet"):
        file = parquet.ParquetFile(path)
        require_room(4.0 * file.metadata.num_rows * file.metadata.num_columns)
        table = file.read()
    is_text = pa.types.is_dictionary, pa.types.is_large_string, pa.types.is_string_view
    columns = [
        column.cast("string") if any(test(column.type) for test in is_text) else column
        for column in table.columns
    ]
    return Table(columns, table.column_names, lambda record: record + 1)
