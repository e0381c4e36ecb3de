"""Delimited text as a table. Arrow reads a regular file, and Python reads any other row by row."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from passband.base.errors import PassbandError
from passband.base.words import counted
from passband.data.layout import BLANKS, COMMENT_MARKS, IsHeader, Layout, sniff
from passband.data.table import Table, is_number

_BATCH_CELLS = 2**20


def parse_text(
    data: bytes, is_header: IsHeader, has_header: bool | None = None, delimiter: str | None = None
) -> Table:
    data = _without_attribute_dicts(data.removeprefix(codecs.BOM_UTF8))
    try:
        layout = sniff(data, is_header, has_header, delimiter)
    except csv.Error as error:
        raise PassbandError(f"this is not a table of text: {error}") from None
    body = pa.py_buffer(data)[layout.start :]
    if layout.delimiter == BLANKS:
        body = _with_single_spaces(body)

    def records() -> Iterator[tuple[int, list[str]]]:
        return _records(body, layout, len(data[: layout.start + 1].splitlines()))

    columns = _tidy_columns(body, layout, quoted=b'"' in data) or _columns(records(), layout.width)
    notes = (f"skipped {counted(layout.titles, 'title line')}",) if layout.titles else ()
    return Table(
        columns,
        layout.header,
        lambda record: next(islice(records(), record, None))[0],
        layout.delimiter,
        layout.comments,
        notes,
    )


def _without_attribute_dicts(data: bytes) -> bytes:
    """NetworkX ends each row of an edge list with a dict. Keep its weight, as a third column."""
    if not data[-4:].rstrip().endswith(b"}"):
        return data
    data, weighted = re.subn(
        rb"\{[^\r\n]*'weight': (?:np\.\w+\()?([^,)}]+)[^\r\n]*\}", rb"\1", data
    )
    return re.sub(rb"(?m)(.)\{[^\r\n]*\}(?=\r?$)", rb"\g<1>1" if weighted else b"", data)


def _with_single_spaces(body: Any) -> Any:
    """Runs of spaces and tabs as one space, and none at either end of a line."""
    text = np.frombuffer(body, np.uint8)
    tabs = text == ord("\t")
    text = np.where(tabs, np.uint8(ord(" ")), text) if tabs.any() else text
    # First drop the spaces that follow a space or a line's start, then those before a line's end.
    for neighbours, others in ((np.s_[:-1], np.s_[1:]), (np.s_[1:], np.s_[:-1])):
        needless = text == ord(" ")
        needless[others] &= text[neighbours] <= ord(" ")
        text = text[~needless] if needless.any() else text
    return pa.py_buffer(text)


def _tidy_columns(body: Any, layout: Layout, quoted: bool) -> list[Any] | None:
    """The columns as Arrow reads them, or None if an irregular row needs ``_records``."""
    names = [str(column) for column in range(layout.width)]
    # Each block gives a chunk of each column, and many small chunks slow all that follows.
    block_size = 2**22 if layout.width > 16 else 2**20
    try:
        columns = arrow_csv.read_csv(
            body,
            arrow_csv.ReadOptions(column_names=names, block_size=block_size),
            arrow_csv.ParseOptions(delimiter=layout.delimiter, newlines_in_values=quoted),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=bool(np.frombuffer(body, np.int8).min(initial=0) < 0),
            ),
        ).columns
    except pa.ArrowInvalid:
        return None
    for index, cells in enumerate(columns):
        if index > 0 and _is_plainly_tidy(cells):
            continue
        if cells.null_count == 0 and pc.all(pc.ascii_is_decimal(cells)).as_py():
            continue
        cells = columns[index] = pc.utf8_trim_whitespace(cells)
        untidy = '^$|^"|[\r\n]'
        if index == 0:
            repeated_header = [f"^{re.escape(name)}$" for name in (layout.header or [])[:1]]
            untidy = "|".join([untidy, *(f"^{mark}" for mark in COMMENT_MARKS), *repeated_header])
        is_untidy = pc.any(pc.match_substring_regex(cells, untidy)).as_py()
        if is_untidy or (index == 0 and cells.null_count):
            return None
    return columns


def _is_plainly_tidy(cells: Any) -> bool:
    """Whether all its bytes are ASCII past the blanks and the quote, as in numbers and codes."""
    texts = (chunk.buffers()[2] for chunk in cells.chunks)
    return all(np.frombuffer(text, np.int8).min(initial=127) > ord('"') for text in texts if text)


def _records(body: Any, layout: Layout, first_row: int) -> Iterator[tuple[int, list[str]]]:
    """Each record's row number and cells, padded to the table's width."""
    lines = io.StringIO(body.to_pybytes().decode(), newline="")
    kept = ("\n" if layout.is_comment(line) else line for line in lines)
    reader = csv.reader(kept, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
    # Joined files repeat their header. One such as 0,1 is an edge when it comes up again.
    repeated = None if all(map(is_number, layout.header or [])) else layout.header
    row = first_row
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            # Where blanks delimit, a short row does not tell which of its cells is missing.
            is_short = len(cells) < layout.width and layout.delimiter == BLANKS
            if any(cells) and cells != repeated:
                if is_short or any(cells[layout.width :]):
                    raise PassbandError(
                        f"row {row}: expected {layout.width} columns, found {len(cells)}; "
                        "if each row lists a node's neighbours, name the file .adjlist"
                    )
                yield row, (cells + [""] * layout.width)[: layout.width]
            row = first_row + reader.line_num
    except csv.Error as error:
        raise PassbandError(f"row {row}: a quote is misplaced or never closed ({error})") from None


def _columns(records: Iterator[tuple[int, list[str]]], width: int) -> list[Any]:
    chunks: list[list[Any]] = [[] for _ in range(width)]
    while batch := [cells for _, cells in islice(records, _BATCH_CELLS // width + 1)]:
        for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            column.append(pa.array([cell or None for cell in cells], pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in chunks]
