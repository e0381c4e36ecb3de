"""The entry point: ``train``."""

import json
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from hashlib import sha256
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import torch

from passband.base.errors import PassbandError, check_count, naming_device_memory
from passband.base.names import MetricName, SplitName
from passband.base.progress import Progress, progress_bar
from passband.base.ranks import Ranks, joined
from passband.base.seeding import own_randomness
from passband.base.settings import takes
from passband.data.splits import MOST_SEED, Problem, pose, split_rule
from passband.data.task_sources import as_task
from passband.designs.base.design import Design
from passband.graph.relations import chosen_types
from passband.kernels.devices import check_device
from passband.training.archive import digest, listing_arrays, split_arrays, to_arrays
from passband.training.config import Config, TrainConfig
from passband.training.defaults import make_configs
from passband.training.fit import Fit, Tensors
from passband.training.folder import Folder, slug
from passband.training.precomputed import FeatureStore
from passband.training.predicting import own_predictions
from passband.training.run import Run
from passband.training.runtime import Runtime
from passband.training.schema import Schema
from passband.training.settings import MOST_SEEDS, Settings
from passband.training.slot import Slot
from passband.training.spec import RunSpec, describe_splits
from passband.training.stored_files import readable
from passband.training.trainer import Trainer

CHECKPOINT_SECONDS = 5.0

type OneModel = str | Design | Callable[[int, int], torch.nn.Module]


@naming_device_memory()
@takes(Settings)
def train(
    data: Any,
    model: OneModel | Sequence[OneModel] | Mapping[str, OneModel | Mapping[str, Any]] | None = None,
    *,
    seeds: int | Iterable[int] = 3,
    split: SplitName = "auto",
    split_seed: int | None = None,
    metric: MetricName = "auto",
    out: str | PathLike[str] | None = None,
    under: str | PathLike[str] | None = None,
    overwrite: bool = False,
    progress: bool = True,
    device: Any = None,
    distributed: bool = False,
    **settings: Unpack[Settings],
) -> Run:
    """Train one model or several, with early stopping on validation, and compare them.

    The settings hold for all the models. Each defaults to what suits the task and the design.

    Args:
        data: A ``Task``; a PyG ``Data``, data set or list; a labelled ``Graph``; or a name.
        model: A design's name such as "gcn" or "chebnet:terms=3"; a ``Basis``, such as your own or
            one from ``design_filter``; or a function ``make(inputs, outputs)`` that returns a torch
            module for ``(x, edge_index)``. Or a list of those, or a dict from labels to them or to
            settings of their own. "auto" takes the advisor's design and then searches. By default
            it is "gcn", or the filter that suits the setting ``curve``.
        seeds: How many, or which. A seed sets the split, the first weights and the dropout.
        split: "given" for the data's own, "random" for 60/20/20 within each class, "balanced"
            for equally many training items of each class, or "time" for 60/20/20 from the earliest
            on. "auto" prefers the data's own, and goes by time if the task has one.
        split_seed: Give all seeds the split of this one, such as the one that had the advice.
        metric: "accuracy", "balanced_accuracy", "roc_auc", "average_precision" or "r2". "auto"
            goes by the labels.
        out: A folder to keep the run in. Calling again resumes it, or returns it if it is finished.
        under: In place of ``out``, a folder in which the run is named for its data and settings.
        overwrite: Replace a run that is in the folder, once the new one is finished.
        progress: Show a bar on a terminal.
        device: A torch device to train on, such as "cuda".
        distributed: Share each batch out among the ranks of a ``torchrun`` job. Each must make this
            call and gets the run; only the first touches the folder.
    """
    if out is not None and under is not None:
        raise PassbandError("give out or under, not both")
    device, task, chosen = check_device(device), as_task(data), _seeds(seeds)
    rule = split_rule(task, split)
    if split_seed is None:
        problems = pose(task, rule, metric, chosen)
    else:
        check_count("split_seed", split_seed, 0, MOST_SEED)
        problems = dict.fromkeys(chosen, pose(task, rule, metric, [split_seed])[split_seed])
    first = problems[chosen[0]]
    # Only a folder and other ranks need the data's digest.
    arrays = to_arrays(task) if distributed or (out, under) != (None, None) else {}
    configs = make_configs(model, first, settings)
    asked = [name for config in configs.values() for name in config.edge_columns]
    listing = listing_arrays(task, bool(first.periods), asked) if arrays else {}
    # The listing counts only if the result depends on it, so that other runs keep their digests.
    is_used = first.periods or any(config.may_use_listing for config in configs.values())
    spec = RunSpec(
        name=task.name,
        digest=digest(arrays | listing if is_used else arrays) if arrays else "",
        schema=Schema.of(task),
        kind=first.labels.kind,
        metric=first.metric,
        rule=rule,
        split_seed=split_seed and int(split_seed),
        seeds=chosen,
        configs=configs,
        reading=task.origin.reading if task.origin else None,
        has_direction=task.graph.is_directed,
        edge_types=chosen_types(task.graph, True),
        columns=tuple(task.columns),
        **describe_splits(problems),
    )
    if under is not None:
        out = Path(under) / _folder_name(spec)
    with ExitStack() as stack:
        ranks = stack.enter_context(joined(distributed))
        _check_sharing(spec, ranks)
        bar = stack.enter_context(progress_bar(progress and not ranks.own))
        home = None if out is None or ranks.own else Folder(Path(out).expanduser().absolute())
        folder = home and stack.enter_context(home.claimed(spec, overwrite))
        if folder and not folder.is_finished:
            folder.start(spec)
            folder.save_data(arrays | listing | split_arrays(problems))
        # These copies of the edges would otherwise be held through all of the training.
        del arrays, listing
        store = stack.enter_context(closing(FeatureStore(folder.path if folder else None)))
        found = _train_all(spec, problems, folder, Runtime(device, ranks, store), bar)
        run = Run(spec, problems.copy, *found, home.path if home else None)
        if folder and not folder.is_finished:
            folder.finish(run.to_dict())
    return run


def _seeds(seeds: Any) -> list[int]:
    if not isinstance(seeds, Iterable):
        check_count("seeds", seeds, 1, MOST_SEEDS)
        seeds = range(seeds)
    seeds = list(islice(seeds, MOST_SEEDS + 1))
    if not 0 < len(seeds) <= MOST_SEEDS:
        raise PassbandError(f"the number of seeds must be from 1 to {MOST_SEEDS:,}")
    for seed in seeds:
        check_count("a seed", seed, 0, MOST_SEED)
    if len(set(seeds)) < len(seeds):
        raise PassbandError("a seed is given twice")
    return list(map(int, seeds))


def _check_sharing(spec: RunSpec, ranks: Ranks) -> None:
    if ranks.count == 1:
        return
    ranks.require_same(spec.identity() | {"name": ""}, "data or settings")
    for label, config in spec.configs.items():
        if not isinstance(config, TrainConfig):
            raise PassbandError(f"{label} searches in one process; start it without torchrun")
        if not (config.settings["precompute"] or config.settings["pooling"]):
            raise PassbandError("nodes train all at once; add --precompute to share out batches")


def _folder_name(spec: RunSpec) -> str:
    code = sha256(json.dumps(spec.identity(), sort_keys=True).encode()).hexdigest()[:8]
    return f"{slug(spec.name or 'data')}-{slug(' '.join(spec.configs))}-{code}"


def _train_all(
    spec: RunSpec,
    problems: dict[int, Problem],
    folder: Folder | None,
    runtime: Runtime,
    bar: Progress,
) -> tuple[dict[str, list[Fit]], dict[tuple[str, int], Tensors]]:
    """Every fit, and the weights of those that no folder holds."""
    fits: dict[str, list[Fit]] = {label: [] for label in spec.configs}
    weights = {}
    for label, config in spec.configs.items():
        for number, (seed, problem) in enumerate(problems.items(), 1):
            slot = folder.slot(list(fits), label, seed) if folder else None
            title = f"{label}, seed {number} of {len(problems)}"
            with own_randomness(seed), torch.inference_mode(False), torch.enable_grad():
                fit, best = _fit(config, problem, seed, slot, runtime, bar, title)
            fits[label].append(fit)
            if slot is None:
                weights[label, seed] = best
    return fits, weights


def _fit(
    config: Config,
    problem: Problem,
    seed: int,
    slot: Slot | None,
    runtime: Runtime,
    bar: Progress,
    title: str,
) -> tuple[Fit, Tensors]:
    ranks = runtime.ranks
    if finished := ranks.from_first(lambda: slot and slot.fit()):
        # The other ranks have no folder to read the weights from later.
        return finished, ranks.from_first(
            lambda: slot.weights() if slot and ranks.count > 1 else {}
        )
    bar.stage(title)
    trainer: Any
    if isinstance(config, TrainConfig):
        trainer = Trainer(config, problem, seed, runtime)
    else:
        from passband.training.search.tuner import Tuner  # Optuna is a slow import.

        trainer = Tuner(config, problem, seed, runtime)
    if stored := ranks.from_first(lambda: slot and slot.checkpoint()):
        with readable(slot.path if slot else Path("the checkpoint")):
            trainer.resume(*stored)
    bar.stage(title, trainer.steps, trainer.done)
    saved = time.monotonic()
    while not trainer.is_done:
        trainer.step()
        bar.advance()
        if slot and time.monotonic() - saved >= CHECKPOINT_SECONDS:
            slot.save_checkpoint(trainer.checkpoint(), trainer.fit)
            saved = time.monotonic()
    trainer.finish()
    fit, best = trainer.fit, trainer.best
    if slot:
        outputs = trainer.outputs()
        # Its features may fill most of the memory.
        del trainer
        slot.finish(best, own_predictions(problem, outputs), fit)
    return fit, best
