"""Labels as numbers, with the metric that suits them."""

import unicodedata
from typing import Any

import numpy as np

from passband.analysis.energy import read_labels
from passband.base.arrays import Array
from passband.base.errors import PassbandError, unknown_name
from passband.data.task import Task

# From this share of the largest class on, always naming it would look like skill.
_UNBALANCED = 0.7
_SURELY_CLASSES = 20


class Targets:
    """Nothing here depends on the labels of a given test split, but ``y`` itself.

    Args:
        given: The seeds, if they take the data's own splits.

    Attributes:
        y: For each item a row of values, or the number of its class. That is -1 for a class that
            only test items have, and which no model can name.
        known: Which items have a label.
    """

    def __init__(self, task: Task, metric: str, given: list[int] | None) -> None:
        if task.labels is None:
            raise PassbandError(
                "the data has no labels; give a node table with a column called label or class, "
                "or name the column with --label (label=)"
            )
        seen = np.ones(len(task.names), bool)
        if given is not None and task.masks is not None:
            used = sorted({seed % len(task.masks) for seed in given})
            seen = task.masks[used, :2].sum(axis=(0, 1)) > 0
        values, self.known, are_classes = _read(task, seen)
        visible = seen[self.known]
        if not visible.any():
            raise PassbandError(f"no training {task.item} has a label")
        self.classes: list[Any] | None = None
        if are_classes:
            counts = self._find_classes(task, values[visible])
            is_unbalanced = counts.max() >= _UNBALANCED * counts.sum()
            suited = ["accuracy", "balanced_accuracy", *["roc_auc"] * (len(counts) == 2)]
            default = suited[-1] if is_unbalanced else suited[0]
        else:
            if not np.ptp(values[visible], axis=0).all():
                raise PassbandError(f"every labelled {task.item} has the same value")
            suited = [default := "r2"]
        if metric not in ("auto", *suited):
            raise unknown_name("metric for these labels", metric, suited)
        self.metric = default if metric == "auto" else metric
        self.kind = f"{task.item} {'classification' if are_classes else 'regression'}"
        self._encode(values)

    @classmethod
    def stored(
        cls, task: Task, seen: Array, kind: str, metric: str, classes: list[Any] | None
    ) -> "Targets":
        """With what a run settled on, whatever today's rules would choose."""
        targets = cls.__new__(cls)
        values, targets.known, _ = _read(task, seen)
        targets.kind, targets.metric, targets.classes = kind, metric, classes
        targets._encode(values)
        return targets

    @property
    def outputs(self) -> int:
        """Two classes need a single logit."""
        if self.classes is None:
            return self.y.shape[1]
        return 1 if len(self.classes) == 2 else len(self.classes)

    def _encode(self, values: Array) -> None:
        self.y: Array
        if self.classes is None:
            self.y = np.full((len(self.known), values.shape[1]), np.nan)
            self.y[self.known] = values
            return
        classes, self.y = np.array(self.classes), np.full(len(self.known), -1)
        self.y[self.known] = np.where(np.isin(values, classes), classes.searchsorted(values), -1)

    def _find_classes(self, task: Task, values: Array) -> Array:
        classes, counts = np.unique(values, return_counts=True)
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


def _read(task: Task, seen: Array) -> tuple[Array, Array, bool]:
    """What kind of labels they are goes by the items that are ``seen`` alone."""
    labels = task.labels
    if labels.dtype.kind == "i" and labels.ndim == 1 and not task.regression:
        if (np.abs(labels[seen]) == 1).all() and (labels[seen] > 0).any():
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
    shown = values[seen[known]]
    is_binary = np.isin(shown, (0, 1)).all()
    if is_binary and values.shape[1] > 1:
        if (shown.sum(axis=1) != 1).any():
            raise PassbandError(f"each {task.item} needs one class, and these labels have several")
        return values.argmax(axis=1), known, True
    # PyG's data often holds 0 and 1 as floats, for the sake of the loss.
    if is_binary or task.regression is False:
        if values.shape[1] > 1:
            raise PassbandError(f"classification needs one label for each {task.item}")
        if (shown == shown.round()).all():
            values = values.clip(-(2**62), 2**62).astype(np.int64)
        return values[:, 0], known, True
    return values, known, False
