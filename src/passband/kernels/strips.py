"""A sparse matrix cut into strips of columns, each of which reads a cache-sized part of a panel.

Once a panel has outgrown the cache, each edge costs a trip to memory. Going strip by strip trades
those trips for one sequential pass over the output a strip, which pays while the strips are few.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from passband.base.arrays import Array
from passband.kernels.threads import parallel_map

_STRIP_BYTES = 2**23
_FEWEST_STRIPS, _MOST_STRIPS = 3, 8

# Some rows, and for each strip the places and values of their entries.
_Block = tuple[slice, list[list[Array]]]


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
    """The rows are cut into blocks too, so that an entry's place in its tile fits in 32 bits."""

    def __init__(self, indptr: Array, indices: Array, values: Array, shift: int) -> None:
        from passband.kernels.scatter import split_into_strips  # This imports numba.

        nodes, height = len(indptr) - 1, 2 ** (32 - shift)
        self._shift, self._count = shift, ((nodes - 1) >> shift) + 1
        entries = np.empty(len(indices), np.uint32), np.empty_like(values)

        def split(start: int) -> _Block:
            bounds = indptr[start : start + height + 1]
            own = [array[bounds[0] : bounds[-1]] for array in entries]
            ends = np.zeros(self._count, np.int64)
            split_into_strips(bounds, indices, values, shift, ends, *own)
            tiles = [[array[a:b] for array in own] for a, b in pairwise([0, *ends])]
            return slice(start, min(start + height, nodes)), tiles

        self._blocks = parallel_map(split, range(0, nodes, height))

    def add_product[Result](
        self, factor: float, panel: Array, out: Array, finish: Callable[[slice], Result]
    ) -> list[Result]:
        """``out += factor · M panel``, then ``finish`` on each block while it is in the cache."""
        from passband.kernels.scatter import add_product

        lanes, shift = (0,) * panel.shape[1], self._shift

        def add(strip: int, block: _Block) -> slice:
            rows, tiles = block
            add_product(*tiles[strip], shift, factor, panel[strip << shift :], out[rows], lanes)
            return rows

        for strip in range(self._count - 1):
            parallel_map(partial(add, strip), self._blocks)
        return parallel_map(lambda block: finish(add(self._count - 1, block)), self._blocks)
