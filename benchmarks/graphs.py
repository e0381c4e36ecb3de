"""Graphs of awkward shapes, in three sizes, as lists of edges."""

import numpy as np

SIZES = {"tiny": 50, "usual": 50_000, "large": 500_000}


def star(nodes):
    return np.array([np.zeros(nodes - 1, int), np.arange(1, nodes)])


def path(nodes):
    return np.array([np.arange(nodes - 1), np.arange(1, nodes)])


def mesh(nodes):
    """Like roads: a grid that has lost a quarter of its edges."""
    grid = np.arange(int(nodes**0.5) ** 2).reshape(int(nodes**0.5), -1)
    pairs = (grid[:, :-1], grid[:, 1:]), (grid[:-1], grid[1:])
    ends = np.hstack([[one.ravel(), other.ravel()] for one, other in pairs])
    return ends[:, np.random.default_rng(0).random(ends.shape[1]) < 0.75]


def dense(nodes):
    """Half of all pairs, with about 2.5 edges for each node of the other shapes."""
    count = int((10 * nodes) ** 0.5)
    return np.array(np.triu(np.random.default_rng(0).random((count, count)) < 0.5, 1).nonzero())


def components(nodes):
    """Of five nodes each: a path, and one more edge at random."""
    ends, first = path(nodes), np.arange(0, nodes, 5)
    extra = [first, first + np.random.default_rng(0).integers(2, 5, len(first))]
    return np.hstack([ends[:, ends[1] % 5 > 0], extra])


SHAPES = {shape.__name__: shape for shape in (star, path, mesh, dense, components)}
