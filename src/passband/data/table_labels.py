"""Which column of a node table holds the labels, and what its cells mean."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.base.words import counted, listed
from passband.data.encoding.cells import FEW_VALUES, GAP_WORDS, read_cells
from passband.data.table import Table, is_number, normal_name, plain, to_numpy

LABEL_WORDS = ("class", "label", "labels", "y", "target", "category")
# These mean that there is no label. "None" and "-" may well be classes, beside "Mild" or "+".
_NO_CLASS = ("", "NA", "N/A", "NaN", "nan", "<NA>", "null", "NULL", "\\N", "#N/A", "?")
_SEVERAL = re.compile(r"\S\s*\|\s*\S|^\[.*,.*\]$")
_FIRST_LOOK = 1000


class LabelColumn(NamedTuple):
    """
    Attributes:
        values: For each row, as ``read_labels`` takes them.
        missing: What marks a node without a label among those.
    """

    values: Array
    missing: Any
    description: str


def label_candidates(table: Table, free: list[int]) -> list[int]:
    """The columns whose name or place says that they hold the labels."""
    if table.header is None:
        last = len(table.columns) - 1
        return [last] if last in free and (last == 1 or table.numeric_share(last) < 0.5) else []
    # Neo4j writes a column's type after its name, and calls a node's kind its ":LABEL".
    words = [plain(name.partition(":")[0]) for name in table.header]

    def is_candidate(column: int) -> bool:
        # Beside an "x", a "y" is a coordinate. R heads its row names "X", but puts them first.
        has_x = any(word == "x" for c, word in enumerate(words) if c in free)
        if words[column] not in LABEL_WORDS or (words[column] == "y" and has_x):
            return False
        # Gephi's "Label" is a display name, different for nearly every node.
        cells = table.columns[column][:_FIRST_LOOK].drop_null()
        if pa.types.is_nested(cells.type):
            return True
        distinct = pc.count_distinct(cells).as_py()
        is_unique = len(cells) > (2 if is_gephi or has_rivals else 9) and distinct > 0.9 * len(
            cells
        )
        is_display = is_unique and (table.numeric_share(column) < 0.5 or (is_gephi and column == 1))
        return len(cells) > 0 and not is_display

    is_gephi = table.header[:2] == ["Id", "Label"]
    has_rivals = sum(words[column] in LABEL_WORDS for column in free) > 1
    found = [column for column in free if is_candidate(column)]
    return [column for column in found if words[column] != "category"] or found


def guess_label(table: Table, free: list[int]) -> int | None:
    """Asks if another column could be the label just as well."""
    found = label_candidates(table, free)
    rivals = found
    if len(found) == 1 and table.header and plain(table.header[found[0]]) == "category":
        # A category is as often a feature, so it is the label only if nothing else could be.
        rivals = found + [c for c in free if c != found[0] and _could_be_classes(table, c)]
    if len(rivals) > 1:
        raise PassbandError(
            f"the columns {listed([table.title(column) for column in rivals[:6]])} could each "
            "hold the labels; choose one with --label (label=; label=False if there are none)"
        )
    return found[0] if found else None


def read_label_column(table: Table, column: int, regression: bool | None) -> LabelColumn:
    """Only fractions are values, and not classes, unless ``regression`` says otherwise."""
    cells = table.columns[column]
    if pa.types.is_nested(cells.type):
        if not regression:
            raise _several_labels(table, column, 0, "a list")
        return LabelColumn(read_cells(table, column).values, np.nan, "values")
    if pa.types.is_boolean(cells.type) and not regression:
        cells = pc.if_else(cells, "True", "False") if cells.null_count else cells
        if pa.types.is_boolean(cells.type):
            return LabelColumn(to_numpy(cells), None, "2 classes")
    is_text = pa.types.is_string(cells.type)
    if not is_text and not pa.types.is_temporal(cells.type):
        return _from_numbers(table.numbers(column, "label"), regression, [])

    coded = cells.cast("string").combine_chunks().dictionary_encode()
    words = [normal_name(word.strip()) for word in coded.dictionary.to_pylist()]
    codes = to_numpy(coded.indices.fill_null(len(words)))
    filled = [word for word in words if word not in GAP_WORDS]
    if regression or (filled and all(map(is_number, filled))):
        kept = pa.array([None if word in GAP_WORDS else word for word in words], pa.string())
        values = replace(table, columns=[kept.take(coded.indices)]).numbers(0, "label")
        if regression or not _are_names(filled, values, regression):
            return _from_numbers(values, regression, [w for w in words if w and w in GAP_WORDS])

    gaps = [word for word in words if word in _NO_CLASS]
    # Beside EU and AS, NA is North America.
    if all(re.fullmatch("[A-Z]{2}", word) for word in filled) and len(filled) > 1:
        gaps = [word for word in gaps if word != "NA"]
    classes = {word for word in words if word not in gaps}
    for place, word in enumerate(words):
        parts = {part.strip() for part in re.split("[;,]", word)}
        if _SEVERAL.search(word) or (len(parts) > 1 and parts <= classes):
            raise _several_labels(table, column, int(np.argmax(codes == place)), repr(word))
    values = np.array([*(None if word in gaps else word for word in words), None], object)[codes]
    unlabelled = np.count_nonzero(np.equal(values, None))  # type: ignore[call-overload]
    return LabelColumn(values, None, _described(len(classes), unlabelled, [g for g in gaps if g]))


def _could_be_classes(table: Table, column: int) -> bool:
    cells = table.columns[column][:_FIRST_LOOK].drop_null()
    if pa.types.is_nested(cells.type) or pa.types.is_temporal(cells.type):
        return False
    words = pc.unique(cells.cast("string")).to_pylist()
    has_fractions = any(re.fullmatch(r"-?\d*[.,]\d*[1-9].*", word) for word in words)
    return 2 <= len(words) <= min(FEW_VALUES, len(cells) - 1) and not has_fractions


def _are_names(words: list[str], values: Array, regression: bool | None) -> bool:
    """Whether numbers such as 1.1 and 1.10, or 01 and 1, would merge classes that differ."""
    known = values[np.isfinite(values)]
    if regression is False and (known != np.round(known)).any():
        return True
    spellings = {re.sub(r"[.,]0+$", "", word).lstrip("+") for word in words}
    return len(np.unique(known)) < len(spellings) <= max(2 * FEW_VALUES, len(known) / 20)


def _from_numbers(values: Array, regression: bool | None, gaps: list[str]) -> LabelColumn:
    is_known = np.isfinite(values)
    known, unlabelled = values[is_known], len(values) - np.count_nonzero(is_known)
    if regression or (known != np.round(known)).any() or np.abs(known).max(initial=0) > 2**53:
        return LabelColumn(values, np.nan, _described(None, unlabelled, gaps))
    classes, whole = np.unique(known), np.where(is_known, values, -1).astype(np.int64)
    if classes.min(initial=0) >= 0:
        return LabelColumn(whole, -1, _described(len(classes), unlabelled, gaps))
    # Beside three or more classes that count up from 0, -1 is the usual mark for no label.
    if classes[0] == -1 and len(classes) > 3 and regression is None and not unlabelled:
        return LabelColumn(whole, -1, _described(len(classes) - 1, (whole < 0).sum(), ["-1"]))
    # As text, since elsewhere a negative number means that there is no label.
    text = np.where(is_known, whole.astype(str).astype(object), None)  # type: ignore[call-overload]
    described = _described(len(classes), unlabelled, gaps)
    return LabelColumn(text, None, f"{described}; {int(classes[0])} is a class")


def _described(classes: int | None, unlabelled: Any, marks: list[str]) -> str:
    kind = "values" if classes is None else "1 class" if classes == 1 else f"{classes:,} classes"
    if not unlabelled:
        return kind
    marked = f" ({', '.join(marks)})" if marks else ""
    return f"{kind}, {counted(int(unlabelled), 'row')} unlabelled{marked}"


def _several_labels(table: Table, column: int, record: int, example: str) -> PassbandError:
    return table.error(
        record,
        f"{table.title(column)} holds several labels for one node ({example}), and a model learns "
        "only one; make a column of 0 and 1 for the label that you want and name it with --label, "
        "or rename the class if it is a single one",
    )
