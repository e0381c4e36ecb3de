"""``SparseMatrix`` in torch's operations. A panel is copied to the device once, not each step."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from passband.base.arrays import Array
from passband.kernels.sparse import SparseMatrix

# Rows whose inner products are summed in working precision before they are widened.
_TILE = 1024


def csr_tensor(indptr: Array, indices: Array, values: Array, shape: Any, device: Any) -> Tensor:
    rows, columns, entries = (torch.as_tensor(a, device=device) for a in (indptr, indices, values))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        return torch.sparse_csr_tensor(rows, columns, entries, shape, check_invariants=False)


class TorchMatrix(SparseMatrix):
    def __init__(self, matrix: SparseMatrix, device: str) -> None:
        arrays = matrix.indptr, matrix.indices, matrix.values
        super().__init__(*arrays, matrix.diagonal, symmetric=matrix.T is matrix)
        self._device, self._edges = device, csr_tensor(*arrays, matrix.shape, device)
        self._diagonal = self._tensor(matrix.diagonal[:, None])

    def map_panels[Item, Result](
        self, run: Callable[[Item], Result], items: Sequence[Item], lanes: int
    ) -> list[Result]:
        return [run(item) for item in items]

    def terms_at(self, steps: Array, panel: Array, rows: Array) -> Array:
        first, places = self._tensor(panel), self._tensor(rows)
        found = [first[places]]
        found += (term[places] for term, _ in self._terms(steps, first, torch.zeros_like(first)))
        return torch.stack(found).cpu().numpy()

    def _recur(
        self,
        steps: Array,
        current: Array,
        previous: Array,
        probes: Array,
        weights: Array,
        sums: Array,
        on_step: Callable[[], None],
    ) -> Array:
        written = current, previous, sums
        *pair, totals, others = map(self._tensor, (*written, probes))
        dots: list[Tensor] = []
        for (term, before), shares in zip(self._terms(steps, *pair), weights.tolist(), strict=True):
            dots += (_lane_dots(term, other) for other in (term, before, *others))
            for share, total in zip(shares, totals, strict=True):
                total.add_(term, alpha=share)
            on_step()
        for array, tensor in zip(written, (*pair, totals), strict=True):
            array[...] = tensor.cpu().numpy()
        found = torch.stack(dots).cpu().numpy() if dots else np.empty(0)
        return found.reshape(len(steps), 2 + len(probes), current.shape[1])

    def _terms(self, steps: Array, now: Tensor, last: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        edges = self._edges.to(now.dtype)
        for a, b, c in steps.tolist():
            last.mul_(c).addcmul_(a * self._diagonal + b, now).add_(edges @ now, alpha=a)
            now, last = last, now
            yield now, last

    def _tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, device=self._device)


def _lane_dots(left: Tensor, right: Tensor) -> Tensor:
    products, whole = left * right, len(left) - len(left) % _TILE
    tiles = products[:whole].view(-1, _TILE, left.shape[1]).sum(1)
    return torch.cat([tiles, products[whole:]]).sum(0, dtype=torch.float64)
