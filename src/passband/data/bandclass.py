"""BandClass (Balcilar et al., ICLR 2021): graphs that sample a plane wave, classed by its band."""

from os import PathLike
from pathlib import Path

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import PassbandError, check_count
from passband.data.task import Task
from passband.graph.convert import union
from passband.graph.edges import EdgeList, check_size

_PIXELS, _NODES, _MOST_OFFSET = 100, 200, 10
# In periods across the image.
_NARROW_BANDS = ((2, 2.5), (4, 4.5))
_OTHER_BANDS = ((1, 1.9), (2.6, 3.9), (4.6, 5))


def bandclass(graphs: int = 5000, seed: int = 0) -> Task:
    """New graphs by the paper's recipe, split 3 : 1 : 1. Class 1 has the two narrow bands."""
    check_count("graphs", graphs, 10)
    check_count("seed", seed, 0)
    check_size(_NODES * graphs, 3 * _NODES * graphs)
    random, labels = np.random.default_rng(seed), 1 - np.arange(graphs) % 2
    bands = (_NARROW_BANDS if label else _OTHER_BANDS for label in labels)
    return _task([_sampled(_wave(_periods(b, random), random), random) for b in bands], labels)


def read_bandclass(path: str | PathLike[str]) -> Task:
    """The authors' ``bandclass.mat``: adjacency matrices ``A``, signals ``F`` and classes ``Y``."""
    from scipy.io import loadmat

    from passband.data.files import opened, parsing  # Generating needs no table reader.

    file = Path(path).expanduser()
    with opened(file), parsing("BandClass"):
        stored = loadmat(file, spmatrix=False)
        if missing := [key for key in "AFY" if key not in stored]:
            raise PassbandError(f"there is no variable {missing[0]}; BandClass has A, F and Y")
        matrices, signals, labels = stored["A"], np.atleast_3d(stored["F"]), stored["Y"].ravel()
        count, nodes = signals.shape[:2]
        if matrices.shape != (count, nodes, nodes) or len(labels) != count:
            shapes = ", ".join(f"{key} {stored[key].shape}" for key in "AFY")
            raise PassbandError(f"the shapes do not agree: {shapes}")
        if not np.isin(labels, (0, 1)).all():
            raise PassbandError("Y must hold the classes 0 and 1")
        members = [
            EdgeList(*np.nonzero(matrix), num_nodes=nodes, features=signal[:, :1])  # type: ignore[misc]
            for matrix, signal in zip(matrices, signals, strict=True)
        ]
        return _task(members, labels.astype(np.int64))


def _task(members: list[EdgeList], labels: Array) -> Task:
    train, validation, test = np.split(np.arange(len(labels)), np.array([3, 4]) * len(labels) // 5)
    parts = {"train": train, "validation": validation, "test": test}
    return Task(union(members), labels=labels, name="bandclass", **parts)  # type: ignore[arg-type]


def _periods(bands: tuple[tuple[float, float], ...], random: np.random.Generator) -> float:
    """Uniform over the union of the bands."""
    widths = np.diff(bands)[:, 0]
    return random.uniform(*bands[random.choice(len(bands), p=widths / widths.sum())])


def _wave(periods: float, random: np.random.Generator) -> Array:
    """As if cut from the middle of a turned image of twice the size, whose edge has phase 0."""
    angle, offset = random.uniform(-np.pi / 2, np.pi / 2), random.integers(_MOST_OFFSET)
    along = np.arange(_PIXELS) - (_PIXELS - 1) / 2
    distance = np.cos(angle) * along + np.sin(angle) * (along[:, None] + offset)
    return np.sin(2 * np.pi * periods * (distance + _PIXELS - 0.5) / _PIXELS)


def _sampled(image: Array, random: np.random.Generator) -> EdgeList:
    """The Voronoi regions of random pixels, joined where they touch, with their mean values."""
    from scipy.ndimage import distance_transform_edt  # A slow import.

    numbers = np.full(image.shape, -1)
    numbers.flat[random.choice(image.size, _NODES, replace=False)] = np.arange(_NODES)
    nearest = distance_transform_edt(numbers < 0, return_distances=False, return_indices=True)
    region = numbers[tuple(nearest)]
    touching = np.zeros((_NODES, _NODES), bool)
    touching[region[1:], region[:-1]] = touching[region[:, 1:], region[:, :-1]] = True
    sources, targets = np.nonzero(np.triu(touching | touching.T, 1))
    means = np.bincount(region.ravel(), image.ravel()) / np.bincount(region.ravel())
    return EdgeList(sources, targets, _NODES, features=means[:, None])
