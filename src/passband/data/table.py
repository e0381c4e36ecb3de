"""A table from a file, and its columns as numbers or as node names."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from passband.base.arrays import Array
from passband.base.errors import PassbandError

_NUMBER = r"[+-]?((\d+\.?|\d*[.,]\d+)(e[+-]?\d+)?|nan|inf|infinity)"
_WHOLE_AS_FLOAT = r"^-?(0|[1-9]\d*)(\.0+|(\.\d+)?[eE]\+\d+)?$"
_IS_NUMBER = re.compile(_NUMBER, re.IGNORECASE | re.ASCII)


def is_number(text: str) -> bool:
    return _IS_NUMBER.fullmatch(text) is not None


def plain(name: str) -> str:
    """A column's name without case, punctuation or a unit in brackets."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name.lower())


def to_numpy(column: Any) -> Array:
    """Convert numbers or booleans without nulls. Arrow's own method would import pandas."""
    if pa.types.is_boolean(column.type):
        return to_numpy(column.cast(pa.uint8())).view(bool)
    return np.from_dlpack(column.combine_chunks() if hasattr(column, "chunks") else column)


@dataclass(frozen=True)
class Table:
    columns: list[Any]
    """Arrow arrays. From a text file they hold trimmed strings, and an empty cell is null."""
    header: list[str] | None
    row_number: Callable[[int], int]
    """Gives a record's row in the file, for error messages, from its position in the columns."""
    delimiter: str = ""
    comments: Sequence[str] = ()
    notes: tuple[str, ...] = ()

    @classmethod
    def from_frame(cls, frame: Any) -> "Table":
        """A pandas ``DataFrame``. An index with a name, or other than 0, 1, 2, ..., comes first."""
        arrow = pa.Table.from_pandas(frame.rename(columns=str))
        width = frame.shape[1]
        order = [*range(width, arrow.num_columns), *range(width)]
        return cls(
            [arrow.column(i) for i in order],
            [arrow.column_names[i] for i in order],
            lambda r: r + 1,
        )

    def title(self, column: int) -> str:
        return repr(self.header[column]) if self.header else str(column + 1)

    def find(self, names: Sequence[str]) -> int | None:
        """The column with one of these names. An earlier name is preferred."""
        header = [plain(name) for name in self.header or []]
        found = next((name for name in names if name in header), None)
        if found is not None and header.count(found) > 1:
            raise PassbandError(f"two columns are called {found!r}")
        return None if found is None else header.index(found)

    def column(self, wanted: str | int) -> int:
        """The column that the user asked for, by name or by position from 1."""
        if isinstance(wanted, str) and wanted in (self.header or []):
            return (self.header or []).index(wanted)
        if str(wanted).isdigit() and 1 <= int(wanted) <= len(self.columns):
            return int(wanted) - 1
        found = self.find([plain(str(wanted))])
        if found is None:
            titles = ", ".join(map(self.title, range(min(len(self.columns), 20))))
            raise PassbandError(f"there is no column {wanted!r}; the columns are {titles}")
        return found

    def error(self, record: int, message: str) -> PassbandError:
        return PassbandError(f"row {self.row_number(record)}: {message}")

    def require_filled(self, column: int, what: str) -> Any:
        cells = self.columns[column]
        if cells.null_count:
            raise self.error(_first(pc.is_null(cells)), f"the {what} is missing")
        return cells

    def numeric_share(self, column: int) -> float:
        """The share of the filled cells that are numbers, judged from the first thousand."""
        cells = self.columns[column][:1000].drop_null().to_pylist()
        numeric = [is_number(str(cell)) or isinstance(cell, bool) for cell in cells]
        return sum(numeric) / max(len(cells), 1)

    def numbers(self, column: int, what: str, hint: str = "") -> Array:
        """The column as float64, with NaN for an empty cell."""
        cells = self.columns[column]
        is_text = pa.types.is_string(cells.type)
        try:
            values = (self._with_points(cells, what) if is_text else cells).cast("float64", False)
        except pa.ArrowNotImplementedError:
            raise PassbandError(f"the {what} column holds {cells.type}, not numbers") from None
        except pa.ArrowInvalid:
            is_valid = pc.match_substring_regex(cells, f"^({_NUMBER})$", ignore_case=True)
            record = _first(pc.invert(is_valid))
            text = cells[record].as_py()
            raise self.error(record, f"the {what} {text!r} is not a number{hint}") from None
        return to_numpy(values.fill_null(np.nan) if values.null_count else values)

    def names(self, column: int, what: str) -> Any:
        """The column as node names: int64 if all are whole numbers without padding, else text."""
        cells = self.require_filled(column, what)
        if pa.types.is_nested(cells.type):
            raise PassbandError(f"the {what} column holds {cells.type}, not names")
        if not pa.types.is_integer(cells.type):
            cells = cells.cast("string")
        with suppress(pa.ArrowInvalid):
            if pa.types.is_integer(cells.type):
                return cells.cast("int64")
            if _all(pc.ascii_is_decimal(cells)):
                # "007" and "7" are different nodes.
                if _all(pc.match_like(cells.filter(pc.starts_with(cells, "0")), "0")):
                    return cells.cast("int64")
            elif _all(pc.match_substring_regex(cells, _WHOLE_AS_FLOAT)):
                # A column that was saved as floats names the same nodes: "7.0" is node 7.
                values = cells.cast("float64")
                if pc.max(pc.abs(values)).as_py() < 2**53:
                    return values.cast("int64")
        cells = cells.cast("string")
        return cells if _all(pc.string_is_ascii(cells)) else _composed(cells)

    def _with_points(self, cells: Any, what: str) -> Any:
        """The cells with decimal commas made points. Refuses a mark that may group thousands."""
        has_comma = pc.match_substring(cells, ",")
        uses_commas = bool(pc.any(has_comma).as_py())
        # Semicolons go with decimal commas, and all other delimiters with points.
        if not uses_commas and self.delimiter != ";":
            return cells
        has_point = pc.match_substring(cells, ".")
        marked = has_comma if uses_commas else has_point
        is_mixed = uses_commas and pc.any(has_point).as_py()
        is_unusual = uses_commas != (self.delimiter == ";") and pc.any(marked).as_py()
        grouped = pc.match_substring_regex(cells.filter(marked), r"^[1-9]\d{0,2}([.,]\d{3})+$")
        if is_mixed or (is_unusual and _all(grouped)):
            record = _first(has_point if self.delimiter == ";" else has_comma)
            raise self.error(
                record,
                f"the {what} {cells[record].as_py()!r} could have a decimal mark or a thousands "
                "separator; save the file with one decimal mark and no thousands separators",
            )
        return pc.replace_substring(cells, ",", ".")


def _composed(cells: Any) -> Any:
    """The names in Unicode's composed form, since "ë" can be written as one character or as two.

    Up to version 25, Arrow's own ``utf8_normalize`` decomposes whatever form it is asked for.
    """
    encoded = cells.combine_chunks().dictionary_encode()
    names = [unicodedata.normalize("NFC", name) for name in encoded.dictionary.to_pylist()]
    return pa.chunked_array([pa.array(names).take(encoded.indices)])


def _all(flags: Any) -> bool:
    return bool(pc.all(flags, min_count=0).as_py())


def _first(flags: Any) -> int:
    return int(pc.indices_nonzero(flags)[0].as_py())
