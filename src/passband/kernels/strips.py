"""A sparse matrix cut into strips of columns, each of which reads a cache-sized part of a panel.

Once a panel has outgrown the cache, each edge costs a trip to memory. Going strip by strip trades
those trips for one sequential pass over the output a strip, which pays while the strips are few.
"""

from itertools import pairwise

import numpy as np

from passband.base.arrays import Array
from passband.kernels.threads import parallel_map

_STRIP_BYTES = 2**23
_FEWEST_STRIPS, _MOST_STRIPS = 3, 8


def strip_shift(indptr: Array, indices: Array, panel: Array) -> int | None:
    """log₂ of the columns in a strip, or None where strips would not pay."""
    shift = (_STRIP_BYTES // panel[0].nbytes).bit_length() - 1
    count = ((len(panel) - 1) >> shift) + 1
    if not _FEWEST_STRIPS <= count <= _MOST_STRIPS or len(indices) < 2 * count * len(panel):
        return None
    # In a mesh, or any well-ordered graph, neighbours are in the cache already.
    sample = np.linspace(0, len(indices) - 1, 256).astype(indptr.dtype)
    distances = np.abs(np.searchsorted(indptr, sample) - indices[sample])
    return shift if np.median(distances) > 2**shift / 4 else None


class Strips:
    def __init__(
        self, indptr: Array, indices: Array, values: Array, chunks: list[slice], shift: int
    ) -> None:
        from passband.kernels.scatter import split_into_strips  # This imports numba.

        count = ((len(indptr) - 2) >> shift) + 1
        entries = np.empty_like(indices), np.empty_like(indices), np.empty_like(values)

        def split(rows: slice) -> list[list[Array]]:
            own = [array[indptr[rows.start] : indptr[rows.stop]] for array in entries]
            ends = np.zeros(count, np.int64)
            split_into_strips(indptr, indices, values, rows.start, rows.stop, shift, ends, *own)
            return [[array[a:b] for array in own] for a, b in pairwise([0, *ends])]

        self._strips = list(zip(*parallel_map(split, chunks), strict=True))

    def add_product(self, factor: float, panel: Array, out: Array) -> None:
        """``out += factor · M panel``."""
        from passband.kernels.scatter import add_product

        lanes = (0,) * panel.shape[1]
        for strip in self._strips:
            parallel_map(lambda entries: add_product(*entries, factor, panel, out, lanes), strip)
