"""Labels as numbers, with the loss and the metric that suit them."""

import unicodedata
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from passband.analysis.energy import read_labels
from passband.base.arrays import Array
from passband.base.errors import PassbandError, unknown_name
from passband.data.task import Task
from passband.learning.metrics import METRICS

# From this share of the largest class on, always naming it would look like skill.
_UNBALANCED = 0.7
_SURELY_CLASSES = 20


class Score(NamedTuple):
    score: float | None
    loss: float | None


class Targets:
    """Nothing here depends on the labels of a given test split, but ``y`` itself.

    Attributes:
        y: For each item a row of values, or the number of its class. That is -1 for a class that
            only test items have, and which no model can name.
        known: Which items have a label.
    """

    def __init__(self, task: Task, metric: str, is_split_given: bool) -> None:
        if task.labels is None:
            raise PassbandError(
                "the data has no labels; give a node table with a column called label or class, "
                "or name the column with --label (label=)"
            )
        values, self.known, are_classes = _read(task)
        visible = np.ones(len(values), bool)
        if is_split_given and task.masks is not None:
            visible = task.masks[:, :2, self.known].sum(axis=(0, 1)) > 0
        if not visible.any():
            raise PassbandError(f"no training {task.item} has a label")
        self.classes: list[Any] | None = None
        self.y: Array
        if are_classes:
            counts = self._encode(task, values, visible)
            is_unbalanced = counts.max() >= _UNBALANCED * counts.sum()
            suited = ["accuracy", "balanced_accuracy", *["roc_auc"] * (len(counts) == 2)]
            default = suited[-1] if is_unbalanced else suited[0]
        else:
            if not np.ptp(values[visible], axis=0).all():
                raise PassbandError(f"every labelled {task.item} has the same value")
            self.y = np.full((len(self.known), values.shape[1]), np.nan)
            self.y[self.known] = values
            suited = [default := "r2"]
        if metric not in ("auto", *suited):
            raise unknown_name("metric for these labels", metric, suited)
        self.metric = default if metric == "auto" else metric
        self.kind = f"{task.item} {'classification' if are_classes else 'regression'}"

    @property
    def outputs(self) -> int:
        """Two classes need a single logit."""
        if self.classes is None:
            return self.y.shape[1]
        return 1 if len(self.classes) == 2 else len(self.classes)

    def _encode(self, task: Task, values: Array, visible: Array) -> Array:
        classes, counts = np.unique(values[visible], return_counts=True)
        self.classes = classes.tolist()
        if len(classes) == 1:
            raise PassbandError(
                f"there is a single class, {self.classes[0]!r}, and so nothing to learn"
            )
        if task.regression is None and len(classes) > max(_SURELY_CLASSES, counts.sum() / 4):
            raise PassbandError(
                f"{counts.sum():,} labels fall into {len(classes):,} classes; say --regression if "
                "they are values, or else --classification (regression=True or False)"
            )
        if task.regression is None and classes.dtype.kind == "U":
            _refuse_respellings(self.classes)
        self.y = np.full(len(self.known), -1)
        self.y[self.known] = np.where(np.isin(values, classes), classes.searchsorted(values), -1)
        return counts


def _refuse_respellings(classes: list[str]) -> None:
    seen: dict[str, str] = {}
    for name in classes:
        other = seen.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip(". "), name)
        if other != name:
            raise PassbandError(
                f"the classes {other!r} and {name!r} may be one; spell them alike, or else say "
                "that they differ with --classification (regression=False)"
            )


def _read(task: Task) -> tuple[Array, Array, bool]:
    labels = task.labels
    if labels.dtype.kind == "i" and labels.ndim == 1 and not task.regression:
        if (np.abs(labels) == 1).all():
            # Here -1 is a class, and no mark for a missing label.
            return labels, np.ones(len(labels), bool), True
    elif task.regression:
        try:
            labels = labels.astype(np.float64)
        except (TypeError, ValueError):
            raise PassbandError("regression needs labels that are numbers") from None
    values, known, are_classes = read_labels(labels)
    if are_classes or task.regression:
        return values, known, are_classes
    is_binary = np.isin(values, (0, 1)).all()
    if is_binary and values.shape[1] > 1:
        if (values.sum(axis=1) != 1).any():
            raise PassbandError(f"each {task.item} needs one class, and these labels have several")
        return values.argmax(axis=1), known, True
    # PyG's data often holds 0 and 1 as floats, for the sake of the loss.
    if is_binary or task.regression is False:
        if values.shape[1] > 1:
            raise PassbandError(f"classification needs one label for each {task.item}")
        is_whole = (values == values.round()).all()
        return values[:, 0].astype(np.int64) if is_whole else values[:, 0], known, True
    return values, known, False


class Objective:
    """The loss of one split. Its class weights and the values' scale come from training items."""

    def __init__(self, targets: Targets, train: Array) -> None:
        self._targets, y = targets, targets.y
        self._weights: Tensor | None = None
        self.shift, self.scale = np.zeros(targets.outputs), np.ones(targets.outputs)
        if targets.classes is None:
            self.shift, spread = y[train].mean(axis=0), y[train].std(axis=0)
            self.scale = np.where(spread > 0, spread, 1)
            return
        counts = np.bincount(y[train], minlength=len(targets.classes))
        if targets.metric != "accuracy":
            self._weights = torch.tensor(1 / np.maximum(counts, 1), dtype=torch.float32)

    @cached_property
    def y(self) -> Tensor:
        y = self._targets.y
        return torch.tensor(y if y.ndim == 1 else ((y - self.shift) / self.scale).astype("f"))

    def loss(self, output: Tensor, y: Tensor) -> Tensor:
        if y.ndim == 2:
            return functional.mse_loss(output, y)
        return functional.cross_entropy(all_logits(output), y, self._weights, ignore_index=-1)

    def score(self, output: Tensor, items: Array) -> Score:
        y = self.y[items]
        found = METRICS[self._targets.metric](
            (output if y.ndim == 2 else all_logits(output)).numpy(), y.numpy()
        )
        loss = float(self.loss(output, y))
        return Score(*(value if np.isfinite(value) else None for value in (found, loss)))


def all_logits(output: Tensor) -> Tensor:
    """A single logit is the second class's, against 0 for the first."""
    return functional.pad(output, (1, 0)) if output.shape[1] == 1 else output
