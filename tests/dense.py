"""Independent answers: the definitions in dense float64 algebra, sharing no code with passband."""

import numpy as np


def random_adjacency(nodes, probability, seed, weighted=False):
    random = np.random.default_rng(seed)
    upper = np.triu(random.random((nodes, nodes)) < probability, 1).astype(float)
    if weighted:
        upper *= random.uniform(0.2, 3, upper.shape)
    return upper + upper.T


def laplacian(adjacency, kind="normalized"):
    degrees = adjacency.sum(axis=1)
    if kind == "combinatorial":
        return np.diag(degrees) - adjacency
    scale = np.array([d**-0.5 if d else 0 for d in degrees])
    return np.eye(len(adjacency)) - scale[:, None] * adjacency * scale


def support(adjacency, name):
    looped = adjacency + np.eye(len(adjacency))
    degrees = looped.sum(axis=1)
    return {
        "mlp": np.eye(len(adjacency)),
        "gcn": looped / np.sqrt(np.outer(degrees, degrees)),
        "gin": (looped > 0) * 1.0,
        "mean": looped / degrees[:, None],
    }[name]


def function_of(matrix, curve):
    values, vectors = np.linalg.eigh(matrix)
    return vectors * curve(values) @ vectors.T


def projectors(matrix):
    """The distinct eigenvalues, and the projector on each eigenspace."""
    values, vectors = np.linalg.eigh(matrix)
    groups = np.split(np.arange(len(values)), np.flatnonzero(np.diff(values) > 1e-8) + 1)
    return [values[g].mean() for g in groups], [vectors[:, g] @ vectors[:, g].T for g in groups]


def profile(pools, matrix):
    """Density, response and gain, given a projector or a window for each column."""
    density = np.array([np.trace(pool) for pool in pools])
    response = np.array([np.trace(pool @ matrix) for pool in pools]) / density
    power = np.array([np.trace(pool @ matrix.T @ matrix) for pool in pools]) / density
    return density, response, np.sqrt(np.maximum(power, 0))


def full_profile(pools, matrix):
    energy = [[np.trace(a @ matrix @ b @ matrix.T) for b in pools] for a in pools]
    return np.sqrt(np.maximum(energy, 0))


def spread(operator, matrix):
    return np.linalg.norm(operator @ matrix - matrix @ operator) / np.linalg.norm(matrix)
