"""What a run is to do, settled and checked before any training."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import PassbandError, check_count
from passband.data.splits import Split, make_splits
from passband.data.targets import Targets
from passband.data.task import Task
from passband.training.archive import digest, to_arrays
from passband.training.config import Search, TrainConfig, to_settings
from passband.training.defaults import make_recipes

_MOST_SEEDS = 1000


@dataclass
class RunPlan:
    task: Task
    rule: str
    targets: Targets
    splits: dict[int, Split]
    """By seed."""
    recipes: dict[str, TrainConfig | Search]

    @classmethod
    def new(
        cls, task: Task, models: Any, seeds: Any, split: str, metric: str, settings: dict[str, Any]
    ) -> "RunPlan":
        rule, targets, splits = make_splits(task, split, metric, _seeds(seeds))
        recipes = make_recipes(models, task, targets.classes is not None, settings)
        return cls(task, rule, targets, splits, recipes)

    @classmethod
    def stored(cls, task: Task, settings: dict[str, Any], parts: Array) -> "RunPlan":
        """With its own splits, since a seed's random numbers may change with NumPy's version."""
        rows = zip(_seeds(settings["seeds"]), parts.reshape(-1, len(task.names)), strict=True)
        splits = {s: Split(*(np.flatnonzero(row == k) for k in (1, 2, 3))) for s, row in rows}
        seen = np.isin(parts.reshape(len(splits), -1), (1, 2)).sum(axis=0) > 0
        targets = Targets.stored(task, seen, *(settings[k] for k in ("task", "metric", "classes")))
        recipes = make_recipes(settings["models"], task, targets.classes is not None, {})
        return cls(task, settings["split"], targets, splits, recipes)

    @property
    def seeds(self) -> list[int]:
        return list(self.splits)

    @cached_property
    def arrays(self) -> dict[str, Any]:
        return to_arrays(self.task)

    def parts(self) -> Array:
        """For each seed and item: 0 if it is unused, and else 1 to 3 for its part of the split."""
        parts = np.zeros((len(self.seeds), len(self.task.names)), np.int8)
        for row, split in zip(parts, self.splits.values(), strict=True):
            for number, items in enumerate(split, 1):
                row[items] = number
        return parts

    @cached_property
    def settings(self) -> dict[str, Any]:
        """All that the result depends on, and the data's name."""
        return {
            "name": self.task.name,
            "data": digest(self.arrays),
            "task": self.targets.kind,
            "classes": self.targets.classes,
            "metric": self.targets.metric,
            "split": self.rule,
            "seeds": self.seeds,
            "models": {label: to_settings(recipe) for label, recipe in self.recipes.items()},
        }


def _seeds(seeds: Any) -> list[int]:
    if not hasattr(seeds, "__len__"):
        check_count("seeds", seeds, 1, _MOST_SEEDS)
        seeds = range(seeds)
    check_count("the number of seeds", len(seeds), 1, _MOST_SEEDS)
    for seed in seeds:
        check_count("a seed", seed, 0, 2**63 - 1)
    if len(set(seeds)) < len(seeds):
        raise PassbandError("a seed is given twice")
    return list(map(int, seeds))
