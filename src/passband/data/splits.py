"""Which labelled items train, validate and test under a seed."""

from typing import NamedTuple

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import PassbandError, unknown_name
from passband.data.targets import Targets
from passband.data.task import Task

SPLITS = ("auto", "given", "random", "balanced")


class Split(NamedTuple):
    train: Array
    validation: Array
    test: Array


def make_splits(
    task: Task, split: str, metric: str, seeds: list[int]
) -> tuple[str, Targets, dict[int, Split]]:
    """The rule that ``split`` comes to, the labels as its splits show them, and each seed's."""
    rule = _rule(task, split)
    targets = Targets(task, metric, seeds if rule == "given" else None)
    return rule, targets, {seed: _split(task, targets, rule, seed) for seed in seeds}


def _rule(task: Task, split: str) -> str:
    if split not in SPLITS:
        raise unknown_name("split", split, SPLITS)
    if split == "given" and task.masks is None:
        raise PassbandError("the data has no split of its own; use a random one")
    return split if split != "auto" else "random" if task.masks is None else "given"


def _split(task: Task, targets: Targets, rule: str, seed: int) -> Split:
    random = np.random.default_rng(seed)
    labelled = np.flatnonzero(targets.known)
    classes = np.zeros(len(targets.y), int) if targets.classes is None else targets.y
    if rule == "given":
        assert task.masks is not None
        masks = task.masks[seed % len(task.masks)]
        train, validation, test = (labelled[mask[labelled]] for mask in masks)
        if not masks[2].any():
            test = np.setdiff1d(labelled, np.r_[train, validation])
        if not masks[1].any():
            train, validation = _stratified(train, classes, [0.8], random)
    elif rule == "random":
        train, validation, test = _stratified(labelled, classes, [0.6, 0.8], random)
    elif targets.classes is None:
        raise PassbandError("a balanced split needs classes")
    else:
        items = random.permutation(labelled)
        is_taken = _rank(classes[items]) < round(0.6 * len(items) / len(targets.classes))
        others = random.permutation(items[~is_taken])
        train, (validation, test) = items[is_taken], np.split(others, [round(0.2 * len(items))])
    for part, items in (("training", train), ("validation", validation)):
        if not len(items):
            raise PassbandError(f"the {part} split has no labelled {task.item}s")
    if targets.classes is not None and not np.ptp(classes[train]):
        only = targets.classes[classes[train[0]]]
        raise PassbandError(f"the training split has a single class, {only!r}")
    return Split(np.sort(train), np.sort(validation), np.sort(test))


def _stratified(
    items: Array, classes: Array, ends: list[float], random: np.random.Generator
) -> list[Array]:
    """Each class is cut at the same shares. Its first item always trains."""
    items = random.permutation(items)
    own = classes[items]
    rank = _rank(own)
    # A random phase for each class keeps small classes from all rounding the same way.
    phase = random.random(own.max(initial=0) + 1)[own]
    place = np.where(rank > 0, (rank + phase) / np.bincount(own)[own], 0)
    part = np.searchsorted(ends, place, "right")
    return [items[part == index] for index in range(len(ends) + 1)]


def _rank(classes: Array) -> Array:
    """How many earlier items are of each one's class."""
    order = np.argsort(classes, kind="stable")
    ranks = np.arange(len(order)) - classes[order].searchsorted(classes[order])
    return ranks[np.argsort(order)]
