"""For each design, a regression that can do roughly what its trained network can."""

from collections.abc import Iterator
from functools import cached_property, partial, reduce

import numpy as np

from passband.advisor.curves import TERMS, LearnedCurve
from passband.advisor.filtered import BANDS, Filtered
from passband.advisor.hops import Hops
from passband.advisor.sample import Sample
from passband.analysis.ridge import Ridge
from passband.base.arrays import Array
from passband.data.metrics import explained_by_item
from passband.data.splits import Problem
from passband.data.task import Task
from passband.designs.base.design import Design
from passband.designs.base.edge_use import EdgeUse
from passband.designs.base.relational import RelationSupports
from passband.graph.laplacians import NORMALIZED

_LAYERS = 2
_HINGES, _INPUT_HINGES, _BAND_HINGES = 160, 16, 32
# Hinges are made from this many leading columns of each support.
_BENT_COLUMNS = 16
# The supports after a design's first have this many columns between them.
_SHARED_COLUMNS = 128
_BAND_COLUMNS = 128
# A band that holds less of the columns' energy shows only what leaks in from the others.
_EMPTY_BAND = 1e-4
_COMPARED_COLUMNS, _UNITS = 64, 256
_RUN = 2**13


class Surrogates:
    """For labels of graphs, whose networks stack full layers and then pool.

    A hinge is the ReLU of a random pair of columns. Hinges take the place of hidden units.
    """

    def __init__(
        self, task: Task, sample: Sample, targets: Array, seed: int, device: str | None
    ) -> None:
        self._sample, self._targets, self._seed = sample, targets, seed
        self._width = sample.columns.shape[1]
        self._pool = task.level.pooling(task.graph, sample.items)
        nodes = task.level.nodes_of(task.graph, sample.items)
        columns = self._columns()
        self._filter = partial(Filtered, task.graph, nodes=nodes, device=device)
        self._filtered = self._filter(columns)
        self._hops = Hops(task.graph, columns, nodes)

    def predictions(self, design: Design, use: EdgeUse, by_hops: bool = False) -> Array:
        """``by_hops`` treats a graph without relations as one relation, for a fair comparison."""
        if not (use or by_hops) or not design.uses_graph:
            return self._on_undirected(design)
        relations, adjacency = use.relations, design.relation_adjacency
        blocks = self._hops.summaries(use, adjacency)
        has_identity = (
            bool(relations or by_hops) and RelationSupports(design, relations).has_identity
        )
        if blocks and len(design.parts) == 1 and not has_identity:
            # Its only support mixes a node's own summaries with those of its neighbours.
            mixed = self._filter(self._hops.summary_columns(use)).by_design(
                design, self._depth(design)
            )
            blocks = [*mixed, *(blocks[1:] if relations or by_hops else [])]
        if adjacency is None or not (relations or by_hops):
            return self._regress([*self._supports(design), *blocks])
        hops = self._hops.along(relations, adjacency, self._depth(design))
        if design.has_curves:
            found = self._regress([*self._supports(design), *hops, *blocks])
            # Its network starts out with no weight on the relations, and may stay so.
            return max(found, self._on_undirected(design), key=lambda p: self.shares(p).mean())
        if has_identity or adjacency.self_loops:
            own = self._hops.own[:, : _COMPARED_COLUMNS if by_hops else None]
            return self._regress([own, *hops, *blocks])
        return self._through_mlp([*hops, *blocks[1:]])

    def shares(self, predicted: Array) -> Array:
        return explained_shares(predicted, self._targets)

    def learns_curve(self, design: Design) -> bool:
        """Whether training this design would start from ``curve``."""
        return False

    def curve(self, x: Array, band_score: Array) -> Array:
        """At ``λ - 1``. Pooling hides signs, so this passes each band as much as it predicts."""
        return np.interp(x + 1, BANDS.centres, np.sqrt(band_score))

    def homophily(self, problem: Problem) -> float | None:
        return None

    def bands(self) -> Iterator[Array | None]:
        """The predictions from each band alone, or None if it is empty."""
        whole = np.square(self._filtered.terms[0, :, :_BAND_COLUMNS]).mean()
        for band in self._filtered.by_series(BANDS.coefficients, _BAND_COLUMNS):
            is_empty = np.square(band).mean() < _EMPTY_BAND * whole
            yield None if is_empty else self._regress(band[None], _BAND_HINGES)

    @property
    def _is_sparse(self) -> bool:
        """Whether items are told apart by sparse features. Their means over a graph are dense."""
        return False

    def _columns(self) -> Array:
        return self._sample.columns

    def _on_undirected(self, design: Design) -> Array:
        return self._regress(self._supports(design))

    def _supports(self, design: Design) -> Array | list[Array]:
        if len(design.parts) == 1:
            return self._filtered.by_design(design, self._depth(design))
        return self._side_by_side(design)

    def _depth(self, design: Design) -> int:
        """How many graph layers its network has."""
        return _LAYERS

    def _side_by_side(self, design: Design) -> list[Array]:
        # Two layers of a spatial design reach two supports beyond the identity.
        further = len(design.parts) - 1 if design.has_curves else _LAYERS
        width = min(max(_SHARED_COLUMNS // further, _BENT_COLUMNS), self._width)
        return list(self._filtered.by_design(design, _LAYERS, width))

    def _regress(self, supports: Array | list[Array], hinges: int = _HINGES) -> Array:
        pool, inputs = self._pool, np.hstack([*supports])
        choices = [inputs if pool is None else pool(inputs, 0)]
        if hinges and not self._is_sparse:
            leading = np.hstack([own[:, : min(_BENT_COLUMNS, self._width)] for own in supports])
            runs = self._hinges(leading, hinges)
            if pool is None:
                bent = np.vstack([*runs])
            else:
                bent = reduce(np.add, (pool(run, i * _RUN) for i, run in enumerate(runs)))
            choices.append(_standardized(np.hstack([choices[0], bent])))
        return min(map(self._ridge, choices), key=lambda fit: fit.loss).predicted

    def _through_mlp(self, supports: Array | list[Array]) -> Array:
        """For one graph layer and then an MLP, which tells items apart by their whole pattern."""
        if self._pool is not None:
            return self._regress(supports)
        inputs = np.hstack([*supports])
        inputs -= inputs.mean(axis=0)
        inputs /= np.linalg.norm(inputs, axis=1, keepdims=True) + np.float32(1e-12)
        weights = np.random.default_rng(self._seed).standard_normal((inputs.shape[1], _UNITS), "f")
        units = np.maximum(inputs @ weights, 0)
        return Ridge(units, self._targets, self._sample.fitted, is_sparse=False).predicted

    def _ridge(self, inputs: Array) -> Ridge:
        return Ridge(inputs, self._targets, self._sample.fitted, self._is_sparse)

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


class NodeSurrogates(Surrogates):
    """For labels of nodes, where some designs are an MLP and then one curve."""

    def _on_undirected(self, design: Design) -> Array:
        if self.learns_curve(design):
            is_shared = design.network.mode == "shared"
            return self._learned.shared if is_shared else self._learned.for_each_output
        if design.network.mode == "once":
            return self._through_mlp(self._supports(design))
        if design.network.mode != "full" and len(design.parts) == 1:
            # Nothing but a fixed filter follows the MLP, so no hinges come after it.
            return self._regress(self._filtered.by_design(design), hinges=0)
        return super()._on_undirected(design)

    def _supports(self, design: Design) -> Array | list[Array]:
        if self.learns_curve(design):
            return [self._filtered.by_series(self._learned.unit_series)]
        return super()._supports(design)

    def _depth(self, design: Design) -> int:
        return _LAYERS if design.network.mode == "full" else 1

    def learns_curve(self, design: Design) -> bool:
        is_flexible = len(design.parts) >= TERMS and design.is_spectral(NORMALIZED)
        return design.network.ends_in_curve and is_flexible and not design.relative

    def curve(self, x: Array, band_score: Array) -> Array:
        return self._learned.at(x)

    def homophily(self, problem: Problem) -> float | None:
        """The share of the edges between seen nodes that stay within a class."""
        graph, labels, split = problem.task.graph, problem.labels, problem.split
        if labels.kind.classes is None:
            return None
        seen, classes = np.r_[split.train, split.validation], np.full(len(labels.y), -1, np.int32)
        classes[seen] = labels.y[seen]
        one, other = np.repeat(classes, np.diff(graph.indptr)), classes[graph.indices]
        both = (one >= 0) & (other >= 0)
        return float((both & (one == other)).sum() / both.sum()) if both.any() else None

    @cached_property
    def _learned(self) -> LearnedCurve:
        return LearnedCurve(self._filtered, self._targets, self._ridge)

    @property
    def _is_sparse(self) -> bool:
        return self._sample.is_sparse

    def _columns(self) -> Array:
        columns = self._sample.columns
        if self._is_sparse or self._width > 2 * _BENT_COLUMNS:
            return columns
        # Networks also pass their features through a ReLU before they filter them.
        count = _INPUT_HINGES + -self._width % _INPUT_HINGES
        return np.hstack([columns, 0.5 * np.vstack([*self._hinges(columns[:, 1:], count)])])

    def _side_by_side(self, design: Design) -> list[Array]:
        first, *others = super()._side_by_side(design)
        # If the first support is the identity, the node's own features come at their full width.
        own = self._filtered.terms[0]
        return [own if np.allclose(first, own[:, : first.shape[1]], atol=1e-5) else first, *others]


SURROGATES = {"node": NodeSurrogates, "graph": Surrogates}


def explained_shares(predicted: Array, y: Array) -> Array:
    """For each item. Its mean is R², and its spread gives that ratio's standard error."""
    errors, total = (np.square(y - guess).sum(axis=1) for guess in (predicted, y.mean(axis=0)))
    return explained_by_item(errors, total) if total.any() else total


def _spread(columns: Array) -> Array:
    """Infinite for a column that varies by no more than rounding, so that it drops out."""
    spread = columns.std(axis=0, dtype=np.float64)
    return np.where(spread > 1e-5 * np.abs(columns).max(axis=0) + 1e-12, spread, np.inf)


def _standardized(columns: Array) -> Array:
    return (columns - columns.mean(axis=0)) / _spread(columns)
