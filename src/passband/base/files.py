"""Writing files so that a failure leaves what was there."""

import csv
import io
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from passband.base.errors import PassbandError

FIGURE_FORMATS = ("png", "svg", "pdf")
FORMATS = (*FIGURE_FORMATS, "csv", "json", "html")
_FORMULA_MARKS = tuple("=+-@\t\r")
_ROWS_AT_ONCE = 2**14
_OUR_PARQUET = {b"written_by": b"passband"}


def output_format(path: Path, formats: tuple[str, ...] = FORMATS) -> str:
    """The format that the name asks for, once it is clear that the file can be made."""
    suffix = path.suffix.lower().lstrip(".")
    if suffix not in formats:
        raise PassbandError(f"cannot write {path}: the name must end in .{', .'.join(formats)}")
    if not path.parent.is_dir():
        raise PassbandError(f"cannot write {path}: there is no folder {path.parent}")
    if path.is_dir():
        raise PassbandError(f"cannot write {path}: it is a folder")
    if not os.access(path.parent, os.W_OK):
        raise PassbandError(f"cannot write {path}: no permission to write in {path.parent}")
    return suffix


@contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[Path]:
    """A scratch file that takes the place of ``path`` once the block has succeeded.

    A ``private`` file can be read by its owner alone, from its first byte on.
    """
    target = path.resolve()
    scratch = target.with_name(f".passband-{uuid.uuid4().hex}.part")
    try:
        scratch.touch(0o600 if private else 0o666)
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        if target.exists() and not private:
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def remove_scratch_files(folder: Path) -> None:
    """Remove those that a killed process left in this folder."""
    for leftover in folder.glob(f".passband-{'[0-9a-f]' * 32}.part"):
        leftover.unlink()


def write_csv(path: Path, table: dict[str, Any]) -> None:
    """From NumPy arrays. NaN and None leave a cell empty."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(table)
        for start in range(0, max(map(len, table.values())), _ROWS_AT_ONCE):
            columns = (_cells(column[start : start + _ROWS_AT_ONCE]) for column in table.values())
            writer.writerows(zip(*columns, strict=True))


def write_table(path: Path, columns: dict[str, Any], file_format: str | None = None) -> None:
    """As Parquet if the name ends so, and else as CSV.

    Args:
        file_format: "csv" or "parquet", for a scratch file whose name does not say.
    """
    if (file_format or path.suffix.lower().lstrip(".")) != "parquet":
        write_csv(path, columns)
        return
    import pyarrow as pa  # Slow imports that CSV does not need.
    from pyarrow import parquet

    def converted(values: Any) -> Any:
        try:
            return pa.array(values, from_pandas=True)
        except pa.ArrowException, OverflowError:
            # Names of several types, or huge numbers, are written as CSV would show them.
            return pa.array([None if v is None or v != v else str(v) for v in values.tolist()])

    table = pa.table({name: converted(values) for name, values in columns.items()})
    parquet.write_table(table.replace_schema_metadata(_OUR_PARQUET), path)


def has_header(path: Path, columns: list[str]) -> bool:
    """Whether ``write_table`` wrote this file, with exactly these columns."""
    line = io.StringIO(newline="")
    csv.writer(line).writerow(columns)
    with path.open("rb") as file:
        if file.read(4) != b"PAR1":
            file.seek(0)
            return file.read(len(start := line.getvalue().encode())) == start
    from pyarrow import ArrowException, parquet

    try:
        schema = parquet.read_schema(path)
    except ArrowException, OSError:
        return False
    return schema.names == columns and schema.metadata == _OUR_PARQUET


def _cells(column: Any) -> list[Any]:
    is_plain = column.dtype.kind in "biuf" and (column == column).all()
    return column.tolist() if is_plain else list(map(_cell, column.tolist()))


def _cell(value: Any) -> Any:
    # A spreadsheet would run a name that starts like a formula.
    if isinstance(value, str) and value.startswith(_FORMULA_MARKS):
        return value if value.removeprefix("-").isdecimal() else f"'{value}"
    return value if value == value else None
