"""Signs that a table's rows are not what they were taken for."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from passband.data.edge_ends import Ends, is_text
from passband.data.table import Table
from passband.graph.edges import EdgeList

_SAY_IF_HEADER = "say which with --header or --no-header (header= in Python)"
_ONE_EDGE_A_ROW = (
    "save one edge in each row, or each node and then its neighbours in a file named .adjlist"
)
_SPREADSHEET_ERROR = r"^#(N/A|DIV/0!|(REF|VALUE|NUM|NULL|SPILL)!|NAME\?)$"
_GAPS = ("NA", "NaN", "nan", "null", "NULL", "None", "\\N")
_SAMPLE = 100


def is_numbered_by_pandas(table: Table) -> bool:
    """Whether the first row is the header 0,1 or 0,1,2 that pandas gives unnamed columns."""
    first = [cells[0].as_py() for cells in table.columns]
    is_count = first == [str(column) for column in range(len(first))]
    if not is_count or table.delimiter == " " or len(table.columns[0]) < 3:
        return False
    below = table.under_first_row()
    if len(first) > 3 or any(is_text(below, column) for column in range(len(first))):
        return True
    # An edge between 0 and 1 would be followed by other small ids.
    if not any(pc.any(pc.match_substring_regex(c, "^[0-2]$")).as_py() for c in below.columns[:2]):
        return True
    fractions = len(first) == 3 and pc.all(pc.match_substring(below.columns[2], ".")).as_py()
    if fractions and len(below.columns[2]) > 2:
        raise table.error(0, f"0,1,2 could be pandas' column names or an edge; {_SAY_IF_HEADER}")
    return False


def refuse_printed_lists(table: Table, columns: Ends) -> None:
    """Such as the row ``(1, 2)``, ``1: 2 3`` or ``1,"[2, 3]"``."""
    if not any(pa.types.is_string(table.columns[end].type) for end in columns):
        return
    first, last = ([str(c) for c in table.columns[end][:_SAMPLE].to_pylist()] for end in columns)
    for cells, pattern in ((first, r"[(\[][^)\]]*|\d+:"), (last, r"\[.*\]|\{.*\}")):
        if all(re.fullmatch(pattern, cell) for cell in cells):
            raise table.error(0, f"{cells[0]!r} is a list or part of one; {_ONE_EDGE_A_ROW}")


def refuse_joined_names(table: Table, sources: Any, targets: Any) -> None:
    """A cell such as "bob;cy", where bob and cy are sources, holds several targets."""
    if not pa.types.is_string(targets.type):
        return
    cells = targets[:_SAMPLE].to_pylist()
    joined = {row: re.split(r"\s*[,;|]\s*", cell) for row, cell in enumerate(cells)}
    if joined := {row: parts for row, parts in joined.items() if len(parts) > 1}:
        known = set(map(str, pc.unique(sources).to_pylist()))
        for row in (row for row in joined if known >= {*joined[row]} and cells[row] not in known):
            raise table.error(
                row,
                f"{cells[row]!r} looks like several nodes; {_ONE_EDGE_A_ROW}; if it is one name, "
                "give --target",
            )


def refuse_marks_of_gaps(table: Table, ends: list[Any]) -> None:
    """A spreadsheet's error is never a name. NA is one, except among whole numbers."""
    texts = [cells for cells in ends if pa.types.is_string(cells.type)]
    for cells in texts:
        if pc.any(pc.starts_with(cells, "#")).as_py():
            for row in pc.indices_nonzero(pc.match_substring_regex(cells, _SPREADSHEET_ERROR))[:1]:
                problem = f"{cells[row.as_py()]} is a spreadsheet error"
                raise table.error(row.as_py(), f"{problem}; mend or drop the row")

    def others(size: int | None) -> set[str]:
        names = {name for cells in texts for name in pc.unique(cells[:size]).to_pylist()}
        return {name for name in names if not re.fullmatch(r"0|[1-9]\d*(\.0)?", name)}

    if texts and others(_SAMPLE) <= {*_GAPS} and (marks := others(None)) and marks <= {*_GAPS}:
        for cells in texts:
            for row in (row for row, name in enumerate(cells.to_pylist()) if name in marks):
                raise table.error(row, f"a node is missing ({cells[row]}); mend or drop the row")


def refuse_doubtful_header(table: Table, edges: EdgeList) -> None:
    """Two words that appear nowhere else may well be a header, if the other rows are not so."""
    names = edges.names if edges.kinds is None else edges.kinds.ids
    assert names is not None
    first = names[edges.sources[0]], names[edges.targets[0]]
    # pandas heads the unnamed counts of a groupby with 0, under which even letters are headings.
    is_series = len(table.columns) > 2 and table.columns[-1][0].as_py() == "0"
    word = r"[^\W\d]" if is_series else r"[^\W\d]{3}|[^\x00-\u024f]"
    if not all(re.match(word, str(name)) for name in first):
        return
    records = np.bincount(np.r_[edges.sources, edges.targets], minlength=len(names))
    is_stray = (records[edges.sources] == 1) & (records[edges.targets] == 1)

    def stands_out(end: Any) -> bool:
        """Whether only the first name lacks digits, or only the first is in lower case."""
        top, *below = map(str, names[end[:_SAMPLE]])
        marks = re.compile(r"\d"), re.compile(r"[A-Z]")
        return any(not mark.search(top) and all(map(mark.search, below)) for mark in marks)

    is_odd = (
        2 * is_stray.sum() <= len(is_stray)
        or stands_out(edges.sources)
        or stands_out(edges.targets)
    )
    if is_stray[0] and len(is_stray) > 3 and is_odd:
        raise table.error(
            0,
            f"{first[0]!r} and {first[1]!r} appear nowhere else, so they could be column names or "
            f"an edge; {_SAY_IF_HEADER}",
        )
