"""The labels that a model is judged and repaired on. Those of all other nodes are never read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.data.metrics import Metric, choose_metric
from passband.data.task import PARTS, read_mask
from passband.graph.labels import Classes, LabelKind, Values, read_labels
from passband.repairing.output_form import OutputForm

FEWEST_VALIDATION = 10
_MOST_VALIDATION = 10_000
# Validation nodes times the model's outputs. A fit holds some thirty arrays of this size.
_MOST_NUMBERS = 2**18


class CannotJudgeError(PassbandError):
    """The labels or the model's outputs do not allow a score. The message says what is needed."""


@dataclass(frozen=True)
class Targets:
    """
    Attributes:
        train, validation: The labelled nodes of each. Very many validation nodes are sampled.
        train_y, y: Their labels: the position of a class's logit, or a row of values.
        others: How many nodes a promised gain is about: the test nodes, or all that remain.
    """

    form: OutputForm
    metric: Metric
    train: Array
    train_y: Array
    validation: Array
    y: Array
    others: int

    @property
    def are_classes(self) -> bool:
        return self.y.ndim == 1

    def columns(self, y: Array) -> Array:
        """Labels as floats with a column for each output."""
        return np.eye(self.form.width)[y] if self.are_classes else y

    def best_constant(self, y: Array) -> Array:
        """The outputs that fit these labels best without looking at the nodes."""
        mean = self.columns(y).mean(axis=0)
        return np.log(mean + 0.5 / len(y)) if self.are_classes else mean

    def score(self, outputs: Array) -> float:
        """Of outputs for the validation nodes."""
        return self.metric.score(outputs, self.y)


def read_split(masks: Mapping[str, Any], nodes: int) -> tuple[Array, Array, int]:
    """The training nodes, the validation nodes, and the number of nodes to predict."""
    each = [read_mask(masks.get(part), part, nodes, "node") for part in PARTS]
    if (splits := max(map(len, each[:2]))) > 1:
        raise CannotJudgeError(
            f"the masks hold {splits} splits; say which one the model was trained on, as in "
            "train_mask=data.train_mask[:, 0], val_mask=data.val_mask[:, 0]"
        )
    (train,), (validation,), test = each
    if not validation.any():
        raise CannotJudgeError(
            "there is no validation set; give the data a val_mask of labelled nodes that the "
            "model was not trained on, or pass val_mask="
        )
    if not train.any():
        raise CannotJudgeError(
            "there is no training set; give the data a train_mask of the nodes that the model was "
            "trained on, or pass train_mask="
        )
    if both := int((train & validation).sum()):
        raise CannotJudgeError(
            f"{both:,} validation nodes are also training nodes, where any model looks better than "
            "it is; take them out of val_mask"
        )
    others = int(test[0].sum()) or nodes - int((train | validation).sum())
    return np.flatnonzero(train), np.flatnonzero(validation), others or int(validation.sum())


def read_targets(
    labels: Array | None,
    masks: Mapping[str, Any],
    outputs: Tensor | None,
    metric: str,
    form: OutputForm | None = None,
) -> Targets:
    """``outputs`` has a row for each node. Without a ``form``, it is judged from them."""
    if outputs is None:
        raise CannotJudgeError("it takes a model whose output has a row for each node")
    if labels is None:
        raise CannotJudgeError("the nodes have no labels; give the data a y, or pass labels=")
    train, validation, others = read_split(masks, len(labels))
    if outputs.isnan().any() or outputs.isposinf().any():
        raise CannotJudgeError("the model's output holds NaN or infinite values")
    seen = np.r_[train, validation]
    are_values = None if form is None else form.name == "values"
    kind, y, known = _as_outputs(labels[seen], outputs.shape[1], are_values)
    in_train, in_validation = np.split(np.arange(len(seen)), [len(train)])
    in_train, in_validation = in_train[known[in_train]], in_validation[known[in_validation]]
    if len(in_validation) < FEWEST_VALIDATION or len(in_train) < 2:
        raise CannotJudgeError(
            f"{len(in_train)} training and {len(in_validation)} validation nodes have labels, and "
            f"it takes 2 and {FEWEST_VALIDATION}"
        )
    most = int(np.clip(_MOST_NUMBERS // outputs.shape[1], 1000, _MOST_VALIDATION))
    in_validation = np.sort(np.random.default_rng(0).permutation(in_validation)[:most])
    if not np.ptp(y[in_validation], axis=0).all():
        raise CannotJudgeError("all the validation nodes have the same label")
    return Targets(
        form or OutputForm.of(outputs, y.ndim == 1),
        choose_metric(metric, kind, y[known]),
        seen[in_train],
        y[in_train],
        seen[in_validation],
        y[in_validation],
        others,
    )


def _as_outputs(
    labels: Array, columns: int, are_values: bool | None
) -> tuple[LabelKind, Array, Array]:
    """The labels as the model's outputs count them, and which of them are known."""
    is_single = labels.size == len(labels)
    if are_values is None and is_single and columns > 1:
        are_values = False
    read = read_labels(labels, are_values)
    if are_values is None and columns == 1 and len(read.kind.classes or ()) > 2:
        read = read_labels(labels, regression=True)
    kind, y, known = read.kind, read.y, read.known
    if kind.classes is None:
        if are_values is None and y.shape[1] > 1 and np.isin(y[known], (0, 1)).all():
            raise CannotJudgeError("each node needs one class, and these labels have several")
        if y.shape[1] == columns:
            return Values(columns), y, known
    else:
        width, names = max(columns, 2), np.array(kind.classes)
        # By convention, a class that is a whole number is the position of its logit.
        if names.dtype.kind in "iub" and ((names >= 0) & (names < width)).all():
            y = np.append(names.astype(int), -1)[y]
        elif len(names) != width:
            raise CannotJudgeError(
                f"the model has {columns} outputs for a node, and the labels {len(names)} classes"
            )
        return Classes(list(range(width))), y, known
    raise CannotJudgeError(
        f"the model has {columns} outputs for a node, and the labels {y.shape[1]} columns"
    )
