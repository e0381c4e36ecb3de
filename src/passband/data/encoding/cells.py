"""What a column holds: numbers, text, dates or lists of numbers, whatever file it came from."""

import re
import unicodedata
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.data.encoding.dates import is_date, parse_dates, seconds
from passband.data.encoding.stored import Holds
from passband.data.table import Table, is_number, to_numpy

GAP_WORDS = (
    *("", "NA", "N/A", "n/a", "na", "NaN", "nan", "NaT", "<NA>", "null", "NULL", "None", "?", "-"),
    *(".", "\\N", "#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!"),
)
FEW_VALUES = 32
_FLAGS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_JUDGED_CELLS = 150
# What a spreadsheet puts around and between the digits.
_DECORATION = "[$€£¥%'\u2019\u00a0\u202f ]"
_AMOUNT = re.compile(
    r"[-+]?[$€£¥]? ?-?(\d+|\d{1,3}([,.'\u2019\u00a0\u202f ]\d{3})+)([.,]\d+)?\s?[$€£¥%]?"
)
# Brackets that do not match, as in (0, 10], are those of an interval from pandas' or R's cut.
_LIST = re.compile(r"(?!\(.*\]$|\[.*\)$)[\[{(]\s*[-+.\d][-+.\deE,;\s]*[\]})]")


class UnreadableColumnError(PassbandError):
    """The column holds something that no feature is made from. The message says what."""


@dataclass(frozen=True, eq=False)
class Cells:
    """
    Attributes:
        values: Text is an Arrow array with nulls for gaps. Anything else is float64 with NaN for
            gaps: dates in seconds since 1970, and lists as rows.
        is_padded: Whether some are written like 007, as no quantity is.
    """

    holds: Holds
    values: Any
    date_format: str = ""
    is_padded: bool = False

    @cached_property
    def gaps(self) -> Array:
        if self.holds == "text":
            return self.coded[0] < 0
        return np.isnan(self.values[:, 0] if self.holds == "lists" else self.values)

    @cached_property
    def coded(self) -> tuple[Array, Any]:
        """Each cell's place among the distinct values, or -1 for a gap; and those values."""
        cells = self.values if self.holds == "text" else pa.array(self.values + 0.0, mask=self.gaps)
        coded = pc.dictionary_encode(cells)
        coded = coded.combine_chunks() if hasattr(coded, "chunks") else coded
        codes, distinct = to_numpy(coded.indices.fill_null(-1)), coded.dictionary
        if self.holds != "text":
            return codes, distinct
        tidy = pc.dictionary_encode(_without_gap_words(_tidied(distinct)))
        if len(tidy.dictionary) < len(distinct):
            codes = np.append(to_numpy(tidy.indices.fill_null(-1)), np.int32(-1)).take(codes)
        return codes, tidy.dictionary


def read_cells(table: Table, column: int, is_category: bool = False) -> Cells:
    """As whatever the column appears to hold."""
    cells = _decoded(table.columns[column])
    if not _is_text(cells):
        return _typed(cells)
    sample = _sample(cells)
    if not sample:
        return Cells("text", cells)
    if all(_LIST.fullmatch(text) for text in sample):
        return _lists_in_text(cells)
    if all(text.lower() in _FLAGS for text in sample) and (flags := _flags(cells)) is not None:
        return Cells("numbers", flags)
    if not is_category and _share(sample, is_date) > 0.6:
        return Cells("dates", *parse_dates(_without_gap_words(cells), table.title(column)))
    # A float would round a whole number of 16 digits, and no quantity is written so.
    is_long = all(text.isdecimal() for text in sample) and max(map(len, sample)) > 15
    if is_long or _share(sample, _is_amount) <= 0.6:
        return Cells("text", cells)
    is_padded = any(text.isdecimal() and text[0] == "0" and len(text) > 1 for text in sample)
    try:
        return Cells("numbers", _numbers(table, column, sample), is_padded=is_padded)
    except PassbandError as error:
        # Grades such as 1, 2 and 3+ are categories. Among quantities, a word is a mistake.
        is_few = pc.count_distinct(cells).as_py() <= min(FEW_VALUES, len(cells) / 4)
        if is_category or is_padded or (is_few and _share(sample, _is_amount) < 1):
            return Cells("text", cells)
        raise PassbandError(
            f"{error}; or else name the column in --categorical or --ignore (categorical=, ignore=)"
        ) from None


def read_cells_as(table: Table, column: int, holds: Holds, date_format: str = "") -> Cells:
    """As what the column held in earlier data."""
    cells, title = _decoded(table.columns[column]), table.title(column)
    changed = f"the column {title} held {holds} in training"
    sample = _sample(cells) if _is_text(cells) else []
    try:
        if holds == "text" and not pa.types.is_nested(cells.type):
            return Cells("text", cells.cast("string"))
        if cells.null_count == len(cells) or (_is_text(cells) and not sample):
            return Cells(
                holds, np.full((len(cells), 1) if holds == "lists" else len(cells), np.nan)
            )
        if holds == "dates" and any(map(is_date, sample)):
            return Cells("dates", *parse_dates(_without_gap_words(cells), title, date_format))
        if holds == "numbers" and any(map(_is_amount, sample)):
            return Cells("numbers", _numbers(table, column, sample))
        found = read_cells(table, column, is_category=True)
    except UnreadableColumnError as error:
        raise PassbandError(f"{changed}, and now holds {error}") from None
    if found.holds != holds:
        example = f" such as {sample[0][:40]!r}" if sample else ""
        raise PassbandError(f"{changed}, and now holds {found.holds}{example}")
    return found


def _is_text(cells: Any) -> bool:
    return bool(pa.types.is_string(cells.type))


def _decoded(cells: Any) -> Any:
    cells = cells if hasattr(cells, "chunks") else pa.chunked_array([cells])
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    is_text = pa.types.is_large_string, pa.types.is_string_view, pa.types.is_null
    return cells.cast("string") if any(test(cells.type) for test in is_text) else cells


def _typed(cells: Any) -> Cells:
    kind, types = cells.type, pa.types
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return _lists(cells)
    if types.is_date(kind) or types.is_timestamp(kind):
        return Cells("dates", seconds(cells))
    if types.is_duration(kind) or types.is_time(kind):
        return Cells("numbers", seconds(cells))
    if not _is_numeric(kind):
        raise UnreadableColumnError(f"values of type {str(kind).partition('<')[0]}")
    return Cells("numbers", _floats(cells))


def _is_numeric(kind: Any) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal
    return any(test(kind) for test in tests)


def _floats(cells: Any) -> Array:
    """An infinite value, as a division by zero leaves it, is a gap like any other."""
    cells = cells.cast("float64", False)
    values = to_numpy(cells.fill_null(np.nan) if cells.null_count else cells)
    return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values


def _sample(cells: Any) -> list[str]:
    """Filled cells from all over the column."""
    step = max(len(cells) // _JUDGED_CELLS, 1)
    # Slices, because taking single rows would first join all the column's chunks.
    pieces = (cells[start : start + 30] for start in range(0, len(cells), 30 * step))
    found = [text.strip() for piece in pieces for text in piece.to_pylist() if text]
    found = [text for text in found if text not in GAP_WORDS]
    if len(found) < 30 and step > 1:
        return _without_gap_words(cells).drop_null()[:_JUDGED_CELLS].to_pylist()
    return found


def _share(sample: list[str], test: Any) -> float:
    return sum(count for text, count in Counter(sample).items() if test(text)) / len(sample)


def _is_amount(text: str) -> bool:
    return is_number(text) or _AMOUNT.fullmatch(text) is not None


def _without_gap_words(cells: Any) -> Any:
    is_gap = pc.is_in(cells, pa.array(GAP_WORDS))
    return pc.if_else(is_gap, None, cells) if pc.any(is_gap).as_py() else cells


def _tidied(texts: Any) -> Any:
    """One spelling for what looks the same, in a file and in a ``DataFrame`` alike."""
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        composed = (unicodedata.normalize("NFC", text) for text in texts.to_pylist())
        texts = pa.array([text.replace("\u00a0", " ") for text in composed], pa.string())
    return pc.utf8_trim_whitespace(texts)


def _flags(cells: Any) -> Array | None:
    codes, words = Cells("text", cells).coded
    meanings = [_FLAGS.get(word.lower()) for word in words.to_pylist()]
    return None if None in meanings else np.array([*meanings, np.nan]).take(codes)


def _numbers(table: Table, column: int, sample: list[str]) -> Array:
    cells = _decoded(table.columns[column])
    # With semicolons, a point may group thousands, which the table's own method looks into.
    if table.delimiter != ";" and all(is_number(text) and "," not in text for text in sample):
        with suppress(pa.ArrowInvalid):
            # A cast that fails is slow, so first see whether a few rows pass.
            cells[:2000].cast("float64")
            return _floats(cells)
        with suppress(pa.ArrowInvalid):
            return _floats(_without_gap_words(cells))
    cells = _without_gap_words(pc.utf8_trim_whitespace(cells))
    divisors = np.where(to_numpy(pc.ends_with(cells, "%").fill_null(False)), 100, 1)
    if (
        not all(map(is_number, sample))
        or pc.any(pc.match_substring_regex(cells, _DECORATION)).as_py()
    ):
        is_amount = pc.match_substring_regex(cells, r"^[^a-zA-Z]*$")
        cells = pc.if_else(is_amount, pc.replace_substring_regex(cells, _DECORATION, ""), cells)
    for group, point in (",.", ".,"):
        # A mark groups thousands for certain if a second mark follows it in some cell.
        is_proof = pc.match_substring_regex(cells, rf"\d[{group}]\d{{3}}[.,]\d")
        fits = rf"^[-+]?(\d+|\d{{1,3}}([{group}]\d{{3}})+)([{point}]\d+)?$"
        if pc.any(is_proof).as_py() and pc.all(pc.match_substring_regex(cells, fits)).as_py():
            cells = pc.replace_substring(pc.replace_substring(cells, group, ""), point, ".")
            return _floats(cells) / divisors
    values = replace(table, columns=[cells]).numbers(0, f"feature {table.title(column)} value")
    return _floats(pa.array(values / divisors))


def _lists_in_text(cells: Any) -> Cells:
    """As Python, NumPy, JSON and PostgreSQL print them."""
    inner = pc.utf8_trim(_without_gap_words(cells), "[]{}() \t\r\n")
    inner = pc.if_else(pc.equal(inner, ""), None, inner)
    try:
        return _lists(pc.split_pattern_regex(inner, r"[,;\s]+").cast(pa.list_(pa.float64())))
    except pa.ArrowInvalid:
        raise UnreadableColumnError("lists that are not all numbers") from None


def _lists(cells: Any) -> Cells:
    if not _is_numeric(cells.type.value_type):
        raise UnreadableColumnError("lists that are not of numbers")
    lengths = to_numpy(pc.list_value_length(cells).fill_null(0))
    length = int(lengths.max(initial=0))
    if not length or not np.isin(lengths, (0, length)).all():
        raise UnreadableColumnError("lists of different lengths")
    rows = np.full((len(cells), length), np.nan)
    rows[lengths > 0] = _floats(pc.list_flatten(cells)).reshape(-1, length)
    # The first entry tells whether a row is missing, so a gap there alone counts as 0.
    rows[:, 0] = np.where(np.isnan(rows).all(axis=1), np.nan, np.nan_to_num(rows[:, 0]))
    return Cells("lists", rows)
