"""Which labelled items train, validate and test under a seed, and what they are scored by."""

from collections.abc import Collection
from typing import NamedTuple, get_args

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import PassbandError, unknown_name
from passband.base.names import SplitName
from passband.data.metrics import Metric, choose_metric
from passband.data.periods import Period, follows_time, period_of, split_by_time
from passband.data.task import Task
from passband.graph.labels import Labels, read_labels

MOST_SEED = 2**63 - 1


class Split(NamedTuple):
    train: Array
    validation: Array
    test: Array


class Problem(NamedTuple):
    """A task as one split poses it. Only ``labels.y`` depends on a given test split's labels."""

    task: Task
    labels: Labels
    metric: Metric
    split: Split
    periods: tuple[Period, ...] = ()
    """With times: the data as it was for training, and for validation."""

    def before_test(self) -> Problem:
        """With times, the problem as it stood at the end of the validation period."""
        if not self.periods:
            return self
        task, nodes = self.periods[1]
        train, validation = (nodes.searchsorted(items) for items in self.split[:2])
        labels = Labels(self.labels.kind, self.labels.y[nodes], self.labels.known[nodes])
        return Problem(task, labels, self.metric, Split(train, validation, train[:0]))

    def in_periods(self) -> Problem:
        """So that no edge reaches the training or the validation of an earlier time."""
        ends = self.split.train, np.r_[self.split.train, self.split.validation]
        return self._replace(periods=tuple(period_of(self.task, items) for items in ends))


def split_rule(task: Task, split: str) -> str:
    """What "auto" comes to."""
    if split not in get_args(SplitName):
        raise unknown_name("split", split, get_args(SplitName))
    if split == "given" and task.masks is None:
        raise PassbandError("the data has no split of its own; use a random one")
    if split != "auto":
        return split
    if task.is_timed and (task.masks is None or not follows_time(task)):
        return "time"
    return "random" if task.masks is None else "given"


def has_fixed_test_split(task: Task, rule: str) -> bool:
    """Whether no seed tests on an item that another seed trains or validates on."""
    if rule != "given" or task.masks is None:
        return rule == "time"
    seen = task.masks[:, 0] | task.masks[:, 1]
    return bool((seen == seen[0]).all())


def pose(task: Task, rule: str, metric: str, seeds: Collection[int]) -> dict[int, Problem]:
    """Each seed's problem. They share their labels and their metric."""
    if task.labels is None:
        raise PassbandError(
            "the data has no labels; give a node table with a column called label or class, "
            "or name the column with --label (label=)"
        )
    seen = np.ones(len(task.names), bool)
    if rule == "given" and task.masks is not None:
        used = sorted({seed % len(task.masks) for seed in seeds})
        seen = task.masks[used, :2].sum(axis=(0, 1)) > 0
    labels = read_labels(task.labels, task.regression, seen)
    if rule == "time":
        seen[split_by_time(task, np.flatnonzero(labels.known))[2]] = False
        labels = read_labels(task.labels, task.regression, seen)
    visible = labels.y[seen & labels.known]
    if not len(visible):
        raise PassbandError(f"no training {task.item} has a label")
    labels.kind.check_learnable(visible, task.item, task.regression is not None)
    chosen = choose_metric(metric, labels.kind, visible)
    found = {s: Problem(task, labels, chosen, _split(task, labels, rule, s)) for s in seeds}
    if rule == "time" or (rule == "given" and task.is_timed):
        return {seed: problem.in_periods() for seed, problem in found.items()}
    return found


def test_overlap(splits: Collection[Split]) -> float:
    """The share of their test items that two of the splits have in common, on average."""
    if len(splits) == 1:
        return 1.0
    uses = np.bincount(np.concatenate([split.test for split in splits]))
    return float(uses @ (uses - 1) / (max(int(uses.sum()), 1) * (len(splits) - 1)))


def _split(task: Task, labels: Labels, rule: str, seed: int) -> Split:
    random = np.random.default_rng(seed)
    labelled, names = np.flatnonzero(labels.known), labels.kind.classes
    classes = labels.kind.groups(labels.y)
    if rule == "given":
        assert task.masks is not None
        masks = task.masks[seed % len(task.masks)]
        train, validation, test = (labelled[mask[labelled]] for mask in masks)
        if not masks[2].any():
            test = np.setdiff1d(labelled, np.r_[train, validation])
        if not masks[1].any():
            train, validation = _stratified(train, classes, [0.8], random)
    elif rule == "time":
        train, validation, test = split_by_time(task, labelled)
    elif rule == "random":
        train, validation, test = _stratified(labelled, classes, [0.6, 0.8], random)
    elif names is None:
        raise PassbandError("a balanced split needs classes")
    else:
        items = random.permutation(labelled)
        is_taken = _rank(classes[items]) < round(0.6 * len(items) / len(names))
        others = random.permutation(items[~is_taken])
        train, (validation, test) = items[is_taken], np.split(others, [round(0.2 * len(items))])
    for part, items in (("training", train), ("validation", validation)):
        if not len(items):
            raise PassbandError(f"the {part} split has no labelled {task.item}s")
    if names is not None and not np.ptp(classes[train]):
        raise PassbandError(f"the training split has a single class, {names[classes[train[0]]]!r}")
    return Split(np.sort(train), np.sort(validation), np.sort(test))


def _stratified(
    items: Array, classes: Array, ends: list[float], random: np.random.Generator
) -> list[Array]:
    """Each class is cut at the same shares. Its first item always trains."""
    items = random.permutation(items)
    own = classes[items]
    rank = _rank(own)
    # Each class gets a random offset, so that small classes do not all round the same way.
    phase = random.random(own.max(initial=0) + 1)[own]
    place = np.where(rank > 0, (rank + phase) / np.bincount(own)[own], 0)
    part = np.searchsorted(ends, place, "right")
    return [items[part == index] for index in range(len(ends) + 1)]


def _rank(classes: Array) -> Array:
    """How many earlier items are of each one's class."""
    order = np.argsort(classes, kind="stable")
    ranks = np.arange(len(order)) - classes[order].searchsorted(classes[order])
    return ranks[np.argsort(order)]
