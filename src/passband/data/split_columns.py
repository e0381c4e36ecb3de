"""The columns of a node table that divide it into training, validation and test."""

from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.data.table import Table, plain, to_numpy

PART_WORDS = {
    "train": ("train", "training"),
    "validation": ("val", "valid", "validation", "dev"),
    "test": ("test", "testing"),
}
_NO_PART = ("", "none", "na", "nan", "null", "unlabelled", "unlabeled", "unused")
_FLAGS = {"": False, "0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}
_FLAGS |= {"na": False}


def mask_names(part: str) -> list[str]:
    forms = "{}mask", "{}masks", "is{}", "{}"
    return [form.format(word) for form in forms for word in PART_WORDS[part]]


def find_split(table: Table, free: list[int]) -> dict[str, int]:
    """The column of each part that has a mask, or else that of the whole "split"."""
    found = {part: table.find(mask_names(part)) for part in PART_WORDS}
    found["split"] = table.find(("split",))
    columns = {part: column for part, column in found.items() if column in free}
    if "split" in columns and len(columns) > 1:
        raise PassbandError(
            "there is a split column and a mask column; leave one out with --ignore (ignore=)"
        )
    return columns


def read_split(table: Table, columns: dict[str, int]) -> dict[str, Array]:
    """Each part's rows."""
    if "split" not in columns:
        return {part: _decoded(table, c, _FLAGS, "true or false") for part, c in columns.items()}
    words = {word: part for part in PART_WORDS for word in PART_WORDS[part]}
    words |= dict.fromkeys(_NO_PART, "")
    parts = _decoded(table, columns["split"], words, "train, val, test or empty")
    return {part: mask for part in PART_WORDS if (mask := parts == part).any()}


def _decoded(table: Table, column: int, meanings: dict[str, Any], expected: str) -> Array:
    cells = table.columns[column].cast("string").fill_null("").combine_chunks().dictionary_encode()
    codes, values = to_numpy(cells.indices), []
    for code, text in enumerate(cells.dictionary.to_pylist()):
        if (word := plain(text.removesuffix(".0").removesuffix(",0"))) not in meanings:
            problem = (
                f"{table.title(column)} is {text!r}, and must be {expected}; if it is no split, "
                "name it in --ignore, --features or --categorical"
            )
            raise table.error(int(np.argmax(codes == code)), problem)
        values.append(meanings[word])
    return np.array(values)[codes]
