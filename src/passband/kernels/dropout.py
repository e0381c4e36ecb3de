"""Dropout, with a ReLU if wanted, in one pass. The mask is a hash of the position, never stored."""

from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.kernels.jit import helper, kernel
from passband.kernels.openmp import Team, share


@helper
def _mixed(bits: Any) -> Any:
    """A 32-bit hash, in which each bit of the result depends on every bit of the input."""
    bits = np.uint32(np.uint32(bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B))
    bits = np.uint32(np.uint32(bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35))
    return np.uint32(bits ^ (bits >> 16))


@helper
def _drop_part(
    chunk: int, chunks: int, x: Array, gate: Array, out: Array, key: int, rate: float
) -> None:
    zero, scale = out.dtype.type(0), out.dtype.type(1 / (1 - rate))
    lowest, stride, start = np.uint32(rate * 2.0**32), np.uint32((key >> 32) | 1), np.uint32(key)
    first, last = len(x) * chunk // chunks, len(x) * (chunk + 1) // chunks
    if len(gate):
        for i in range(first, last):
            at, bits = np.uint64(i), _mixed(np.uint32(np.uint32(i) * stride + start))
            out[at] = x[at] * (scale if (bits >= lowest) & (gate[at] > zero) else zero)
    else:
        for i in range(first, last):
            at, bits = np.uint64(i), _mixed(np.uint32(np.uint32(i) * stride + start))
            out[at] = x[at] * (scale if bits >= lowest else zero)


@kernel
def drop(team: Team, arguments: tuple[Any, ...]) -> None:
    """``out = x / (1 - rate)`` where the key's mask keeps it and any ``gate`` is positive."""
    share(team, _drop_part, arguments)
