"""Running kernels on tensors, on torch's own threads."""

import os
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from passband.kernels.threads import parallel_map
from passband.nn import compat
from passband.nn.ops.buffers import array as array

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


def has_openmp() -> bool:
    return bool(_launcher)


def launch(kernel: Callable[..., None], work: int, *arguments: Any, one_pass: bool = True) -> None:
    """Run a kernel whose first argument is an ``openmp.Team``.

    Without OpenMP, our own pool shares out the chunks. It cannot make threads wait for each other
    between passes over the rows, so a kernel that is not ``one_pass`` then runs on one thread.
    """
    threads, chunks = divide(work, one_pass)
    if threads == 1:
        kernel((0, 1, 0, 1), (1, *arguments))
    elif _launcher:
        kernel((_launcher, threads, 0, chunks), (chunks, *arguments))
    else:
        parallel_map(lambda i: kernel((0, 1, i, i + 1), (chunks, *arguments)), range(chunks))


def divide(work: int, one_pass: bool) -> tuple[int, int]:
    """The numbers of threads and of chunks that ``launch`` uses."""
    threads = torch.get_num_threads() if work > _SERIAL_WORK and (_launcher or one_pass) else 1
    # A forked child inherits OpenMP's records but not its threads, and would wait for them forever.
    if threads == 1 or os.getpid() != _first_process:
        return 1, 1
    if not _launcher:
        return threads, threads
    # Small work gets fewer chunks but all the threads: OpenMP would end those that are left out.
    each = min(1 + work // (threads * _CHUNK_WORK), 16)
    return threads, min(threads * each, 2 * work // _SERIAL_WORK)
