"""Scores, for which higher is better and 1 is perfect. Each is NaN where it is not defined."""

import numpy as np
from scipy.special import stdtrit

from passband.base.arrays import Array


def accuracy(logits: Array, y: Array) -> float:
    return float(np.mean(logits.argmax(axis=1) == y))


def balanced_accuracy(logits: Array, y: Array) -> float:
    """The mean over the classes of the share that is found."""
    _, member, counts = np.unique(y, return_inverse=True, return_counts=True)
    return float(np.mean(np.bincount(member, logits.argmax(axis=1) == y) / counts))


def roc_auc(logits: Array, y: Array) -> float:
    """How often an item of the second class scores above one of the first. Ties count half."""
    scores = logits[:, 1] - logits[:, 0]
    first, second = np.sort(scores[y == 0]), scores[y == 1]
    if not (len(first) and len(second)):
        return np.nan
    below = first.searchsorted(second, "left") + first.searchsorted(second, "right")
    return float(below.mean() / (2 * len(first)))


def r2(predicted: Array, y: Array) -> float:
    """The share of the variance that is explained, averaged over the columns."""
    variance = y.var(axis=0, dtype=np.float64)
    if not variance.all():
        return np.nan
    return float(1 - np.mean(np.square(predicted - y, dtype=np.float64).mean(axis=0) / variance))


METRICS = {metric.__name__: metric for metric in (accuracy, balanced_accuracy, roc_auc, r2)}


def mean_and_interval(scores: list[float | None]) -> tuple[float | None, float | None]:
    """With half the width of Student's 95% interval for the mean, given two scores or more."""
    known = np.array([score for score in scores if score is not None])
    if len(known) < 2:
        return float(known[0]) if len(known) else None, None
    reach = stdtrit(len(known) - 1, 0.975) * known.std(ddof=1) / np.sqrt(len(known))
    return float(known.mean()), float(reach)
