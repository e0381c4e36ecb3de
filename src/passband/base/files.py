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


def has_header(path: Path, columns: list[str]) -> bool:
    """Whether the file begins exactly as ``write_csv`` begins a table of these columns."""
    line = io.StringIO(newline="")
    csv.writer(line).writerow(columns)
    with path.open("rb") as file:
        return file.read(len(start := line.getvalue().encode())) == start


def _cells(column: Any) -> list[Any]:
    is_plain = column.dtype.kind in "biuf" and (column == column).all()
    return column.tolist() if is_plain else list(map(_cell, column.tolist()))


def _cell(value: Any) -> Any:
    # A spreadsheet would run a name that starts like a formula.
    if isinstance(value, str) and value.startswith(_FORMULA_MARKS):
        return value if value.removeprefix("-").isdecimal() else f"'{value}"
    return value if value == value else None
