"""The entry point: ``advise``."""

from typing import Any

import numpy as np

from passband.advisor.filtered import BANDS
from passband.advisor.next_steps import command, python
from passband.advisor.sample import Sample, make_sample
from passband.advisor.surrogates import LEARNED_CURVES, Surrogates
from passband.base.arrays import Array
from passband.base.errors import check_count
from passband.data.metrics import METRICS
from passband.data.splits import Split, make_splits
from passband.data.targets import Targets
from passband.data.task import Task
from passband.data.task_sources import as_task
from passband.graph.laplacians import NORMALIZED
from passband.kernels.devices import check_device
from passband.results.advice import Advice, is_behind

_NEGLIGIBLE = 0.002
_CURVE = np.linspace(-1, 1, 21)


def advise(
    data: Any, *, split: str = "auto", metric: str = "auto", seed: int = 0, device: Any = None
) -> Advice:
    """Rank the designs for a task without training a network. No test label is used.

    Args:
        data: A ``Task``; a PyG ``Data``, data set or list; a labelled ``Graph``; or a name.
        split, metric: As in ``train``.
        seed: It sets the split, as in ``train``, and the samples.
        device: A torch device, such as "cuda", to filter the features on.
    """
    check_count("seed", seed, 0, 2**63 - 1)
    device, task = check_device(device), as_task(data)
    _, targets, splits = make_splits(task, split, metric, [seed])
    asked = {"split": split, "metric": metric}
    return advise_split(task, targets, splits[seed], seed, asked, device)


def advise_split(
    task: Task, targets: Targets, split: Split, seed: int, asked: dict[str, str], device: str | None
) -> Advice:
    """``asked`` holds the options that the advised training must share."""
    inputs = make_sample(task, targets, split, np.random.default_rng(seed))
    y = _as_columns(targets, inputs)
    surrogates = Surrogates(task, inputs, y, seed, device)
    predicted = dict(surrogates.designs())
    shares = np.array([_explained(each, y) for each in predicted.values()])
    score = shares.mean(axis=1)
    gap, gap_stderr = score.max() - score, _stderr(shares - shares[score.argmax()])
    # The designs come in the order of their simplicity.
    pick = int(is_behind(gap, gap_stderr, 1, _NEGLIGIBLE).argmin())
    order = [pick, *(row for row in np.argsort(-score, kind="stable") if row != pick)]
    ranking = [list(predicted)[row] for row in order]
    empty = np.full(len(y), np.nan)
    bands = np.array([empty if p is None else _explained(p, y) for p in surrogates.bands()])
    curve = _curve(surrogates, bands.mean(axis=1))
    settings: dict[str, Any] = {name: value for name, value in asked.items() if value != "auto"}
    # Unless the graph clearly helps, a flat curve is the better start.
    if surrogates.curve and ranking[0] in LEARNED_CURVES and is_behind(gap, gap_stderr)[0]:
        settings["curve"] = (curve.round(2) + 0).tolist()
    return Advice(
        graph=task.graph.describe(),
        laplacian=NORMALIZED,
        method="estimate",
        bands=BANDS.count,
        note=f"{targets.kind}, by ridge regression on {len(y):,} training and validation labels",
        frequencies=BANDS.centres,
        task=targets.kind,
        labels=len(y),
        ranking=ranking,
        score=score[order],
        stderr=_stderr(shares)[order],
        gap_stderr=gap_stderr[order],
        metric=targets.metric,
        metric_score=np.array([_metric(predicted[name], y, targets, inputs) for name in ranking]),
        band_score=bands.mean(axis=1),
        band_stderr=_stderr(bands),
        curve=curve,
        homophily=_homophily(task, targets, split),
        has_features=task.features is not None,
        command=command(task, ranking[0], settings),
        python=python(task, ranking[0], settings),
    )


def _as_columns(targets: Targets, inputs: Sample) -> Array:
    y = targets.y[inputs.items]
    if targets.classes is not None:
        return (y[:, None] == np.arange(len(targets.classes))).astype(np.float64)
    spread = y.std(axis=0)
    return (y - y.mean(axis=0)) / np.where(spread > 0, spread, 1)


def _explained(predicted: Array, y: Array) -> Array:
    """For each item. Its mean is R², and its spread gives that ratio's standard error."""
    errors, total = (np.square(y - guess).sum(axis=1) for guess in (predicted, y.mean(axis=0)))
    if not total.any():
        return total
    left = errors.mean() / total.mean()
    return 1 - left - (errors - left * total) / total.mean()


def _stderr(samples: Array) -> Array:
    return samples.std(axis=1, ddof=1) / np.sqrt(samples.shape[1])


def _metric(predicted: Array, y: Array, targets: Targets, inputs: Sample) -> float:
    rows = slice(None)
    if targets.metric == "roc_auc" and inputs.fitted < len(y):
        # Among items with equal inputs, left-out predictions rank exactly the wrong way.
        rows = slice(inputs.fitted, None)
    if targets.metric == "balanced_accuracy":
        predicted = predicted / np.maximum(y.mean(axis=0), 1 / len(y))
    truth = y if targets.classes is None else y.argmax(axis=1)
    return METRICS[targets.metric](predicted[rows], truth[rows])


def _curve(surrogates: Surrogates, band_score: Array) -> Array:
    """With a peak of 1. Pooling hides signs, so for graphs it passes each band as it predicts."""
    explained = np.maximum(np.nan_to_num(band_score), 0)
    if surrogates.curve is None:
        values = np.interp(_CURVE + 1, BANDS.centres, np.sqrt(explained))
    else:
        values = surrogates.curve.at(_CURVE)
    # Its sign is free, and is set where most of the evidence is.
    evidence = np.interp(_CURVE + 1, BANDS.centres, explained)
    peak = np.copysign(np.abs(values).max(), values @ evidence)
    return values / peak if peak else np.ones_like(values)


def _homophily(task: Task, targets: Targets, split: Split) -> float | None:
    if task.per_graph or targets.classes is None:
        return None
    seen, classes = np.r_[split.train, split.validation], np.full(len(targets.y), -1, np.int32)
    classes[seen] = targets.y[seen]
    one, other = np.repeat(classes, np.diff(task.graph.indptr)), classes[task.graph.indices]
    both = (one >= 0) & (other >= 0)
    return float((both & (one == other)).sum() / both.sum()) if both.any() else None
