"""What labels mean: classes or values, and which items have none. All of passband asks here."""

import unicodedata
from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp

from passband.base.arrays import Array
from passband.base.errors import PassbandError

_SURELY_CLASSES = 20
# In a signal, the classes beyond this many share one column.
_MOST_SIGNAL_COLUMNS = 64


class LabelKind(ABC):
    """How labels become numbers ``y``, and how a model's outputs become answers.

    Attributes:
        problem: "classification" or "regression".
        classes: Their names, or None for values.
        missing: The ``y`` of an item without a label.
        score_unit: "%" if scores are shown as percentages.
    """

    problem: ClassVar[str]
    missing: ClassVar[float]
    score_unit: ClassVar[str]
    classes: list[Any] | None = None

    @property
    @abstractmethod
    def outputs(self) -> int:
        """How many numbers a model gives for each item."""

    @abstractmethod
    def encode(self, labels: Array) -> Array:
        """``y`` for labels that are all known."""

    @abstractmethod
    def columns(self, y: Array) -> Array:
        """Floats of order one with a row for each item, for a regression to fit."""

    @abstractmethod
    def signal(self, y: Array) -> Array:
        """Floats with a row for each item, whose spectrum is that of the labels."""

    @abstractmethod
    def as_features(self, y: Array, items: Array, count: int) -> Any:
        """The labels of some items as input features for ``count`` items, with zeros elsewhere."""

    @abstractmethod
    def groups(self, y: Array) -> Array:
        """The group that each item counts toward when a split keeps the groups' shares."""

    @abstractmethod
    def errors(self, y: Array, output: Array) -> Array | None:
        """The labels less the predictions of anyone's model; None if they do not match."""

    @abstractmethod
    def predictions(self, output: Array) -> dict[str, Array]:
        """The outputs of a model that passband trained, as a table's columns."""

    @abstractmethod
    def check_learnable(self, y: Array, item: str, is_declared: bool) -> None:
        """``is_declared`` says that the user chose between classification and regression."""

    @abstractmethod
    def format_score(self, score: float) -> str: ...

    def from_columns(self, columns: Array) -> Array:
        """What a metric compares predictions of ``columns`` with."""
        return columns

    def in_network_units(self, y: Array, shift: Array, scale: Array) -> Array:
        """A copy of ``y`` to compare with a network whose output is later scaled and shifted."""
        return y.copy()

    def describe(self, item: str) -> str:
        return f"{item} {self.problem}"


class Classes(LabelKind):
    """``y`` is the position of each item's class, or -1 if the class is not among them."""

    problem, missing, score_unit = "classification", -1, "%"
    classes: list[Any]

    def __init__(self, classes: list[Any]) -> None:
        self.classes = classes

    @property
    def outputs(self) -> int:
        """Two classes need a single logit, that of the second."""
        return 1 if len(self.classes) == 2 else len(self.classes)

    def encode(self, labels: Array) -> Array:
        classes = np.array(self.classes)
        return np.where(np.isin(labels, classes), classes.searchsorted(labels), -1)

    def columns(self, y: Array) -> Array:
        return (y[:, None] == np.arange(len(self.classes))).astype(np.float64)

    def from_columns(self, columns: Array) -> Array:
        return columns.argmax(axis=1)

    def signal(self, y: Array) -> Array:
        sizes = np.bincount(y, minlength=len(self.classes))
        rank = np.argsort(np.argsort(-sizes, kind="stable"))
        width = min(len(sizes), _MOST_SIGNAL_COLUMNS)
        return np.eye(width)[np.minimum(rank, width - 1)[y]]

    def as_features(self, y: Array, items: Array, count: int) -> Any:
        return sp.csr_array((np.ones(len(y), np.float32), (items, y)), (count, len(self.classes)))

    def groups(self, y: Array) -> Array:
        return y

    def errors(self, y: Array, output: Array) -> Array | None:
        # By convention, a class that is a whole number is the position of its logit.
        positions = np.array(self.classes)
        if positions.dtype.kind not in "iub" or positions.min() < 0:
            return None
        positions = positions[y].astype(int)
        if output.shape[1] == 1:
            return Values(1).errors(positions[:, None], output)
        if positions.max() >= output.shape[1]:
            return None
        sums_to_one = output.min() >= 0 and np.allclose(output.sum(axis=1), 1, atol=1e-3)
        return np.eye(output.shape[1])[positions] - (output if sums_to_one else _softmax(output))

    def predictions(self, output: Array) -> dict[str, Array]:
        chances = _softmax(np.pad(output, ((0, 0), (len(self.classes) - self.outputs, 0))))
        each = zip(self.classes, chances.T.round(6), strict=True)
        chosen = np.array(self.classes)[chances.argmax(axis=1)]
        return {"prediction": chosen} | {f"p({name})": column for name, column in each}

    def check_learnable(self, y: Array, item: str, is_declared: bool) -> None:
        count = len(self.classes)
        if count == 1:
            raise PassbandError(
                f"there is a single class, {self.classes[0]!r}, and so nothing to learn"
            )
        if is_declared:
            return
        if count > max(_SURELY_CLASSES, len(y) / 4):
            raise PassbandError(
                f"{len(y):,} labels fall into {count:,} classes; say --regression if they are "
                "values, or else --classification (regression=True or False)"
            )
        spellings: dict[str, str] = {}
        for name in (name for name in self.classes if isinstance(name, str)):
            plain = unicodedata.normalize("NFKC", name).casefold().rstrip(". ")
            if (other := spellings.setdefault(plain, name)) != name:
                raise PassbandError(
                    f"the classes {other!r} and {name!r} may be one; spell them alike, or else "
                    "say that they differ with --classification (regression=False)"
                )

    def format_score(self, score: float) -> str:
        return f"{100 * score:.2f}"

    def describe(self, item: str) -> str:
        return f"{super().describe(item)} into {len(self.classes)} classes"


class Values(LabelKind):
    """``y`` has a row of ``width`` floats for each item."""

    problem, missing, score_unit = "regression", np.nan, ""

    def __init__(self, width: int) -> None:
        self._width = width

    @property
    def outputs(self) -> int:
        return self._width

    def encode(self, labels: Array) -> Array:
        return labels.reshape(len(labels), self._width).astype(np.float64)

    def columns(self, y: Array) -> Array:
        spread = y.std(axis=0)
        return (y - y.mean(axis=0)) / np.where(spread > 0, spread, 1)

    def signal(self, y: Array) -> Array:
        return y

    def as_features(self, y: Array, items: Array, count: int) -> Any:
        # The last column tells a label of average value from none.
        x = np.zeros((count, self._width + 1), np.float32)
        x[items] = np.c_[(y - y.mean(axis=0)) / (np.ptp(y, axis=0) + 1e-300), np.ones(len(y))]
        return x

    def groups(self, y: Array) -> Array:
        return np.zeros(len(y), int)

    def errors(self, y: Array, output: Array) -> Array | None:
        if y.shape != output.shape:
            return None
        are_logits = np.isin(y, (0, 1)).all() and not 0 <= output.min() <= output.max() <= 1
        return y - ((1 + np.tanh(output / 2)) / 2 if are_logits else output)

    def predictions(self, output: Array) -> dict[str, Array]:
        return named_columns("prediction", output)

    def check_learnable(self, y: Array, item: str, is_declared: bool) -> None:
        if not is_declared and np.isin(y, (0, 1)).all():
            raise PassbandError(f"each {item} needs one class, and these labels have several")
        if not np.ptp(y, axis=0).all():
            raise PassbandError(f"every labelled {item} has the same value")

    def format_score(self, score: float) -> str:
        return f"{score:.3f}"

    def in_network_units(self, y: Array, shift: Array, scale: Array) -> Array:
        return (y - shift) / scale


@dataclass(frozen=True)
class Labels:
    """
    Attributes:
        y: For each item, as ``kind`` encodes it.
        known: Which items have a label.
    """

    kind: LabelKind
    y: Array
    known: Array

    def signal(self) -> Array:
        """Centred, with zeros on the unlabelled items."""
        columns = self.kind.signal(self.y[self.known]) if self.known.any() else np.zeros((0, 1))
        varies = len(columns) and np.ptp(columns, axis=0).any()
        return self._spread(columns - columns.mean(axis=0) if varies else 0 * columns)

    def errors(self, output: Array) -> Array | None:
        """The labels less a model's predictions, with zeros on the unlabelled items."""
        output = output[self.known]
        # A log-probability may be -inf.
        if not len(output) or np.isnan(output).any() or np.isposinf(output).any():
            return None
        found = self.kind.errors(self.y[self.known], output)
        return None if found is None else self._spread(found)

    def _spread(self, rows: Array) -> Array:
        signal = np.zeros((len(self.known), rows.shape[1]))
        signal[self.known] = rows
        return signal


def read_labels(
    given: Array,
    regression: bool | None = None,
    seen: Array | None = None,
    kind: LabelKind | None = None,
) -> Labels:
    """Text and integers are classes. Floats are values, unless all of them are 0 or 1.

    None, NaN and negative integers mark the unlabelled, unless all labels are -1 or 1.

    Args:
        regression: Whether numbers are values, where their type misleads.
        seen: The items whose labels may decide the kind and the classes. By default, all.
        kind: What an earlier reading settled on.
    """
    seen = np.ones(len(given), bool) if seen is None else seen
    labels = from_objects(given, bool(regression)).reshape(len(given), -1)
    if regression or labels.dtype.kind == "f" or labels.shape[1] > 1:
        values, known = _numbers(labels, regression, seen)
    elif labels.dtype.kind in "iub":
        are_signs = (np.abs(labels[seen]) == 1).all() and (labels[seen] > 0).any()
        known = are_signs | (labels[:, 0] >= 0)
        values = labels[known, 0]
    else:
        known = np.not_equal(labels[:, 0], None)  # type: ignore[call-overload]
        values = labels[known, 0].astype(str)
    if kind is None and values.ndim == 2:
        kind = Values(values.shape[1])
    elif kind is None:
        kind = Classes(np.unique(values[seen[known]]).tolist())
    encoded = kind.encode(values)
    y = np.full((len(known), *encoded.shape[1:]), kind.missing)
    y[known] = encoded
    return Labels(kind, y, known)


def _numbers(labels: Array, regression: bool | None, seen: Array) -> tuple[Array, Array]:
    """The known labels, as rows of values or as one class each, and which items have them."""
    try:
        labels = labels.astype(np.float64)
    except TypeError, ValueError:
        raise PassbandError("regression needs labels that are numbers") from None
    known = np.asarray(np.isfinite(labels).all(axis=1))
    values, shown = labels[known], labels[known & seen]
    # PyG's data often holds classes as floats of 0 and 1, for the sake of the loss.
    if regression or (regression is None and not np.isin(shown, (0, 1)).all()):
        return values, known
    if values.shape[1] == 1:
        are_whole = (shown == shown.round()).all()
        return values[:, 0].clip(-(2**62), 2**62).astype(int) if are_whole else values[:, 0], known
    if np.isin(shown, (0, 1)).all() and (shown.sum(axis=1) == 1).all():
        return values.argmax(axis=1), known
    if regression is False:
        raise PassbandError("classification needs one class for each item, and these have several")
    return values, known


def from_objects(labels: Array, are_values: bool) -> Array:
    """Numbers among which some are missing become numbers again; text has None for its gaps."""
    if labels.dtype != object:
        return labels
    if set(map(type, labels.flat)) <= {str, type(None)} and any(labels.flat):
        return labels
    from pandas import isna  # A slow import that most labels do not need.

    missing = isna(labels)
    known = labels[~missing].tolist()
    are_numbers = all(isinstance(label, Real) for label in known)
    are_classes = not are_values and all(isinstance(label, Integral) for label in known)
    if not are_numbers or (are_classes and min(known, default=0) < 0):
        return np.where(missing, None, labels)  # type: ignore[call-overload]
    filled = np.where(missing, -1 if are_classes else np.nan, labels)
    return filled.astype(np.int64 if are_classes else np.float64)


def named_columns(name: str, values: Array) -> dict[str, Array]:
    """A table's column, or numbered columns if there are several."""
    each = values.reshape(len(values), -1).T
    return {name: each[0]} if len(each) == 1 else {f"{name} {i + 1}": c for i, c in enumerate(each)}


def _softmax(logits: Array) -> Array:
    chances = np.exp(logits - logits.max(axis=1, keepdims=True))
    return chances / chances.sum(axis=1, keepdims=True)
