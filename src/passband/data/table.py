"""A table from a file, and its columns as numbers or as node names."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.data.typed_columns import Named, frame_columns, from_objects

_NUMBER = r"[+-]?((\d+\.?|\d*[.,]\d+)(e[+-]?\d+)?|nan|inf|infinity)"
_WHOLE_AS_FLOAT = r"^-?(0|[1-9]\d*)(\.0+|(\.\d+)?[eE]\+\d+)?$"
_IS_NUMBER = re.compile(_NUMBER, re.IGNORECASE | re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d.*|\d{1,4}([/.])\d\d?\1\d{2,4}( .*)?|\d\d?:\d\d(:\d\d)?")
_NO_BREAK_SPACES = str.maketrans("\u00a0\u2007\u202f", "   ")


def is_number(text: str) -> bool:
    return _IS_NUMBER.fullmatch(text) is not None


def is_date(text: str) -> bool:
    """Whether this looks like a date or a time of day, in any country's order."""
    return _DATE.fullmatch(text) is not None


def plain(name: str) -> str:
    """A column's name without case, punctuation or a unit in brackets."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name.lower())


def normal_name(name: str) -> str:
    """One spelling for names that look alike: "ë" can be one character or two, and a space can be
    a no-break one.
    """
    if name.isascii():
        return name
    return unicodedata.normalize("NFC", name).translate(_NO_BREAK_SPACES).strip()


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
    def from_frame(cls, frame: Any) -> Table:
        """A pandas ``DataFrame``. An index with a name, or other than 0, 1, 2, ..., comes first."""
        return cls.from_columns(frame_columns(frame))

    @classmethod
    def from_records(cls, records: list[Any]) -> Table:
        """From a dict for each row."""
        if not all(isinstance(record, dict) for record in records):
            raise PassbandError("expected an object with named fields for each row")
        names = dict.fromkeys(name for record in records for name in record)
        return cls.from_columns([(n, from_objects([r.get(n) for r in records])) for n in names])

    @classmethod
    def from_columns(cls, named: Named) -> Table:
        if not named:
            raise PassbandError("the table has no columns")
        return cls([cells for _, cells in named], [name for name, _ in named], lambda row: row + 1)

    def under_first_row(self) -> Table:
        """The table with its first record as the header."""
        return replace(
            self,
            columns=[cells[1:] for cells in self.columns],
            header=[cells[0].as_py() or "" for cells in self.columns],
            row_number=lambda record: self.row_number(record + 1),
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
        if str(wanted) in (self.header or []):
            return (self.header or []).index(str(wanted))
        if str(wanted).isdigit() and 1 <= int(wanted) <= len(self.columns):
            return int(wanted) - 1
        found = self.find([plain(str(wanted))])
        if found is None:
            titles = ", ".join(map(self.title, range(min(len(self.columns), 20))))
            raise PassbandError(
                f"there is no column {wanted!r}; the columns are {titles or 'none'}"
            )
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
        if not values.null_count:
            return to_numpy(values)
        # Arrow's fill_null would import pandas.
        filled = np.full(len(values), np.nan)
        filled[to_numpy(values.is_valid())] = to_numpy(values.drop_null())
        return filled

    def names(self, column: int, what: str) -> Any:
        """The column as node names: int64 if all are whole numbers without padding, else text."""
        cells = self.require_filled(column, what)
        if pa.types.is_nested(cells.type):
            raise PassbandError(f"the {what} column holds {cells.type}, not names")
        if not pa.types.is_integer(cells.type):
            cells = self._as_text(cells, what)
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

    def _as_text(self, cells: Any, what: str) -> Any:
        """A typed table's names as a text file's would be: trimmed, and never empty."""
        if self.delimiter:
            return cells
        is_float = pa.types.is_floating(cells.type)
        cells = pc.utf8_trim_whitespace(cells.cast("string"))
        if is_float:
            is_missing = pc.match_like(cells, "nan")
        else:
            is_missing = pc.invert(pc.binary_length(cells).cast("bool"))
        if pc.any(is_missing).as_py():
            raise self.error(_first(is_missing), f"the {what} is missing")
        return cells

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
    """Up to version 25, Arrow's own ``utf8_normalize`` decomposes whatever form it is asked for."""
    encoded = cells.combine_chunks().dictionary_encode()
    names = [normal_name(name) for name in encoded.dictionary.to_pylist()]
    return pa.chunked_array([pa.array(names).take(encoded.indices)])


def _all(flags: Any) -> bool:
    return bool(pc.all(flags, min_count=0).as_py())


def _first(flags: Any) -> int:
    return int(pc.indices_nonzero(flags)[0].as_py())
