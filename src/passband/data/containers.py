"""Files that hold other things: zip archives, workbooks and folders of parts.

One of the things inside is named like a file in a folder: ``data.zip/edges.csv``,
``book.xlsx/Edges``.
"""

import csv
import io
import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from passband.base.errors import PassbandError
from passband.data.contents import parsing, require_room

WORKBOOKS = (".xlsx", ".xlsm")
_NO_DATA = (".", "_", "readme", "licen", "release")
_MOST_NAMED = 8


def container_of(path: Path) -> Path | None:
    """The archive or workbook that this path is, or that it leads into."""
    holders = (p for p in (path, *path.parents) if p.suffix.lower() in (".zip", *WORKBOOKS))
    return next((holder for holder in holders if holder.is_file()), None)


def data_files(folder: Path) -> list[Path]:
    """All the files under a folder, apart from hidden ones, markers and notes for people."""
    return sorted(
        file
        for file in folder.rglob("*")
        if file.is_file()
        and not any(part.lower().startswith(_NO_DATA) for part in file.relative_to(folder).parts)
    )


@contextmanager
def unpacked(source: Any) -> Iterator[Any]:
    """For a zip archive, its only file or else a folder of its files. Any other source as it is."""
    archive = container_of(source) if isinstance(source, Path) else None
    if archive is None or archive.suffix.lower() != ".zip":
        yield source
        return
    import tempfile  # Slow imports that other files do not need.
    import zipfile

    wanted = source.relative_to(archive)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        with parsing("a zip archive"), zipfile.ZipFile(archive) as stored:
            members = [m for m in stored.infolist() if Path(m.filename).is_relative_to(wanted)]
            if not members:
                raise PassbandError(f"the archive holds {first_few(stored.namelist())}")
            require_room(sum(member.file_size for member in members))
            stored.extractall(scratch, members)
        inside = Path(scratch) / wanted
        files = data_files(inside) if inside.is_dir() else [inside]
        yield files[0] if len(files) == 1 else inside


def choose(names: Sequence[str], usual: Collection[str], noun: str) -> str:
    """The only one of the files or sheets, apart from a readme; or the one with a usual name."""
    found = [name for name in names if Path(name).name.lower().partition(".")[0] in usual]
    found = found or [name for name in names if not re.match(r"(?i)read.?me", name)]
    if len(names) == 1 or len(found) == 1:
        return (found or names)[0]
    if not names:
        raise PassbandError(f"there is no {noun} with data in it")
    raise PassbandError(
        f"this holds the {noun}s {first_few(names)}; "
        f"name one by adding it to the path, as in .../{names[0]}"
    )


def first_few(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(map(repr, names[:_MOST_NAMED])) + more if names else "nothing"


def sheet_as_csv(path: Path, book: Path, usual: Collection[str]) -> tuple[bytes, list[str]]:
    """A sheet as text, so that titles and headers follow the rules of any table; and any note."""
    import zipfile

    from openpyxl import load_workbook  # A slow import that other files do not need.

    with parsing("an Excel workbook"), book.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # They concern styles, and not values.
        stored = zipfile.ZipFile(file)
        require_room(sum(member.file_size for member in stored.infolist()))
        parts = (name for name in stored.namelist() if name.startswith("xl/worksheets/"))
        # The faster, read-only mode does not see merged cells.
        has_merges = any(b"mergeCell " in stored.read(name) for name in parts)
        sheets = {}
        for sheet in load_workbook(file, read_only=not has_merges, data_only=True).worksheets:
            if not has_merges:
                sheet.reset_dimensions()  # Some programs store a size that would cut rows off.
            if any(cell is not None for row in sheet.values for cell in row):
                sheets[sheet.title] = sheet
        if path != book and path.name not in sheets:
            raise PassbandError(f"there is no such sheet; the sheets are {first_few([*sheets])}")
        name = choose([*sheets], usual, "sheet") if path == book else path.name
        rows = [list(row) for row in sheets[name].values]
        # pandas saves a repeated value of an index as one tall cell.
        for cells in sheets[name].merged_cells.ranges if has_merges else ():
            for row in (
                rows[cells.min_row : cells.max_row] if cells.min_col == cells.max_col else ()
            ):
                row[cells.min_col - 1] = rows[cells.min_row - 1][cells.min_col - 1]
    filled = {column for row in rows for column, cell in enumerate(row) if cell is not None}
    used = range(min(filled), max(filled) + 1)
    require_room(len(rows) * len(used))
    text = io.StringIO(newline="")
    csv.writer(text).writerows([row[c] if c < len(row) else None for c in used] for row in rows)
    is_chosen = path == book and len(sheets) > 1
    return text.getvalue().encode(), [f"read the sheet {name!r}"] if is_chosen else []
