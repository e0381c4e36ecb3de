"""Built-in graphs."""

from collections.abc import Callable

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import PassbandError, check_count
from passband.graph.edges import check_size
from passband.graph.graph import Graph

# W. W. Zachary, "An information flow model for conflict and fission in small groups", 1977.
# fmt: off
_KARATE_FRIENDS = {
    0: [1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 12, 13, 17, 19, 21, 31], 1: [2, 3, 7, 13, 17, 19, 21, 30],
    2: [3, 7, 8, 9, 13, 27, 28], 3: [7, 12, 13], 4: [6, 10], 5: [6, 10, 16], 6: [16], 8: [30],
    23: [25, 27, 29], 24: [25, 27, 31], 25: [31], 26: [29], 28: [31],
    32: [2, 8, 14, 15, 18, 20, 22, 23, 29, 30, 31],
    33: [8, 9, 13, 14, 15, 18, 19, 20, 22, 23, 26, 27, 28, 29, 30, 31, 32],
}
# fmt: on
_KARATE_OFFICERS = [9, 14, 15, 18, 20, *range(22, 34)]


def ring(nodes: int = 100) -> Graph:
    """A cycle: the graph on which graph frequencies are the ordinary ones."""
    check_count("nodes", nodes, 3)
    return Graph.from_edges(_lattice(1, nodes, closed=True), directed=False)


def path(nodes: int = 100) -> Graph:
    """Nodes in a line."""
    check_count("nodes", nodes, 1)
    return grid(1, nodes)


def grid(rows: int = 30, columns: int | None = None) -> Graph:
    """A 4-neighbour grid, numbered row by row; square unless ``columns`` is given."""
    columns = rows if columns is None else columns
    check_count("rows", rows, 1)
    check_count("columns", columns, 1)
    return Graph.from_edges(_lattice(rows, columns), num_nodes=rows * columns, directed=False)


def communities(
    count: int = 15, size: int = 30, inside: float = 0.5, across: float = 0.005, seed: int = 0
) -> Graph:
    """A stochastic block model with the two edge probabilities, labelled by community."""
    check_count("count", count, 1)
    check_count("size", size, 1)
    check_count("seed", seed, 0)
    if not (0 <= inside <= 1 and 0 <= across <= 1):
        raise PassbandError(f"edge probabilities must be from 0 to 1; got {inside} and {across}")
    nodes = count * size
    check_size(nodes, int(nodes * (size * inside + nodes * across)))
    random = np.random.default_rng(seed)

    def draw(partners: int, probability: float) -> tuple[Array, Array]:
        """Pick each of ``nodes × partners`` pairs with this probability, without listing all."""
        pairs = nodes * partners
        chosen = random.choice(pairs, random.binomial(pairs, probability), replace=False)
        return np.divmod(chosen, partners)

    source, member = draw(size, inside)
    within = np.array([source, source - source % size + member])
    between = np.array(draw(nodes, across))
    ends = np.hstack([within, between[:, between[0] // size != between[1] // size]])
    labels = np.arange(nodes) // size
    return Graph.from_edges(
        ends[:, ends[0] < ends[1]], num_nodes=nodes, labels=labels, directed=False
    )


def karate() -> Graph:
    """Zachary's karate club, unweighted, labelled by the side that each member took."""
    pairs = [(member, other) for member, others in _KARATE_FRIENDS.items() for other in others]
    labels = np.isin(np.arange(34), _KARATE_OFFICERS).astype(np.int64)
    return Graph.from_edges(np.transpose(pairs), labels=labels, directed=False)


GENERATORS: dict[str, Callable[..., Graph]] = {
    maker.__name__: maker for maker in (karate, ring, path, grid, communities)
}


def _lattice(rows: int, columns: int, closed: bool = False) -> Array:
    check_size(rows * columns, 2 * rows * columns)
    node = np.arange(rows * columns).reshape(rows, columns)
    pairs = [(node[:, :-1], node[:, 1:]), (node[:-1], node[1:])]
    if closed:
        pairs.append((node[:, -1], node[:, 0]))
    return np.hstack([[source.ravel(), target.ravel()] for source, target in pairs])
