"""The row and the column of totals that spreadsheets, pandas and R add to a table."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.data.table import Table, plain

TOTAL_WORDS = ("total", "totals", "grandtotal", "sum", "all")


def without_totals(table: Table) -> Table:
    """A node may be called "Total", so the numbers must also add up. A note says what is gone."""
    if len(table.columns[0]) < 3 or len(table.columns) < 3:
        return table
    last = [str(cells[-1]) for cells in table.columns[:3]]
    name = next((cell for cell in last if plain(cell) in TOTAL_WORDS), None)
    # A matrix's headings come up again as its rows' names, so they were not seen as a header.
    is_crossed = len(table.columns) > 3 and name == last[0] == str(table.columns[-1][0])
    if table.header is None and is_crossed:
        table = table.under_first_row()
    heading = (table.header or [""])[-1]
    # The margins of pandas' pivot tables are means, unless it was asked for sums.
    are_margins = last[0] == heading == "All"
    if name and (are_margins or _has_sum_below(table)):
        note = f"skipped the row of totals ({name!r})"
        columns = [cells[:-1] for cells in table.columns]
        table = replace(table, columns=columns, notes=(*table.notes, note))
    if table.header and plain(heading) in TOTAL_WORDS and (are_margins or _has_sum_beside(table)):
        notes = *table.notes, f"skipped the column of totals ({heading!r})"
        table = replace(table, columns=table.columns[:-1], header=table.header[:-1], notes=notes)
    return table


def _has_sum_below(table: Table) -> bool:
    for column in range(len(table.columns)):
        with suppress(PassbandError):
            values = _numbers(table, column)
            if np.count_nonzero(values) > 2 and np.isclose(values[:-1].sum(), values[-1]):
                return True
    return False


def _has_sum_beside(table: Table) -> bool:
    """Only in a matrix is all that follows the rows' names a number."""
    try:
        *cells, total = (_numbers(table, column) for column in range(1, len(table.columns)))
    except PassbandError:
        return False
    return len(cells) > 1 and bool(np.allclose(sum(cells), total))


def _numbers(table: Table, column: int) -> Array:
    return np.nan_to_num(table.numbers(column, "value"))
