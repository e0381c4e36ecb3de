"""Panels: ``(nodes, lanes)`` blocks of vectors, laid out so that a row never spans cache lines."""

import math

import numpy as np
from numpy.typing import DTypeLike

from passband.base.arrays import Array

CACHE_LINE = 64


def zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """A zeroed array that starts on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def copy(array: Array) -> Array:
    panel = zeros(array.shape, array.dtype)
    panel[...] = array
    return panel


def columns(panel: Array, lanes: slice) -> Array:
    """Some lanes as a panel: the panel itself if they are all of them."""
    part = panel[:, lanes]
    return panel if part.shape == panel.shape else copy(part)


def padded(block: Array, lanes: int) -> Array:
    """A new panel that holds ``block``, with zeros in the spare lanes."""
    panel = zeros((len(block), lanes), block.dtype)
    panel[:, : block.shape[1]] = block
    return panel


def lane_dots(left: Array, right: Array) -> Array:
    """Inner products of two panels, lane by lane, with the long sum taken in float64."""
    nodes, lanes = left.shape
    if nodes <= 512:
        return np.einsum("ij,ij->j", left, right).astype(np.float64)
    # Folding rows side by side gives einsum a long inner loop and keeps each partial sum short.
    fold = nodes // 64
    whole = nodes - nodes % fold
    shape = (-1, fold * lanes)
    partial = np.einsum("ij,ij->j", left[:whole].reshape(shape), right[:whole].reshape(shape))
    rest = np.einsum("ij,ij->j", left[whole:], right[whole:], dtype=np.float64)
    return partial.reshape(fold, lanes).sum(axis=0, dtype=np.float64) + rest
