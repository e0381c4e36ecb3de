"""A finished run, from its folder."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from passband.base.errors import PassbandError, unknown_name
from passband.data.metrics import METRICS
from passband.data.splits import Problem, Split
from passband.graph.labels import Classes, read_labels
from passband.training.archive import from_arrays
from passband.training.choices import Make
from passband.training.fit import Fit
from passband.training.folder import Folder
from passband.training.run import Run
from passband.training.schema import Schema
from passband.training.spec import RunSpec, describe_splits
from passband.training.stored_files import DATA, SETTINGS, readable


def load_run(path: str | PathLike[str], models: Mapping[str, Make] | None = None) -> Run:
    """The finished run or the export in this folder, which may have been moved or copied.

    Args:
        models: For each model that your own function made, that function, as ``train`` took it.
            Without it the model's scores are there, but it cannot predict.
    """
    folder = Folder(Path(path).expanduser().absolute())
    stored = folder.settings()
    if stored is None:
        raise PassbandError(f"{folder.path} is not a run: it has no {SETTINGS}")
    if not folder.is_finished:
        raise PassbandError(f"{folder.path} is unfinished; repeat its command to resume it")
    for label in (models or {}).keys() - stored["models"].keys():
        raise unknown_name("model of this run", label, stored["models"])
    # The copy of the data is read when it is first needed. New data needs none of it.
    problems = cache(partial(_read_problems, folder, stored))
    described = stored if "inputs" in stored else stored | _describe(problems())
    with readable(folder.path / SETTINGS):
        spec = RunSpec.from_dict(described, models or {})
    fits = {
        label: [_read_fit(folder, spec, label, s) for s in spec.seeds] for label in spec.configs
    }
    return Run(spec, problems, fits, {}, folder.path)


def _read_fit(folder: Folder, spec: RunSpec, label: str, seed: int) -> Fit:
    slot = folder.slot(list(spec.configs), label, seed)
    if (fit := slot.fit()) is None:
        raise PassbandError(f"{slot.path} has lost its metrics")
    with readable(slot.path):
        for member in fit.members:
            spec.configs[label].member(member)
    return fit


def _read_problems(folder: Folder, stored: dict[str, Any]) -> dict[int, Problem]:
    file, classes = folder.path / DATA, stored["classes"]
    if stored.get("is_exported") or not file.is_file():
        raise PassbandError(
            f"{folder.path} holds no copy of its training data ({DATA}), which this needs; "
            "it can still predict for data that you give it"
        )
    with readable(folder.path / SETTINGS):
        metric = METRICS[stored["metric"]]
    with readable(file), np.load(file, allow_pickle=False) as arrays:
        task = from_arrays(arrays, stored["name"], regression=classes is None)
        parts = arrays["parts"].reshape(len(stored["seeds"]), len(task.names))
        # The kind of the labels is what the run settled on, whatever today's rules would choose.
        seen = np.isin(parts, (1, 2)).sum(axis=0) > 0
        labels = read_labels(task.labels, classes is None, seen, classes and Classes(classes))
    splits = (Split(*(np.flatnonzero(row == part) for part in (1, 2, 3))) for row in parts)
    each = zip(stored["seeds"], splits, strict=True)
    found = {seed: Problem(task, labels, metric, split) for seed, split in each}
    return {seed: one.in_periods() if task.is_timed else one for seed, one in found.items()}


def _describe(problems: dict[int, Problem]) -> dict[str, Any]:
    """What format version 1 left to be read from the data."""
    first = next(iter(problems.values()))
    found = {"outputs": first.labels.kind.outputs, "inputs": asdict(Schema.of(first.task))}
    return found | describe_splits(problems) | {"reading": None, "is_exported": False}
