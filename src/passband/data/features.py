"""The features that a task's models are given, and their scales."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from passband.base.arrays import Array
from passband.data.task import Task
from passband.graph.graph import Graph


def node_features(task: Task) -> Any:
    """Without any, a node of a collection has its degree, and one of a single graph its number."""
    if task.features is not None:
        return task.features
    return degree_features(task.graph) if task.per_graph else np.arange(task.graph.num_nodes)


def degree_features(graph: Graph) -> Array:
    return np.log1p(graph.degrees, dtype=np.float32)[:, None]


def column_scales(x: Any) -> tuple[Array, Array]:
    """What to take from each column and to divide it by. Sparse ones stay sparse."""
    if sp.issparse(x):
        shift, spread = np.zeros(x.shape[1]), abs(x).max(axis=0).toarray().ravel()
    else:
        # Flags and constants stay so, or sums over neighbours could no longer count.
        largest = np.abs(x).max(axis=0)
        is_flag = ((x == 0) | (x == largest)).all(axis=0) | (np.ptp(x, axis=0) == 0)
        shift = np.where(is_flag, 0, x.mean(axis=0, dtype=np.float64))
        spread = np.where(is_flag, largest, x.std(axis=0, dtype=np.float64))
    return shift, np.where(spread > 0, spread, 1)
