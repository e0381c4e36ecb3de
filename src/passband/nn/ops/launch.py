"""Running kernels on tensors, on torch's own threads."""

import os
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from passband.base.arrays import Array
from passband.kernels.threads import parallel_map
from passband.nn import compat
from passband.nn.ops import buffers

# Work is counted in numbers read. One thread finishes this much before a second would have started.
_SERIAL_WORK = 2**16
# Large work is cut into chunks of this size, so that faster threads can take more of them. Smaller
# work gets one chunk a thread, whose rows are then mostly still cached from the last operation.
_CHUNK_WORK = 2**22

_launcher = compat.openmp_launcher()
_first_process = os.getpid()


def has_kernels(tensor: Tensor) -> bool:
    """Whether the compiled kernels can run on this tensor's device."""
    return tensor.is_cpu


def array(tensor: Tensor) -> Array:
    """A C-contiguous array, on the tensor's own memory if that is contiguous."""
    return buffers.contiguous(tensor).numpy(force=True)


def launch(kernel: Callable[..., None], work: int, *arguments: Any, one_pass: bool = True) -> None:
    """Run a kernel whose first argument is an ``openmp.Team``.

    Without OpenMP, our own pool shares out the chunks. It cannot make threads wait for each other
    between passes over the rows, so a kernel that is not ``one_pass`` then runs on one thread.
    """
    # A forked child inherits OpenMP's records but not its threads, and would wait for them forever.
    threads = (
        torch.get_num_threads() if work > _SERIAL_WORK and os.getpid() == _first_process else 1
    )
    # Small work gets fewer chunks but all the threads: OpenMP would end those that are left out.
    chunks = min(threads * min(1 + work // (threads * _CHUNK_WORK), 16), 2 * work // _SERIAL_WORK)
    if threads == 1 or not (_launcher or one_pass):
        kernel((0, 1, 0, 1), (1, *arguments))
    elif _launcher:
        kernel((_launcher, threads, 0, chunks), (chunks, *arguments))
    else:
        parallel_map(lambda i: kernel((0, 1, i, i + 1), (threads, *arguments)), range(threads))
