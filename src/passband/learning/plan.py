"""What a run is to do, settled and checked before any training."""

from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import PassbandError, check_count
from passband.data.task import Task
from passband.learning.archive import digest, to_arrays
from passband.learning.recipe import make_recipes
from passband.learning.splits import Split, make_split, split_rule
from passband.learning.targets import Targets

_MOST_SEEDS = 1000


class Plan:
    def __init__(
        self, task: Task, models: Any, seeds: Any, split: str, metric: str, settings: dict[str, Any]
    ) -> None:
        self.task, self.rule, self.seeds = task, split_rule(task, split), _seeds(seeds)
        self.targets = targets = Targets(task, metric, self.rule == "given")
        self.recipes = make_recipes(models, task, targets.classes is not None, settings)
        self.splits = {seed: make_split(task, targets, self.rule, seed) for seed in self.seeds}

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

    def restore(self, parts: Array) -> None:
        """Take stored splits, since a seed's random numbers may change with NumPy's version."""
        for seed, row in zip(self.seeds, parts.reshape(-1, len(self.task.names)), strict=True):
            self.splits[seed] = Split(*(np.flatnonzero(row == number) for number in (1, 2, 3)))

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
            "models": {label: asdict(recipe) for label, recipe in self.recipes.items()},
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
