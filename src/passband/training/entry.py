"""The entry point: ``train``."""

import json
import time
from contextlib import ExitStack, closing
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from passband.base.errors import PassbandError
from passband.base.progress import Progress, progress_bar
from passband.base.ranks import Ranks, joined
from passband.base.seeding import own_randomness
from passband.data.task_sources import as_task
from passband.filters.synthesis import design_filter
from passband.kernels.devices import check_device
from passband.training.config import TrainConfig
from passband.training.folder import Folder, Slot, readable, slug
from passband.training.plan import RunPlan
from passband.training.precomputed import Store
from passband.training.predicting import predictions
from passband.training.run import Run
from passband.training.runtime import Runtime
from passband.training.trainer import Fit, Tensors, Trainer

CHECKPOINT_SECONDS = 5.0


def train(
    data: Any,
    model: Any = None,
    *,
    seeds: Any = 3,
    split: str = "auto",
    metric: str = "auto",
    out: str | PathLike[str] | None = None,
    under: str | PathLike[str] | None = None,
    overwrite: bool = False,
    progress: bool = True,
    device: Any = None,
    distributed: bool = False,
    **settings: Any,
) -> Run:
    """Train one model or several, with early stopping on validation, and compare them.

    Args:
        data: A ``Task``; a PyG ``Data``, data set or list; a labelled ``Graph``; or a name.
        model: A design's name such as "gcn" or "chebnet:terms=3", a list of names, or a dict from
            labels to names or to settings of their own. "auto" takes the advisor's design and then
            searches. What ``design_filter`` returns is a model too. By default it is "gcn", or
            the filter that suits the setting ``curve``.
        seeds: How many, or which. A seed sets the split, the first weights and the dropout.
        split: "given" for the data's own, "random" for 60/20/20 within each class, or "balanced"
            for equally many training items of each class. "auto" prefers the data's own.
        metric: "accuracy", "balanced_accuracy", "roc_auc" or "r2". "auto" goes by the labels.
        out: A folder to keep the run in. Calling again resumes it, or returns it if it is finished.
        under: In place of ``out``, a folder in which the run is named for its data and settings.
        overwrite: Replace a run that is in the folder, once the new one is finished.
        progress: Show a bar on a terminal.
        device: A torch device to train on, such as "cuda".
        distributed: Share each batch out among the ranks of a ``torchrun`` job. Each must make this
            call and gets the run; only the first touches the folder.
        settings: For all the models: ``hidden``, ``dropout``, ``lr``, ``epochs`` and so on.
    """
    if out is not None and under is not None:
        raise PassbandError("give out or under, not both")
    if model is None:
        model = design_filter(settings.pop("curve")) if "curve" in settings else "gcn"
    device = check_device(device)
    plan = RunPlan.new(as_task(data), model, seeds, split, metric, settings)
    if under is not None:
        out = Path(under) / _folder_name(plan)
    with ExitStack() as stack:
        ranks = stack.enter_context(joined(distributed))
        _check_sharing(plan, ranks)
        bar = stack.enter_context(progress_bar(progress and not ranks.own))
        home = None if out is None or ranks.own else Folder(Path(out).expanduser().absolute())
        folder = home and stack.enter_context(home.claimed(plan.settings, overwrite))
        if folder and not folder.is_finished:
            folder.start(plan.settings, plan.arrays | {"parts": plan.parts()})
        store = stack.enter_context(closing(Store(folder.path if folder else None)))
        found = _train_all(plan, folder, Runtime(device, ranks, store), bar)
        run = Run(plan, *found, home.path if home else None)
        if folder and not folder.is_finished:
            folder.finish(run.to_dict())
    return run


def _check_sharing(plan: RunPlan, ranks: Ranks) -> None:
    if ranks.count == 1:
        return
    ranks.require_same(plan.settings | {"name": ""}, "data or settings")
    for label, recipe in plan.recipes.items():
        if not isinstance(recipe, TrainConfig):
            raise PassbandError(f"{label} searches in one process; start it without torchrun")
        if not (recipe.precompute or plan.task.per_graph):
            raise PassbandError("nodes train all at once; add --precompute to share out batches")


def _folder_name(plan: RunPlan) -> str:
    code = sha256(json.dumps(plan.settings, sort_keys=True).encode()).hexdigest()[:8]
    return f"{slug(plan.task.name or 'data')}-{slug(' '.join(plan.recipes))}-{code}"


def _train_all(
    plan: RunPlan, folder: Folder | None, place: Runtime, bar: Progress
) -> tuple[dict[str, list[Fit]], dict[tuple[str, int], Tensors]]:
    """Every fit, and the weights of those that no folder holds."""
    fits: dict[str, list[Fit]] = {label: [] for label in plan.recipes}
    weights = {}
    for label in fits:
        for seed in plan.seeds:
            slot = folder.slot(list(fits), label, seed) if folder else None
            with own_randomness(seed), torch.inference_mode(False), torch.enable_grad():
                fit, best = _fit(plan, label, seed, slot, place, bar)
            fits[label].append(fit)
            if slot is None:
                weights[label, seed] = best
    return fits, weights


def _fit(
    plan: RunPlan, label: str, seed: int, slot: Slot | None, place: Runtime, bar: Progress
) -> tuple[Fit, Tensors]:
    recipe, ranks = plan.recipes[label], place.ranks
    if finished := ranks.from_first(lambda: slot and slot.fit()):
        # The other ranks have no folder to read the weights from later.
        return finished, ranks.from_first(
            lambda: slot.weights() if slot and ranks.count > 1 else {}
        )
    title = f"{label}, seed {plan.seeds.index(seed) + 1} of {len(plan.seeds)}"
    bar.stage(title)
    kind: Any = Trainer
    if not isinstance(recipe, TrainConfig):
        from passband.training.search import tuner  # Optuna is a slow import.

        kind = tuner.Tuner
    fitting = kind(recipe, plan.task, plan.targets, plan.splits[seed], seed, place)
    if stored := ranks.from_first(lambda: slot and slot.checkpoint()):
        with readable(slot.path if slot else Path("the checkpoint")):
            fitting.resume(*stored)
    bar.stage(title, fitting.steps, fitting.done)
    saved = time.monotonic()
    while not fitting.is_done:
        fitting.step()
        bar.advance()
        if slot and time.monotonic() - saved >= CHECKPOINT_SECONDS:
            slot.save_checkpoint(fitting.checkpoint(), fitting.fit)
            saved = time.monotonic()
    fitting.finish()
    fit, best = fitting.fit, fitting.best
    if slot:
        outputs = fitting.outputs()
        # Its features may fill most of the memory.
        del fitting
        slot.finish(best, predictions(plan, outputs, seed, None), fit)
    return fit, best
