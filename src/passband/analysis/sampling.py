"""Random sign vectors: drawing them, how many to spend, and the errors of their means."""

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.graph.graph import Graph
from passband.kernels import panels
from passband.kernels.sparse import SparseMatrix
from passband.results.error_bars import COVERAGE

FEWEST_VECTORS = 8
MOST_VECTORS = 4096

_BUDGET_SECONDS = 2.0
# Errors fall with the root of vectors times eigenvalues, so more nodes need fewer vectors.
_BUDGET_SIGNS = 2**23
_SMALL_PRODUCT = 2**17
_SIGNS_OF_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1) * np.float32(2) - 1


def seconds_per_vector(graph: Graph) -> float:
    """A model of 64 steps on two cores. It reads no clock, so results do not depend on load."""
    # An edge costs five times as much once the vectors have left the cache.
    per_edge = np.interp(np.log10(graph.num_nodes), [3.5, 4, 5, 6], [3e-9, 4e-9, 9e-9, 15e-9])
    return float(per_edge * (2 * graph.num_edges + 4 * graph.num_nodes))


def affordable_vectors(graph: Graph) -> int:
    """The most vectors that default settings spend on this graph."""
    most = min(_BUDGET_SECONDS / seconds_per_vector(graph), _BUDGET_SIGNS / graph.num_nodes)
    return int(np.clip(most, FEWEST_VECTORS, 1024))


def next_count(used: int, shortfall: float, most: int, multiple: int) -> int:
    """How many to have after the next round, given errors ``shortfall`` times their goal."""
    if shortfall <= 1 or used + multiple > most:
        return used
    wanted = min(used * min(1.1 * shortfall**2, 4), most - most % multiple)
    return int(-(-wanted // multiple) * multiple)


def sign_array(size: int, stream: list[int]) -> Array:
    octets = np.frombuffer(np.random.default_rng(stream).bytes(-(-size // 8)), np.uint8)
    signs = panels.zeros((len(octets), 8), np.float32)
    _SIGNS_OF_BYTE.take(octets, axis=0, out=signs, mode="wrap")
    return signs.ravel()[:size]


def sign_panel(known: Array, lanes: int, stream: list[int]) -> Array:
    """A panel of random signs, less its part along the orthonormal columns of ``known``.

    Their share of a trace is added exactly, and so brings no noise.
    """
    panel = sign_array(len(known) * lanes, stream).reshape(-1, lanes)
    directions = known.astype(np.float32)
    # Products this small stay on one BLAS thread; the others would go on spinning afterwards.
    stride = max(_SMALL_PRODUCT // (lanes * known.shape[1]), 1)
    runs = [slice(row, row + stride) for row in range(0, len(known), stride)]
    along = sum(directions[rows].T @ panel[rows] for rows in runs)
    for rows in runs:
        panel[rows] -= np.dot(directions[rows], along)
    return panel


def in_range(image: Array) -> tuple[Array, float]:
    """A panel divided by a unit, and that unit, such that float32 can square what is left."""
    size = float(max(image.max(), -image.min()))
    if not size < 1e30:
        raise PassbandError("a support's entries are too large to estimate; rescale them")
    return (image, 1.0) if 1e-6 < size < 1e6 or size == 0 else (image / size, size)


def own_moments(matrix: SparseMatrix, steps: Array, panel: Array) -> Array:
    """``⟨z, T_k z⟩`` for each vector z of a panel, which is overwritten: ``(lanes, moments)``."""
    squares = panels.lane_dots(panel, panel)
    dots = matrix.recur(steps, panel, panels.zeros(panel.shape, panel.dtype))
    return doubled_moments(squares, dots)


def doubled_moments(panel_squares: Array, dots: Array) -> Array:
    """``⟨z, T_k z⟩`` up to twice the steps taken, by ``T_(j+k) = 2 T_j T_k - T_(j-k)``.

    ``dots`` is what a Chebyshev recurrence returned. The result has shape ``(lanes, moments)``.
    """
    moments = np.empty((2 * len(dots) + 1, len(panel_squares)))
    moments[0] = panel_squares
    moments[1::2] = 2 * dots[:, 1] - dots[0, 1]
    moments[2::2] = 2 * dots[:, 0] - panel_squares
    return moments.T


def standard_error(samples: Array) -> Array:
    """Of the mean of ``(draws, repeats, ...)`` samples, for that fixed set of draws.

    It is widened by Student's t, so that three of them hold the truth 99.7% of the time even
    when the variance comes from few samples.
    """
    draws, repeats = samples.shape[:2]
    freedom = draws * (repeats - 1)
    widening = 1 + 2.5 / freedom + 5.7 / freedom**2 + 15 / freedom**3
    return widening * np.sqrt(samples.var(axis=1, ddof=1).mean(axis=0) / (draws * repeats))


def root_with_error(square: Array, error: Array) -> tuple[Array, Array]:
    """The root of an estimate, with an error that also holds where the estimate is near zero."""
    square = np.maximum(square, 0)
    root = np.sqrt(square)
    below = root - np.sqrt(np.maximum(square - COVERAGE * error, 0))
    above = np.sqrt(square + COVERAGE * error) - root
    return root, np.maximum(below, above) / COVERAGE
