"""Columns that must not be features: ids in disguise, and copies of the label."""

import re
from collections.abc import Iterator

import numpy as np

from passband.base.arrays import Array
from passband.data.encoding.cells import Cells
from passband.graph.labels import Labels

# With fewer rows, a column may look like an id or like the label by chance.
_ENOUGH_ROWS = 20
_FIRST_LOOK = 2000
_NAMES_AN_ID = re.compile(r"(?i:(^|[\W_])(id|uuid|key|no|nr|index|idx|row))$|[a-z](Id|ID)$")
_UNIX_TIMES = 1e9, 2.2e9
ID_IN_DISGUISE = "an id in disguise"


def uselessness(name: str, cells: Cells) -> str:
    """Why the column says nothing about new nodes, or else an empty string."""
    count = len(cells.gaps) - np.count_nonzero(cells.gaps)
    if not count:
        return "empty"
    if cells.holds == "text":
        distinct = len(cells.coded[1])
        if distinct == 1 and count == len(cells.gaps) > 1:
            return "the same for every node"
        is_id = distinct > 0.9 * count if count >= _ENOUGH_ROWS else distinct == count > 2
        return ID_IN_DISGUISE if is_id else ""
    if cells.holds != "numbers" or count < _ENOUGH_ROWS:
        return ""
    for rows in (slice(_FIRST_LOOK), slice(None)):
        values = cells.values[rows][~cells.gaps[rows]]
        if (values != np.round(values)).any() or not np.diff(np.sort(values)).all():
            return ""
    # Measured values that lie this close together would include about eight equal pairs.
    is_packed = count**2 > 16 * np.ptp(values)
    are_times = _UNIX_TIMES[0] < values.min() and values.max() < _UNIX_TIMES[1]
    is_id = (is_packed and not are_times) or cells.is_padded or _NAMES_AN_ID.search(name)
    return ID_IN_DISGUISE if is_id else ""


def copies_label(cells: Cells, labels: Labels, is_suspect: bool) -> bool:
    """Whether the column follows from the label: renamed, recoded, rescaled or as one class's flag.

    A column that ``is_suspect`` by its name needs no more rows than there are to show it.
    """
    if cells.holds == "lists" or labels.y[0].size > 1:
        return False
    values = cells.coded[0] if cells.holds == "text" else cells.values
    y, least = labels.y.ravel(), 2 if is_suspect else _ENOUGH_ROWS
    rows, filled = labels.known, labels.known & ~cells.gaps
    if labels.kind.classes is None:
        return cells.holds != "text" and _keeps_order(values, y, filled, least)
    # A date of leaving that only those who left have gives the label away as well.
    is_in_gaps = bool(cells.gaps.any()) and _follows(cells.gaps, y, rows, least)
    return is_in_gaps or _follows(values, y, filled, least)


def _looks(mask: Array) -> Iterator[Array]:
    """A few of the rows, which clear most columns; and only then all of them."""
    step = len(mask) // _FIRST_LOOK + 1
    yield step * np.flatnonzero(mask[::step])
    yield np.flatnonzero(mask)


def _follows(values: Array, classes: Array, rows: Array, least: int) -> bool:
    """Whether each class has a single value, and enough rows show that."""
    if np.count_nonzero(rows) < least:
        return False
    for part in _looks(rows):
        own, seen = classes[part], values[part]
        of_class = np.zeros(own.max(initial=0) + 1, values.dtype)
        of_class[own] = seen
        if (of_class[own] != seen).any():
            return False
    commonest = np.unique(seen, return_counts=True)[1].max()
    repeats = len(own) - len(np.unique(own))
    return bool(len(own) - commonest >= max(least // 4, 1) and repeats >= least // 2)


def _keeps_order(values: Array, y: Array, rows: Array, least: int) -> bool:
    """Whether the values rise, or fall, whenever the label rises."""
    if np.count_nonzero(rows) < least:
        return False
    for part in _looks(rows):
        order = part[np.argsort(y[part])]
        steps = np.diff(values[order])
        if (steps < 0).any() and (steps > 0).any():
            return False
    # A rounded copy has some ties, but a flag that marks the large labels has little else.
    return bool(np.count_nonzero(steps) >= max(np.count_nonzero(np.diff(y[order])) / 2, 1))
