"""A finished run, from its folder."""

from os import PathLike
from pathlib import Path

import numpy as np

from passband.base.errors import PassbandError
from passband.training.archive import from_arrays
from passband.training.folder import DATA, SETTINGS, Folder, readable
from passband.training.plan import RunPlan
from passband.training.run import Run
from passband.training.trainer import Fit


def load_run(path: str | PathLike[str]) -> Run:
    """The finished run in this folder, which may have been moved or copied."""
    folder = Folder(Path(path).expanduser().absolute())
    settings = folder.settings()
    if settings is None:
        raise PassbandError(f"{folder.path} is not a run: it has no {SETTINGS}")
    if not folder.is_finished:
        raise PassbandError(f"{folder.path} is unfinished; repeat its command to resume it")
    with readable(folder.path / SETTINGS):
        name, regression = settings["name"], settings["classes"] is None
    with readable(folder.path / DATA), np.load(folder.path / DATA, allow_pickle=False) as arrays:
        task, parts = from_arrays(arrays, name, regression), arrays["parts"]
    with readable(folder.path / SETTINGS):
        plan = RunPlan.stored(task, settings, parts)
    fits: dict[str, list[Fit]] = {label: [] for label in plan.recipes}
    for label in fits:
        for seed in plan.seeds:
            slot = folder.slot(list(fits), label, seed)
            if (fit := slot.fit()) is None:
                raise PassbandError(f"{slot.path} has lost its metrics")
            fits[label].append(fit)
    return Run(plan, fits, {}, folder.path)
