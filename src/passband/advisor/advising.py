"""The entry point: ``advise``."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from passband.advisor.edge_choice import choose_edges
from passband.advisor.filtered import BANDS
from passband.advisor.next_steps import command, python
from passband.advisor.sample import Sample, make_sample
from passband.advisor.surrogates import SURROGATES, Surrogates
from passband.base.arrays import Array
from passband.base.errors import check_count, naming_device_memory
from passband.base.names import MetricName, SplitName
from passband.data.splits import MOST_SEED, Problem, has_fixed_test_split, pose, split_rule
from passband.data.task_sources import as_task
from passband.designs.base.design import Design
from passband.designs.base.edge_use import EdgeUse
from passband.designs.mlp import MLP
from passband.designs.neighbours import Neighbours
from passband.designs.registry import distinct_label, is_named, name_of, named_designs, resolve
from passband.graph.laplacians import NORMALIZED
from passband.kernels.devices import check_device
from passband.results.advice import Advice, is_behind

_NO_COMMAND = "# A basis of your own is trained from Python."
_NEGLIGIBLE = 0.002
_CURVE = np.linspace(-1, 1, 21)


@naming_device_memory()
def advise(
    data: Any,
    *,
    designs: str | Design | Sequence[str | Design] | None = None,
    split: SplitName = "auto",
    metric: MetricName = "auto",
    seed: int = 0,
    device: Any = None,
) -> Advice:
    """Rank the designs for a task without training a network. No test label is used.

    Args:
        data: A ``Task``; a PyG ``Data``, data set or list; a labelled ``Graph``; or a name.
        designs: Rank these in place of the usual ones, simplest first: names, or a ``Basis`` of
            your own. The MLP is always ranked, to tell whether the graph helps.
        split, metric: As in ``train``.
        seed: It sets the split, as in ``train``, and the samples.
        device: A torch device, such as "cuda", to filter the features on.
    """
    check_count("seed", seed, 0, MOST_SEED)
    device, task = check_device(device), as_task(data)
    rule = split_rule(task, split)
    asked: dict[str, Any] = {"split": split, "metric": metric}
    asked = {name: value for name, value in asked.items() if value != "auto"}
    if not has_fixed_test_split(task, rule):
        # Other seeds would test on items whose labels the advice has seen.
        asked["split_seed"] = int(seed)
    problem = pose(task, rule, metric, [seed])[seed]
    return advise_on(problem, seed, device, designs, asked)


def advise_on(
    problem: Problem,
    seed: int,
    device: str | None,
    designs: Any = None,
    asked: Mapping[str, Any] | None = None,
) -> Advice:
    """``asked`` holds the options that the advised training must share."""
    whole, problem = problem.task.graph, problem.before_test()
    task, labels, settings = problem.task, problem.labels, dict(asked or {})
    ranked = _candidates(designs, task.item)
    sample = make_sample(problem, np.random.default_rng(seed))
    y = labels.kind.columns(labels.y[sample.items])
    surrogates = SURROGATES[task.item](task, sample, y, seed, device)
    use, gains, compared = choose_edges(task.graph, surrogates, settings)
    if use.relations.directed and designs is None:
        ranked[Neighbours.name] = Neighbours()
    predicted = {name: surrogates.predictions(design, use) for name, design in ranked.items()}
    shares = np.array([surrogates.shares(each) for each in predicted.values()])
    score = shares.mean(axis=1)
    gap, gap_stderr = score.max() - score, _stderr(shares - shares[score.argmax()])
    # The designs come in the order of their simplicity, and the MLP is the first.
    pick = int(is_behind(gap, gap_stderr, 1, _NEGLIGIBLE).argmin())
    order = [pick, *(row for row in np.argsort(-score, kind="stable") if row != pick)]
    ranking = [list(predicted)[row] for row in order]
    empty = np.full(len(y), np.nan)
    bands = np.array([empty if p is None else surrogates.shares(p) for p in surrogates.bands()])
    curve, chosen = _curve(surrogates, bands.mean(axis=1)), ranked[ranking[0]]
    usual = EdgeUse.choose(task.graph, chosen, {}).settings
    edges = use.options(task.graph) if chosen.takes_relations else {}
    settings |= {name: value for name, value in edges.items() if use.settings[name] != usual[name]}
    # Unless the graph clearly helps, a flat curve is the better start.
    if surrogates.learns_curve(chosen) and is_behind(gap, gap_stderr)[0]:
        settings["curve"] = (curve.round(2) + 0).tolist()
    edge_scores = {
        n: [_metric(p, y, problem, sample) for p in both] for n, both in compared.items()
    }
    kind = f"{task.item} {labels.kind.problem}"
    return Advice(
        graph=whole.describe(),
        laplacian=NORMALIZED.name,
        method="estimate",
        bands=BANDS.count,
        note=f"{kind}, by ridge regression on {len(y):,} training and validation labels",
        frequencies=BANDS.centres,
        task=kind,
        labels=len(y),
        ranking=ranking,
        score=score[order],
        stderr=_stderr(shares)[order],
        gap_stderr=gap_stderr[order],
        metric=problem.metric.name,
        metric_score=np.array([_metric(predicted[name], y, problem, sample) for name in ranking]),
        band_score=bands.mean(axis=1),
        band_stderr=_stderr(bands),
        curve=curve,
        homophily=surrogates.homophily(problem),
        has_features=task.features is not None,
        edge_gains=gains or None,
        edge_scores={n: both for n, both in edge_scores.items() if np.isfinite(both).all()} or None,
        direction={False: None, True: "both"}.get(use.relations.directed, use.relations.directed),  # type: ignore[arg-type]
        edge_types=list(use.relations.types) or None,
        edge_features=list(use.features) or None,
        command=command(task, ranking[0], settings) if is_named(chosen) else _NO_COMMAND,
        python=python(task, repr(ranking[0] if is_named(chosen) else chosen), settings),
    )


def _candidates(designs: Any, item: str) -> dict[str, Design]:
    """By name, simplest first."""
    if designs is None:
        usual = [kind for kind in named_designs().values() if item in kind.simplicity]
        designs = sorted(usual, key=lambda kind: kind.simplicity[item])
    found: dict[str, Design] = {MLP.name: MLP()}
    for given in designs if isinstance(designs, list | tuple) else [designs]:
        design = resolve(given, "design")
        if not (is_named(design) and name_of(design) in found):
            found[distinct_label(name_of(design), found)] = design
    return found


def _stderr(samples: Array) -> Array:
    return samples.std(axis=1, ddof=1) / np.sqrt(samples.shape[1])


def _metric(predicted: Array, y: Array, problem: Problem, sample: Sample) -> float:
    metric, rows = problem.metric, slice(None)
    if metric.ranks_items and sample.fitted < len(y):
        # Leaving an item out lowers the prediction of its own class. Among items with equal inputs
        # that reverses the ranking, so only the items that were never fitted are ranked.
        rows = slice(sample.fitted, None)
    if metric.balances_classes:
        predicted = predicted / np.maximum(y.mean(axis=0), 1 / len(y))
    return metric.score(predicted[rows], problem.labels.kind.from_columns(y)[rows])


def _curve(surrogates: Surrogates, band_score: Array) -> Array:
    """The filter that predicts best, with a peak of 1."""
    explained = np.maximum(np.nan_to_num(band_score), 0)
    values = surrogates.curve(_CURVE, explained)
    # A curve predicts as well as its negative. Take the one that is positive where bands predict.
    evidence = np.interp(_CURVE + 1, BANDS.centres, explained)
    peak = np.copysign(np.abs(values).max(), values @ evidence)
    return values / peak if peak else np.ones_like(values)
