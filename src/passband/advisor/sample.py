"""What the regressions see: a few columns for each node, and a sample of the labelled items."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.data.components import components
from passband.data.splits import Problem

# By the kind of item. With the constant column, these fill whole panels.
_MOST_COLUMNS = {"node": 255, "graph": 31}
_NODES_FOR_SIZE = 20_000
# The most items, the most numbers in one filtered copy of them, and the most nodes in them.
_MOST_ITEMS, _MOST_NUMBERS, _MOST_NODES = 10_000, 2**21, 2**19
_FEWEST_FITTED, _ENOUGH_FITTED = 3, 500


class Sample(NamedTuple):
    columns: Array
    """For all nodes: a constant, then the features or their leading principal components."""
    items: Array
    fitted: int
    """How many of the first items are fitted on."""
    is_sparse: bool
    """Whether the columns stem from sparse features, such as words."""


def make_sample(problem: Problem, random: np.random.Generator) -> Sample:
    task, labels, split = problem.task, problem.labels, problem.split
    x, train, validation = task.inputs, split.train, split.validation
    if x.ndim == 1:
        # A network would learn the training labels into its embeddings, so those labels serve as
        # features here. The regression is then fitted on other items, which do not see their own
        # label: the validation items, and some training items if those are few.
        spared = np.clip(_ENOUGH_FITTED - len(validation), 0, len(train) // 3)
        joining, shown = np.split(random.permutation(train), [spared])
        x, train, validation = (
            labels.kind.as_features(labels.y[shown], shown, len(labels.y)),
            np.r_[joining, validation],
            shown[:0],
        )
    if len(train) < _FEWEST_FITTED:
        raise PassbandError(
            f"there are too few labels for advice: {len(split.train)} {task.item}s train and "
            f"{len(split.validation)} validate"
        )
    columns = _with_constant(components(x, _MOST_COLUMNS[task.item], random).columns)
    most = min(_MOST_ITEMS, max(_MOST_NUMBERS // max(columns.shape[1], labels.kind.outputs), 1024))
    most = min(most, max(_MOST_NODES * len(task.names) // task.graph.num_nodes, 256))
    # Training items get at least two thirds of the sample, and validation items the rest.
    kept = min(len(train), max(most - len(validation), 2 * most // 3))
    train, validation = (
        np.sort(random.permutation(items)[:count])
        for items, count in ((train, kept), (validation, most - kept))
    )
    return Sample(columns, np.r_[train, validation], len(train), sp.issparse(x))


def _with_constant(columns: Array) -> Array:
    size = np.sqrt(np.square(columns[:_NODES_FOR_SIZE]).mean()) or 1
    return np.insert(columns, 0, size, axis=1)
