"""The supports C of a repair: the five bands, the identity, and steps along directed edges."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from passband.base.arrays import Array
from passband.graph.graph import Graph
from passband.graph.laplacians import NORMALIZED
from passband.graph.matrices import NormalizedAdjacency
from passband.graph.relations import Relations
from passband.graph.series import chebyshev_steps
from passband.kernels.sparse import SparseMatrix
from passband.nn.filtering import Series, sum_of_supports
from passband.nn.ops.pattern import Matrix, Pattern, lasting
from passband.nn.ops.polynomial import terms_of
from passband.nn.ops.sparse import as_steps, step
from passband.results.bands import BAND_NAMES, BANDS

SELF = "self"
WAYS = "in", "out"
"""A node's incoming and outgoing edges. "in out" is a step along each of them, in that order."""

_STEPS = as_steps(chebyshev_steps(BANDS.terms))


class RepairSupports:
    """On one graph, for tensors of one device and dtype."""

    def __init__(self, graph: Graph, like: Tensor) -> None:
        self.graph, self._like = graph, like.new_empty(0)
        self._windows = lasting(lambda: torch.tensor(BANDS.coefficients).to(like))

    def suits(self, tensor: Tensor) -> bool:
        return (tensor.device, tensor.dtype) == (self._like.device, self._like.dtype)

    def total(self, signals: Mapping[str, Tensor]) -> Tensor:
        """``Σ C H``, from a signal H for each band and for any of the other supports."""
        by_band = torch.stack([signals[name] for name in BAND_NAMES], 1)
        total = sum_of_supports(Series(self._shifted, _STEPS, self._windows), by_band, None)
        for name in (name for name in signals if name not in BAND_NAMES):
            total = total + self._along(name, signals[name])
        return total

    def at(self, nodes: Array, signal: Tensor, names: list[str]) -> dict[str, Tensor]:
        """``C H`` at some nodes, for every band and for the other supports among these names."""
        rows = torch.as_tensor(nodes, device=signal.device)
        found = {name: self._along(name, signal)[rows] for name in names if name not in BAND_NAMES}
        terms = terms_of(self._shifted, _STEPS, signal, BANDS.terms)
        bands = torch.tensordot(self._windows, torch.stack([t[rows] for t in terms]), 1)
        return found | dict(zip(BAND_NAMES, bands, strict=True))

    def _along(self, name: str, signal: Tensor) -> Tensor:
        for way in () if name == SELF else name.split():
            signal = step(self._directed[way], signal.contiguous())
        return signal

    @cached_property
    def _shifted(self) -> Matrix:
        """``L - I``."""
        return self._in_torch(NORMALIZED.matrix(self.graph, np.float64, 1.0, -1.0))

    @cached_property
    def _directed(self) -> dict[str, Matrix]:
        weighing, each = NormalizedAdjacency(-0.5, -0.5), Relations(True).of(self.graph)
        matrices = (self._in_torch(weighing.matrix(edges, np.float64)) for edges in each)
        return dict(zip(WAYS, matrices, strict=True))

    def _in_torch(self, matrix: SparseMatrix) -> Matrix:
        rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        # These are kept for later calls, and tensors from inference mode could not be trained on.
        with torch.inference_mode(False):
            sources, targets = (
                torch.tensor(ends, dtype=torch.int32, device=self._like.device)
                for ends in (matrix.indices, rows)
            )
            values, diagonal = (
                torch.tensor(each).to(self._like) for each in (matrix.values, matrix.diagonal)
            )
            return Matrix(Pattern(sources, targets, matrix.shape), values, diagonal)
