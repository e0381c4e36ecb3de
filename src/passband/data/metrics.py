"""Scores, for which higher is better and 1 is perfect, and how far a sample leaves them in doubt.

Each takes a row of outputs for each item: a logit for every class, or the predicted values.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from passband.base.arrays import Array
from passband.base.errors import unknown_name
from passband.graph.labels import LabelKind

# From this share of the largest class on, always naming it would look like skill.
_UNBALANCED = 0.7


@dataclass(frozen=True)
class Metric:
    """
    Attributes:
        score: NaN where it is not defined.
        variance: That of the score over samples of as many items.
        influence: Each item's first-order effect on the score, times the number of items. The
            spread of its difference between two models gives the error of their scores' difference.
        balances_classes: Whether each class counts equally, however small it is.
        ranks_items: Whether it compares different items' outputs with each other.
    """

    name: str
    problem: str
    score: Callable[[Array, Array], float]
    variance: Callable[[Array, Array], float]
    influence: Callable[[Array, Array], Array]
    balances_classes: bool = False
    ranks_items: bool = False

    def suits(self, kind: LabelKind) -> bool:
        return kind.problem == self.problem and (kind.outputs == 1 or not self.ranks_items)

    def gain(self, after: Array, before: Array, y: Array) -> tuple[float, float]:
        """How much higher some outputs score than others, and the standard error of that."""
        gain = self.score(after, y) - self.score(before, y)
        variance = np.var(self.influence(after, y) - self.influence(before, y), ddof=1) / len(y)
        # A small sample in which two classifiers agree does not show that they always would.
        unseen = len(y) ** -2.0 if self.problem == "classification" else 0.0
        return gain, float(np.sqrt(variance + unseen))


def accuracy(logits: Array, y: Array) -> float:
    return float(np.mean(logits.argmax(axis=1) == y))


def balanced_accuracy(logits: Array, y: Array) -> float:
    """The mean over the classes of the share that is found."""
    _, member, counts = np.unique(y, return_inverse=True, return_counts=True)
    return float(np.mean(np.bincount(member, logits.argmax(axis=1) == y) / counts))


def roc_auc(logits: Array, y: Array) -> float:
    """How often an item of the second class scores above one of the first. Ties count half."""
    first, second = _by_class(logits, y)
    return float(_placements(second, first).mean()) if len(first) and len(second) else np.nan


def average_precision(logits: Array, y: Array) -> float:
    """The mean, over the second class's items, of its share among all that score as high."""
    first, second = map(np.sort, _by_class(logits, y))
    wrong, right = (len(own) - own.searchsorted(second) for own in (first, second))
    return float(np.mean(right / (right + wrong))) if len(first) and len(second) else np.nan


def r2(predicted: Array, y: Array) -> float:
    """The share of the variance that is explained, averaged over the columns."""
    variance = y.var(axis=0, dtype=np.float64)
    if not variance.all():
        return np.nan
    return float(1 - np.mean(np.square(predicted - y, dtype=np.float64).mean(axis=0) / variance))


def explained_by_item(errors: Array, totals: Array) -> Array:
    """For each item, from its squared error and its squared distance from the mean.

    The mean of the result is R², and its spread gives that ratio's standard error.
    """
    left = errors.mean(axis=0) / totals.mean(axis=0)
    return 1 - left - (errors - left * totals) / totals.mean(axis=0)


def _accuracy_variance(logits: Array, y: Array) -> float:
    return _variance_of_mean(logits.argmax(axis=1) == y, 2)


def _balanced_variance(logits: Array, y: Array) -> float:
    is_right, classes = logits.argmax(axis=1) == y, np.unique(y)
    each = [_variance_of_mean(is_right[y == name], 2 / len(classes)) for name in classes]
    return sum(each) / len(classes) ** 2


def _auc_variance(logits: Array, y: Array) -> float:
    """DeLong's."""
    both = _by_class(logits, y)
    return sum(_variance_of_mean(_placements(*pair), 1) for pair in (both, both[::-1]))


def _precision_variance(logits: Array, y: Array) -> float:
    """Boyd's: that of a share among the second class's items, with two more at each end."""
    count = np.count_nonzero(y == 1)
    share = (average_precision(logits, y) * count + 2) / (count + 4)
    return float(share * (1 - share) / (count + 4))


def _r2_variance(predicted: Array, y: Array) -> float:
    return float(_r2_influence(predicted, y).var(ddof=1) / len(y))


def _accuracy_influence(logits: Array, y: Array) -> Array:
    return (logits.argmax(axis=1) == y).astype(float)


def _balanced_influence(logits: Array, y: Array) -> Array:
    return _within_classes(_accuracy_influence(logits, y), y) / len(np.unique(y))


def _auc_influence(logits: Array, y: Array) -> Array:
    (first, second), placed = _by_class(logits, y), np.empty(len(y))
    placed[y == 0], placed[y == 1] = 1 - _placements(first, second), _placements(second, first)
    return _within_classes(placed, y)


def _precision_influence(logits: Array, y: Array) -> Array:
    """An item counts by its own precision, and in the precision of each one that it outranks."""
    first, second = map(np.sort, _by_class(logits, y))
    wrong, right = (len(own) - own.searchsorted(second) for own in (first, second))
    precision = right / (right + wrong)
    outranked = second.searchsorted(logits[:, 1] - logits[:, 0], "right")
    raised, lowered = (
        np.r_[0, np.cumsum(each / (right + wrong))][outranked] for each in (1, precision)
    )
    own = precision[outranked - 1] - precision.mean()
    return (np.where(y == 1, own + raised, 0) - lowered) * len(y) / len(second)


def _r2_influence(predicted: Array, y: Array) -> Array:
    errors, totals = (np.square(y - guess, dtype=float) for guess in (predicted, y.mean(axis=0)))
    return explained_by_item(errors, totals).mean(axis=1)


def _within_classes(values: Array, y: Array) -> Array:
    """The influences on a sum of the classes' means."""
    _, member, counts = np.unique(y, return_inverse=True, return_counts=True)
    return (values - (np.bincount(member, values) / counts)[member]) * len(y) / counts[member]


def _variance_of_mean(shares: Array, extra: float) -> float:
    """For values from 0 to 1, with ``extra`` more items at each end, as Agresti and Coull add.

    Without them, a small sample without a mistake would seem to leave no doubt.
    """
    count = len(shares) + 2 * extra
    mean, square = ((total + extra) / count for total in (shares.sum(), np.square(shares).sum()))
    return float((square - mean**2) / count)


def _by_class(logits: Array, y: Array) -> tuple[Array, Array]:
    scores = logits[:, 1] - logits[:, 0]
    return scores[y == 0], scores[y == 1]


def _placements(scores: Array, others: Array) -> Array:
    """The share of the others that lie below each score."""
    others = np.sort(others)
    below = others.searchsorted(scores, "left") + others.searchsorted(scores, "right")
    return below / (2 * len(others))


# Of those that suit some labels, the first is their default, and the last if they are unbalanced.
METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "classification", accuracy, _accuracy_variance, _accuracy_influence),
        Metric(
            "balanced_accuracy",
            "classification",
            balanced_accuracy,
            _balanced_variance,
            _balanced_influence,
            True,
        ),
        Metric(
            "average_precision",
            "classification",
            average_precision,
            _precision_variance,
            _precision_influence,
            ranks_items=True,
        ),
        Metric(
            "roc_auc",
            "classification",
            roc_auc,
            _auc_variance,
            _auc_influence,
            True,
            ranks_items=True,
        ),
        Metric("r2", "regression", r2, _r2_variance, _r2_influence),
    )
}


def choose_metric(name: str, kind: LabelKind, y: Array) -> Metric:
    """The one of this name, or what "auto" comes to for these labels."""
    suited = [each.name for each in METRICS.values() if each.suits(kind)]
    if name == "auto":
        is_unbalanced = np.bincount(kind.groups(y)).max() >= _UNBALANCED * len(y)
        name = suited[-1 if is_unbalanced else 0]
    if name not in suited:
        raise unknown_name("metric for these labels", name, suited)
    return METRICS[name]


def mean_and_interval(
    scores: Sequence[float | None], shared_variance: float = 0.0
) -> tuple[float | None, float | None]:
    """The mean of repeated scores, and half the width of its 95% interval if that is known.

    Student's interval holds the noise that differs from score to score. ``shared_variance`` is
    that of an error which they all have in common, and which no number of them would show.
    """
    known = np.array([score for score in scores if score is not None])
    if not len(known):
        return None, None
    own = 0.0
    if len(known) > 1:
        own = stdtrit(len(known) - 1, 0.975) * known.std(ddof=1) / np.sqrt(len(known))
    elif not shared_variance:
        return float(known[0]), None
    return float(known.mean()), float(np.hypot(own, ndtri(0.975) * np.sqrt(shared_variance)))
