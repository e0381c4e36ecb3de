"""Sparse rows as the kernel reads them: a matrix's, or those of mostly zero dense features.

Features are compressed anew in every call. Dropout changes them each time, and a write through
NumPy would go unnoticed by any cache.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from passband.base.arrays import Array
from passband.kernels import nonzero
from passband.nn.ops import buffers, launch
from passband.nn.ops.pattern import Matrix

# Narrower or smaller features take too little time as they are.
_NARROWEST, _FEWEST_ENTRIES = 200, 2**17
_SAMPLES = 256
# With more of the sample than this not zero, dense products are as fast.
_MOST_NONZERO = _SAMPLES // 7
# Random places fall evenly on the columns of any shape, which a fixed stride would not.
_PLACES = np.sort(np.random.default_rng(0).random(_SAMPLES))

_INDEX = torch.empty(0, dtype=torch.int32, device="cpu")


class CompressedRows(NamedTuple):
    fields: tuple[int, ...]
    """The entries of a program's table, as in ``program.Sparse``."""
    size: int
    """About how many entries there are."""
    arrays: tuple[Any, ...]
    """The owners of the memory that the fields point to."""

    @staticmethod
    def of(matrix: Matrix) -> CompressedRows:
        indptr, indices, order, values, diagonal = matrix.csr
        if len(order):
            values = values.take(order)
        starts, size = _address(indptr), len(indices)
        own = _address(diagonal) if len(diagonal) else 0
        fields = starts, starts + 4, _address(indices), _address(values), size, own
        return CompressedRows(fields, size, (indptr, indices, values, diagonal))


def may_compress(x: Tensor, outputs: int) -> bool:
    """Whether skipping the zeros of x could pay, in a product with so many outputs."""
    width = x.shape[-1]
    return 0 < outputs < width and width >= _NARROWEST and x.numel() >= _FEWEST_ENTRIES


def compress(x: Tensor) -> CompressedRows | None:
    """The entries of x that are not zero, if they are few. NaN is not zero."""
    rows, total = len(x), x.numel()
    found = int(x.detach().take(_sample(total)).count_nonzero())
    if found > _MOST_NONZERO:
        return None
    # There is room for twice the sample's share and more. Memory that is not reached costs nothing.
    room = total // (16 if found < _SAMPLES // 32 else 3)
    if room >= 2**31:
        return None
    values, indices = (buffers.array(buffers.empty((room,), like)) for like in (x, _INDEX))
    ends = np.empty((2, rows), np.int32)
    is_full = np.zeros(1, np.int32)
    launch.launch(nonzero.compress, total, buffers.array(x), ends, indices, values, is_full)
    if is_full[0]:
        return None
    starts = _address(ends)
    fields = starts, starts + 4 * rows, _address(indices), _address(values), room, 0
    return CompressedRows(fields, total * (found + 1) // _SAMPLES, (ends, indices, values))


@lru_cache(16)
def _sample(total: int) -> Tensor:
    return torch.from_numpy((_PLACES * total).astype(np.int64))


def _address(array: Array) -> int:
    return array.ctypes.data
