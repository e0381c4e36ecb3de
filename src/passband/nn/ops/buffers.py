"""Large CPU tensors on recycled memory, and NumPy arrays on tensors' memory.

The C library gives a large block back to the system when it is freed, and the page faults of a new
one cost more than the product that fills it. So a block is kept here once its last tensor is freed.
"""

import ctypes
import math
import mmap
import sys
import weakref
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, UntypedStorage

from passband.base.arrays import Array
from passband.nn import compat

SMALLEST_BYTES = 2**21
# A deep model frees all its activations in each backward pass, and needs them again in the next.
_MOST_IDLE_BYTES = 2**30
_NUMPY_TYPES = {
    getattr(torch, name): np.dtype(name) for name in ("float32", "float64", "int32", "int64")
}

# Blocks return from any thread, even in the middle of ``empty``, where a lock would deadlock.
# A deque's single operations are atomic, and whoever removes a block owns it.
_idle: deque[UntypedStorage] = deque()
# The blocks in use, each under a weak reference to the slice of it that was handed out.
_in_use: dict[weakref.ref[UntypedStorage], UntypedStorage] = {}


class _Memory(ctypes.Array[ctypes.c_char]):
    """The bytes from some address on, and the storage that keeps them alive."""

    __slots__ = ("storage",)
    _type_, _length_ = ctypes.c_char, sys.maxsize


def empty(shape: Sequence[int], like: Tensor) -> Tensor:
    """Like ``like.new_empty(shape)``. The result is no view, and its storage has no spare bytes."""
    size = math.prod(shape) * like.element_size()
    if size < SMALLEST_BYTES or not like.is_cpu:
        return like.new_empty(shape)
    block = _take(size)
    # A slice of a storage keeps its parent alive for just as long as it uses the parent's memory.
    # So the first slice dies when the second is freed, resized or moved to shared memory.
    part = block[:size]
    storage = part[:]
    if not compat.make_resizable(storage):
        return like.new_empty(shape)
    _in_use[weakref.ref(part, _give_back)] = block
    # ``set_`` counts as a change in place, and ``data`` starts that count again.
    return like.new_empty(0).set_(storage, 0, shape).data  # type: ignore[call-overload]


def is_pooled(like: Tensor) -> bool:
    """Whether a tensor of this size and device would be on recycled memory."""
    return like.is_cpu and like.numel() * like.element_size() >= SMALLEST_BYTES


def contiguous(tensor: Tensor) -> Tensor:
    return tensor if tensor.is_contiguous() else empty(tensor.shape, tensor).copy_(tensor)


def array(tensor: Tensor) -> Array:
    """A C-contiguous array, on the tensor's own memory if that is contiguous.

    ``Tensor.numpy`` forbids resizing the tensor ever after, and this does not. So keep the array
    beyond the current call only if the tensor is not a user's, or autograd has saved it.
    """
    if not tensor.is_contiguous():
        tensor = contiguous(tensor.detach())
    address, dtype = tensor.data_ptr(), _NUMPY_TYPES.get(tensor.dtype)
    if not address or dtype is None or not tensor.is_cpu or tensor.is_neg():
        return (tensor if address else tensor.clone()).numpy(force=True)
    memory: Any = _Memory.from_address(address)
    memory.storage = tensor.untyped_storage()
    return np.ndarray(tensor.shape, dtype, memory)


def release() -> None:
    _idle.clear()


def _take(size: int) -> UntypedStorage:
    """The smallest idle block that is large enough and at least half used, or else a new one."""
    # Among equals the latest comes first, since the processor may still have it cached.
    blocks = list(_idle.copy())[::-1]
    blocks.sort(key=UntypedStorage.nbytes)
    for block in blocks:
        if size <= block.nbytes() <= 2 * size and _claim(block):
            return block
    # The new block can stand in for a slightly smaller one, so growing batches leave no trail.
    for block in reversed(blocks):
        if size // 2 < block.nbytes() < size and _claim(block):
            break
    # The spare room serves a slightly larger batch, and costs nothing until it is touched.
    block = UntypedStorage(size + size // 16, device="cpu")
    _ask_for_huge_pages(block)
    return block


def _claim(block: UntypedStorage) -> bool:
    try:
        _idle.remove(block)
    except ValueError:
        return False
    return True


def _ask_for_huge_pages(block: UntypedStorage) -> None:
    """Products read rows at random, and with small pages most of those reads miss the TLB."""
    if hasattr(mmap, "MADV_HUGEPAGE"):
        skipped = -block.data_ptr() % mmap.PAGESIZE
        start = ctypes.c_void_p(block.data_ptr() + skipped)
        ctypes.CDLL(None).madvise(
            start, ctypes.c_size_t(block.nbytes() - skipped), mmap.MADV_HUGEPAGE
        )


def _give_back(part: weakref.ref[UntypedStorage]) -> None:
    _idle.append(_in_use.pop(part))
    with suppress(IndexError):
        while sum(block.nbytes() for block in _idle.copy()) > _MOST_IDLE_BYTES:
            _idle.popleft()
