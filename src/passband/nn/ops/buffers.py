"""Large CPU tensors on recycled memory.

The C library gives a large block back to the system when it is freed, and the page faults of a new
one cost more than the product that fills it. So a block is kept here once its last tensor is freed.
"""

import math
import weakref
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from passband.base.arrays import Array
from passband.kernels import panels

SMALLEST_BYTES = 2**21
_MOST_IDLE_BYTES = 2**29
_NUMPY_TYPES = {torch.float32: np.float32, torch.float64: np.float64}

# Blocks return from any thread, even in the middle of ``empty``, where a lock would deadlock.
# A deque's single operations are atomic, and whoever pops a block owns it.
_idle: deque[Array] = deque(maxlen=8)


def empty(shape: Sequence[int], like: Tensor) -> Tensor:
    """Like ``like.new_empty(shape)``."""
    size = math.prod(shape) * like.element_size()
    if size < SMALLEST_BYTES or not like.is_cpu or like.dtype not in _NUMPY_TYPES:
        return like.new_empty(shape)
    block = _take(size)
    array = block[:size].view(_NUMPY_TYPES[like.dtype]).reshape(shape)
    weakref.finalize(array, _give_back, block).atexit = False
    return torch.from_numpy(array)


def contiguous(tensor: Tensor) -> Tensor:
    return tensor if tensor.is_contiguous() else empty(tensor.shape, tensor).copy_(tensor)


def release() -> None:
    _idle.clear()


def _take(size: int) -> Array:
    for longest in (size + size // 4, 2 * size):
        with suppress(IndexError):
            for _ in range(len(_idle)):
                block = _idle.pop()
                if size <= len(block) <= longest:
                    return block
                _idle.appendleft(block)
    # The spare room serves a slightly larger batch, and costs nothing until it is touched.
    return panels.zeros((size + size // 16,), np.uint8)


def _give_back(block: Array) -> None:
    _idle.append(block)
    with suppress(IndexError):
        while sum(map(len, _idle.copy())) > _MOST_IDLE_BYTES:
            _idle.popleft()
