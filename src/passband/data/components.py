"""Wide features as a few columns, for the regressions that stand in for a network."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from passband.base.arrays import Array
from passband.base.memory import require_memory
from passband.data.features import column_scales

_NODES_FOR_AXES = 20_000


class Components(NamedTuple):
    """``columns`` is ``(x - shift) @ axes``."""

    columns: Array
    shift: Array
    axes: Array


def components(x: Any, most: int, random: np.random.Generator) -> Components:
    """The features as training scales them, or else their leading principal components."""
    nodes, width = x.shape
    require_memory(8.0 * (nodes + 2 * width) * min(width, most), "a regression on the features")
    seen = x if nodes <= _NODES_FOR_AXES else x[np.sort(random.choice(nodes, _NODES_FOR_AXES))]
    shift, scale = (each.astype(np.float32) for each in column_scales(x))
    axes = np.diag(1 / scale) if width <= most else _axes(seen, shift, scale, most, random)
    columns = np.empty((nodes, axes.shape[1]), np.float32)
    for rows in (slice(row, row + 2**16) for row in range(0, nodes, 2**16)):
        columns[rows] = (x[rows] - shift if shift.any() else x[rows]) @ axes
    return Components(columns, shift, axes)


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
