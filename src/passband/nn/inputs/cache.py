"""A cache of checked and sorted graphs, looked up by their content.

A tensor's identity and version counter do not show writes through NumPy or ``.data``. So every call
compares the caller's indices with a stored copy, which costs a small part of one sparse product.
"""

import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from passband.base.arrays import Array
from passband.kernels import lists
from passband.nn.ops import buffers, launch
from passband.nn.ops.pattern import Pattern, lasting

# A key, copies of the inputs, and what was built from them.
Derived = tuple[Hashable, list[Tensor | None], Any]

MOST_BYTES = 2**30
_MOST_GRAPHS = 64
# An orphan is a graph whose tensor has been freed. Most are mini-batches that will not return, but
# a few are kept because a model may build the same edge_index anew in every call.
_MOST_ORPHANS = 2
# Roughly the bytes that one derived matrix takes for each edge and node.
_BYTES_PER_ENTRY = 20
_MOST_DERIVED = 8
# So many evenly spaced indices are part of a graph's key. They tell most graphs of one size apart.
_SAMPLES = 32
# On a card each comparison is a wait. So only a tensor's own graph and the latest few are tried.
_MOST_TRIED = 2
_VECTORIZED = torch.float32, torch.float64, torch.int64


class Prepared:
    """An edge list, and what layers have derived from it."""

    def __init__(self, key: Hashable, copies: list[Tensor], pattern: Pattern) -> None:
        self.key, self.pattern = key, pattern
        self.copies = list(map(_comparable, copies))
        self.owner: Callable[[], Any] = lambda: None
        self._derived: deque[Derived] = deque(maxlen=_MOST_DERIVED)
        self._bytes_each = _BYTES_PER_ENTRY * (pattern.size + max(pattern.shape))
        self.nbytes = 2 * self._bytes_each

    def derive[Value](
        self, key: Hashable, build: Callable[..., Value], *inputs: Tensor | None
    ) -> Value:
        """``build(*inputs)``, cached by the inputs' values unless they need a gradient."""
        if torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in inputs):
            return build(*inputs)
        variants = [entry for entry in self._derived.copy() if entry[0] == key]
        for _, copies, value in reversed(variants):
            if all(map(_is_equal, copies, inputs, strict=True)):
                return value
        copies = lasting(lambda: [None if t is None else t.detach().clone() for t in inputs])
        value = lasting(lambda: build(*copies))
        with _lock:
            if len(variants) > 2:
                # Weights that change in every call must not crowd out everything else.
                others = (entry for entry in self._derived if entry is not variants[0])
                self._derived = deque(others, _MOST_DERIVED)
            self._derived.append((key, copies, value))
            if (nbytes := self._bytes_each * (1 + len(self._derived))) > self.nbytes:
                self.nbytes = nbytes
                _trim()
        return value


_graphs: list[Prepared] = []
_lock = threading.RLock()
largest_by_digest: dict[bytes, float] = {}
"""λmax by a digest of each single graph, so that it is found again in another shuffled batch."""


def prepare(
    owner: Tensor,
    key: Hashable,
    indices: Sequence[Tensor],
    build: Callable[[], tuple[list[Tensor], Pattern]],
) -> Prepared:
    """The graph with these indices. ``build`` checks them, and gives int32 copies and a pattern."""
    given = list(map(_comparable, indices))
    if isinstance(last := given[-1], np.ndarray):
        key = last[:: 1 + len(last) // _SAMPLES].tobytes(), key
        candidates = _graphs[::-1]
    else:
        key = last.shape, key
        alike = [graph for graph in _graphs[::-1] if graph.key == key]
        own = [graph for graph in alike if graph.owner() is owner][:1]
        candidates = own + [graph for graph in alike if graph not in own][:_MOST_TRIED]
    for graph in candidates:
        if graph.key == key and all(map(_has_indices, graph.copies, given, strict=True)):
            break
    else:
        graph = Prepared(key, *lasting(build))
    if graph.owner() is None:
        graph.owner = weakref.ref(owner)
    with _lock:
        if graph in _graphs:
            _graphs.remove(graph)
            _graphs.append(graph)
        else:
            _graphs.append(graph)
            _trim()
    return graph


def clear_cache() -> None:
    """Free the prepared graphs and the spare memory that layers keep. Results do not change."""
    with _lock:
        _graphs.clear()
    largest_by_digest.clear()
    buffers.release()


def _trim() -> None:
    """Drop the least recently used graphs beyond the limits.

    The latest two always stay, since one call may need a graph and sparse features.
    """
    kept, size, orphans = [], 0, 0
    for age, graph in enumerate(_graphs[: -_MOST_GRAPHS - 1 : -1]):
        is_orphan = graph.owner() is None
        orphans += is_orphan
        fits = size + graph.nbytes <= MOST_BYTES
        if (fits and orphans <= _MOST_ORPHANS) if is_orphan else (fits or age < 2):
            kept.append(graph)
            size += graph.nbytes
    _graphs[:] = kept[::-1]


def _is_equal(copy: Tensor | None, given: Tensor | None) -> bool:
    if copy is None or given is None:
        return copy is given
    if copy.dtype != given.dtype or copy.shape != given.shape:
        return False
    if copy.is_cpu and copy.layout is torch.strided and copy.dtype in _VECTORIZED:
        # NumPy compares with vector instructions, and torch one number at a time.
        return not np.count_nonzero(buffers.array(copy) != buffers.array(given))
    return torch.equal(copy, given)


def _comparable(indices: Tensor) -> Array | Tensor:
    return buffers.array(indices).ravel() if launch.has_kernels(indices) else indices


def _has_indices(copy: Any, given: Any) -> bool:
    if copy.shape != given.shape:
        return False
    if isinstance(copy, Tensor):
        return torch.equal(copy, given)
    if given.dtype != np.int64:
        return not np.count_nonzero(copy != given)
    differs = np.zeros(1, bool)
    # Comparing is light work, so a second thread pays only on longer lists.
    launch.launch(lists.compare, len(copy) // 4, copy, given, differs)
    return not differs[0]


def _new_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    # The thread that held the lock does not exist in the child.
    os.register_at_fork(after_in_child=_new_lock)
