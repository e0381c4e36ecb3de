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

# Work is counted in numbers read. Less than this is done before a second thread has started.
_SERIAL_WORK = 2**16
# Chunks of this much even out threads of unequal speed. With less work, each thread takes one
# chunk, and mostly finds its rows in its own cache from the operation before.
_CHUNK_WORK = 2**22

_launcher = compat.openmp_launcher()
_first_process = os.getpid()


def has_kernels(tensor: Tensor) -> bool:
    return tensor.is_cpu


def array(tensor: Tensor) -> Array:
    """A C-contiguous array, on the tensor's own memory if that is contiguous."""
    return buffers.contiguous(tensor).numpy(force=True)


def launch(kernel: Callable[..., None], work: int, *arguments: Any, one_pass: bool = True) -> None:
    """Run a kernel that takes a team. Only kernels of one pass can be shared out from here."""
    # A forked child inherits OpenMP's records but not its threads, and would wait for them forever.
    threads = (
        torch.get_num_threads() if work > _SERIAL_WORK and os.getpid() == _first_process else 1
    )
    # Small work gets fewer chunks, not a smaller team, which would end the other threads.
    chunks = min(threads * min(1 + work // (threads * _CHUNK_WORK), 16), 2 * work // _SERIAL_WORK)
    if threads == 1 or not (_launcher or one_pass):
        kernel((0, 1, 0, 1), (1, *arguments))
    elif _launcher:
        kernel((_launcher, threads, 0, chunks), (chunks, *arguments))
    else:
        parallel_map(lambda i: kernel((0, 1, i, i + 1), (threads, *arguments)), range(threads))
