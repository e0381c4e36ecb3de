"""What the regressions see: a few columns for each node, and a sample of the labelled items."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.base.memory import require_memory
from passband.data.features import column_scales, node_features
from passband.data.splits import Split
from passband.data.targets import Targets
from passband.data.task import Task

# With the constant, these fill whole panels.
_MOST_COLUMNS, _MOST_POOLED_COLUMNS = 255, 31
_NODES_FOR_AXES = 20_000
# The most items, and the most numbers in one filtered copy of them.
_MOST_ITEMS, _MOST_NUMBERS, _MOST_POOLED_NODES = 10_000, 2**21, 2**19
_FEWEST_FITTED, _ENOUGH_FITTED = 3, 500


class Sample(NamedTuple):
    columns: Array
    """For all nodes, with the most telling first."""
    items: Array
    fitted: int
    """How many of the first items are fitted on."""
    is_sparse: bool
    """Whether nodes are to be told apart by sparse features, such as words."""


def make_sample(task: Task, targets: Targets, split: Split, random: np.random.Generator) -> Sample:
    x, train, validation = node_features(task), split.train, split.validation
    if x.ndim == 1:
        # Learned embeddings would carry the training labels, so those stand in for them.
        # The items to fit must not see their own, and some join them if validation is small.
        spared = np.clip(_ENOUGH_FITTED - len(validation), 0, len(train) // 3)
        joining, shown = np.split(random.permutation(train), [spared])
        x, train, validation = (
            _training_labels(targets, shown),
            np.r_[joining, validation],
            shown[:0],
        )
    if len(train) < _FEWEST_FITTED:
        raise PassbandError(
            f"there are too few labels for advice: {len(split.train)} {task.item}s train and "
            f"{len(split.validation)} validate"
        )
    columns = _reduced(x, _MOST_POOLED_COLUMNS if task.per_graph else _MOST_COLUMNS, random)
    most = min(_MOST_ITEMS, max(_MOST_NUMBERS // max(columns.shape[1], targets.outputs), 1024))
    if task.per_graph:
        most = min(most, max(_MOST_POOLED_NODES * len(task.names) // task.graph.num_nodes, 256))
    # Neither part crowds the other out.
    kept = min(len(train), max(most - len(validation), 2 * most // 3))
    train, validation = (
        np.sort(random.permutation(items)[:count])
        for items, count in ((train, kept), (validation, most - kept))
    )
    is_sparse = sp.issparse(x) and not task.per_graph
    return Sample(columns, np.r_[train, validation], len(train), is_sparse)


def _training_labels(targets: Targets, train: Array) -> Any:
    y, nodes = targets.y[train], len(targets.y)
    if targets.classes is not None:
        return sp.csr_array(
            (np.ones(len(y), np.float32), (train, y)), (nodes, len(targets.classes))
        )
    x = np.zeros((nodes, y.shape[1] + 1), np.float32)
    x[train] = np.c_[(y - y.mean(axis=0)) / (np.ptp(y, axis=0) + 1e-300), np.ones(len(y))]
    return x


def _reduced(x: Any, most: int, random: np.random.Generator) -> Array:
    """A constant, then the features as training scales them, or else their principal components."""
    nodes, width = x.shape
    require_memory(8.0 * (nodes + 2 * width) * min(width, most), "the advice")
    seen = x if nodes <= _NODES_FOR_AXES else x[np.sort(random.choice(nodes, _NODES_FOR_AXES))]
    shift, scale = (each.astype(np.float32) for each in column_scales(x))
    axes = np.diag(1 / scale) if width <= most else _axes(seen, shift, scale, most, random)
    columns = np.empty((nodes, axes.shape[1] + 1), np.float32)
    for rows in (slice(row, row + 2**16) for row in range(0, nodes, 2**16)):
        columns[rows, 1:] = (x[rows] - shift if shift.any() else x[rows]) @ axes
    columns[:, 0] = np.sqrt(np.square(columns[:_NODES_FOR_AXES, 1:]).mean()) or 1
    return columns


def _axes(x: Any, shift: Array, scale: Array, count: int, random: np.random.Generator) -> Array:
    """Two rounds of subspace iteration. They apply to features that are shifted and unscaled."""
    x = x * (1 / scale) if sp.issparse(x) else (x - shift) / scale
    x = sp.csr_array(x) if sp.issparse(x) else x
    axes = x.T @ random.standard_normal((x.shape[0], min(count, x.shape[0])), np.float32)
    for is_last in (False, True):
        powers, turn = np.linalg.eigh((axes.T @ axes).astype(np.float64))
        axes = axes @ (turn / np.sqrt(np.maximum(powers, 1e-6 * powers[-1] + 1e-30))).astype("f")
        found = x @ axes
        axes = axes @ np.linalg.eigh(found.T @ found)[1][:, ::-1] if is_last else x.T @ found
    return axes / scale[:, None]
