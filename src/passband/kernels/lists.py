"""Compiled passes over edge lists: copying, sorting, dropping zeros, and comparing."""

from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.kernels.jit import helper, kernel
from passband.kernels.openmp import Team, share


@kernel
def narrow(given: Array, out: Array, count: int) -> bool:
    """Copy int64 indices to int32. Returns whether all are in ``range(count)``."""
    signs = 0
    for i in range(len(given)):
        out[i] = given[i]
        signs |= given[i] | (count - 1 - given[i])
    return signs >= 0


@kernel
def sort_by_row(rows: Array, columns: Array, ends: Array, indices: Array, order: Array) -> bool:
    """A stable counting sort. Returns False, and writes only ``ends``, if no edge has to move.

    ``ends`` starts as zeros, two more than there are rows, and all but its last become ``indptr``.
    """
    falls = False
    for edge in range(len(rows) - 1):
        falls |= rows[np.uint64(edge + 1)] < rows[np.uint64(edge)]
    total = 0
    if not falls:
        # Unlike counting, this does not make each edge wait for the one before it.
        for edge in range(len(rows)):
            ends[np.uint64(rows[edge] + 1)] = edge + 1
        for row in range(len(ends)):
            ends[row] = total = max(total, ends[row])
        return False
    for edge in range(len(rows)):
        ends[np.uint64(rows[edge] + 2)] += 1
    for row in range(len(ends)):
        ends[row] = total = total + ends[row]
    for edge in range(len(rows)):
        slot = np.uint64(rows[edge] + 1)
        place = ends[slot]
        ends[slot] = place + 1
        indices[np.uint64(place)], order[np.uint64(place)] = columns[edge], edge
    return True


@kernel
def without_zeros(rows: tuple[Array, Array, Array], values: Array) -> tuple[Array, Array, Array]:
    """CSR ``indptr``, ``indices`` and values. Entry e has ``values[order[e]]``, given an order."""
    indptr, indices, order = rows
    ends, columns, kept = np.zeros_like(indptr), np.empty_like(indices), np.empty_like(values)
    count = np.uint64(0)
    for row in range(1, len(indptr)):
        for entry in range(np.uint64(indptr[row - 1]), np.uint64(indptr[row])):
            value = values[np.uint64(order[entry]) if len(order) else entry]
            # Writing first and counting after leaves no branch to mispredict.
            columns[count], kept[count] = indices[entry], value
            count += np.uint64(value != 0)
        ends[row] = count
    return ends, columns[:count], kept[:count]


@helper
def _compare_part(chunk: int, chunks: int, left: Array, right: Array, differs: Array) -> None:
    bits = 0
    for i in range(len(left) * chunk // chunks, len(left) * (chunk + 1) // chunks):
        bits |= left[np.uint64(i)] ^ right[np.uint64(i)]
    if bits:
        differs[0] = True


@kernel
def compare(team: Team, arguments: tuple[Any, ...]) -> None:
    """Set ``differs[0]`` unless two integer vectors of one length are equal."""
    share(team, _compare_part, arguments)
