"""For each design, a regression that can do roughly what its trained network can."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from passband.advisor.curves import LearnedCurve
from passband.advisor.filtered import BANDS, Filtered
from passband.advisor.ridge import Ridge
from passband.advisor.sample import Sample
from passband.base.arrays import Array
from passband.data.task import Task
from passband.designs.base.design import Basis
from passband.designs.bernstein import Bernstein
from passband.designs.cayley import Cayley
from passband.designs.chebyshev import Chebyshev
from passband.designs.gcn import GCN
from passband.designs.gin import GIN
from passband.designs.mean import Mean
from passband.designs.pagerank import PageRank

LEARNED_CURVES = ("jacobi", "bernstein")
_HINGES, _INPUT_HINGES, _BAND_HINGES = 160, 16, 32
# Hinges are made of this many columns of each support. A basis's further supports share this many.
_BENT_COLUMNS, _SHARED_COLUMNS = 16, 128
_BAND_COLUMNS = 128
# A band that holds less of the columns' energy shows only what leaks in from the others.
_EMPTY_BAND = 1e-4
_RUN = 2**13


class Surrogates:
    """A hinge, the ReLU of a random pair of columns, stands in for a hidden unit.

    Attributes:
        curve: For nodes, the filter that predicts best, once ``designs`` has run.
    """

    def __init__(
        self, task: Task, inputs: Sample, targets: Array, seed: int, device: str | None
    ) -> None:
        self._inputs, self._targets, self._seed = inputs, targets, seed
        columns = inputs.columns
        self._width = columns.shape[1]
        if not (inputs.is_sparse or task.per_graph) and self._width <= 2 * _BENT_COLUMNS:
            # Networks bend their features before they filter them, too.
            count = _INPUT_HINGES + -self._width % _INPUT_HINGES
            bent = np.vstack([*self._hinges(columns[:, 1:], count)])
            columns = np.hstack([columns, 0.5 * bent])
        self._filtered = Filtered(task, columns, inputs.items, device)
        self.curve: LearnedCurve | None = None

    def designs(self) -> Iterator[tuple[str, Array]]:
        """Each design's predictions. Those that are safer to train come first."""
        filtered = self._filtered
        yield "mlp", self._regress(filtered.terms[:1])
        if filtered.pool is None:
            mixing = PageRank().mixing().astype(np.float32)
            yield "pagerank", self._regress(np.tensordot(mixing, filtered.gcn_powers, 1), 0)
        yield "gcn", self._regress(filtered.by_layers(GCN())[None])
        # Attention starts out even.
        yield "gat", self._regress(filtered.by_layers(Mean())[None])
        if filtered.pool is None:
            self.curve = LearnedCurve(filtered, self._targets, self._ridge)
            found = self.curve.for_each_output, self.curve.shared
            yield from zip(LEARNED_CURVES, found, strict=True)
        yield "chebnet", self._stacked(Chebyshev())
        yield "gin", self._regress(filtered.by_layers(GIN())[None])
        if filtered.pool is not None:
            yield "bernstein", self._stacked(Bernstein())
        yield "cayleynet", self._stacked(Cayley())

    def bands(self) -> Iterator[Array | None]:
        """The predictions from each band alone, or None if it is empty."""
        whole = np.square(self._filtered.terms[0, :, :_BAND_COLUMNS]).mean()
        for band in self._filtered.by_series(BANDS.coefficients, _BAND_COLUMNS):
            is_empty = np.square(band).mean() < _EMPTY_BAND * whole
            yield None if is_empty else self._regress(band[None], _BAND_HINGES)

    def _stacked(self, design: Basis) -> Array:
        width = min(max(_SHARED_COLUMNS // (len(design.parts) - 1), _BENT_COLUMNS), self._width)
        supports = list(self._filtered.by_basis(design, width))
        if self._filtered.pool is None:
            # The first support is the identity.
            supports[0] = self._filtered.terms[0]
        return self._regress(supports)

    def _regress(self, supports: Array | list[Array], hinges: int = _HINGES) -> Array:
        pool, inputs = self._filtered.pool, np.hstack([*supports])
        choices = [inputs if pool is None else pool @ inputs]
        if hinges and not self._inputs.is_sparse:
            leading = np.hstack([own[:, : min(_BENT_COLUMNS, self._width)] for own in supports])
            runs = self._hinges(leading, hinges)
            if pool is None:
                bent = np.vstack([*runs])
            else:
                shares = (pool[:, i * _RUN : (i + 1) * _RUN] @ run for i, run in enumerate(runs))
                bent = reduce(np.add, shares)
            choices.append(_standardized(np.hstack([choices[0], bent])))
        return min(map(self._ridge, choices), key=lambda fit: fit.loss).predicted

    def _ridge(self, inputs: Array) -> Ridge:
        return Ridge(inputs, self._targets, self._inputs.fitted, self._inputs.is_sparse)

    def _hinges(self, columns: Array, count: int) -> Iterator[Array]:
        """In runs of rows, since a collection may have millions."""
        random, width = np.random.default_rng(self._seed), columns.shape[1]
        weights = np.zeros((width, count), np.float32)
        weights[random.integers(width, size=(2, count)), range(count)] = random.normal(
            size=(2, count)
        )
        sample = columns[:: -(-len(columns) // _RUN)]
        weights /= _spread(sample)[:, None]
        found = sample @ weights
        weights /= (spread := _spread(found))
        bias = (0.7 * random.normal(size=count) - found.mean(axis=0) / spread).astype(np.float32)
        for row in range(0, len(columns), _RUN):
            run = columns[row : row + _RUN] @ weights
            run += bias
            yield np.maximum(run, 0, out=run)


def _spread(columns: Array) -> Array:
    """Infinite for a column that varies by no more than rounding, so that it drops out."""
    spread = columns.std(axis=0, dtype=np.float64)
    return np.where(spread > 1e-5 * np.abs(columns).max(axis=0) + 1e-12, spread, np.inf)


def _standardized(columns: Array) -> Array:
    return (columns - columns.mean(axis=0)) / _spread(columns)
