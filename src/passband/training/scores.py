"""How a run's models fared: their scores over the seeds, as numbers and as a table."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from passband.base.text_table import TextTable
from passband.base.words import listed
from passband.data.metrics import mean_and_interval
from passband.graph.columns import Columns
from passband.graph.relations import direction_remark
from passband.training.config import TrainConfig
from passband.training.fit import Fit
from passband.training.spec import RunSpec


class Scores:
    def __init__(self, spec: RunSpec, fits: dict[str, list[Fit]], path: Path | None) -> None:
        self._spec, self.fits, self.path = spec, fits, path
        self.name, self.seeds = spec.name, spec.seeds
        self.metric, self.classes = spec.metric.name, spec.kind.classes
        self.columns = Columns(spec.columns)

    @property
    def settings(self) -> dict[str, dict[str, Any]]:
        """Each model's, with the defaults filled in. What a search chose is in its ``fits``."""
        return {label: config.to_dict() for label, config in self._spec.configs.items()}

    @property
    def test_score(self) -> dict[str, float | None]:
        """Each model's mean over the seeds. None without test items."""
        return self._means("test_score")

    @property
    def test_interval(self) -> dict[str, float | None]:
        """Half the width of its 95% interval, for the seeds' noise and the test sample's."""
        found = {}
        for label, fits in self.fits.items():
            # Where seeds test on the same items, their spread shows none of that sample's luck.
            variance = np.mean([(fit.test_stderr or 0) ** 2 for fit in fits])
            scores = [fit.test_score for fit in fits]
            found[label] = mean_and_interval(scores, self._spec.test_overlap * float(variance))[1]
        return found

    @property
    def seed_interval(self) -> dict[str, float | None]:
        """The same for the seeds' noise alone, as papers give it. None for a single seed."""
        each = {label: [fit.test_score for fit in fits] for label, fits in self.fits.items()}
        return {label: mean_and_interval(scores)[1] for label, scores in each.items()}

    @property
    def test_loss(self) -> dict[str, float | None]:
        return self._means("test_loss")

    @property
    def validation_score(self) -> dict[str, float | None]:
        return self._means("validation_score")

    @property
    def validation_loss(self) -> dict[str, float | None]:
        return self._means("validation_loss")

    @property
    def best(self) -> str:
        """The model with the best validation score, and among equals the lowest loss."""
        scores, losses = self.validation_score, self.validation_loss
        return max(self.fits, key=lambda label: (scores[label] or 0, -(losses[label] or 0)))

    def describe(self) -> str:
        """The task and the split, in a line."""
        spec, count = self._spec, len(self.seeds)
        sizes = " / ".join(f"{size:,}" for size in spec.split_sizes)
        shared = "" if spec.split_seed is None else f", that of seed {spec.split_seed}"
        seeds = "1 seed" if count == 1 else f"{count} seeds"
        return (
            f"{spec.kind.describe(spec.schema.item)}; {spec.rule} split of {sizes}{shared}; {seeds}"
        )

    def choices(self) -> list[str]:
        """For each search and seed, a line on what it chose."""
        return [
            f"{label}, seed {fit.seed}: the mean of the best {len(fit.members)} of "
            f"{len(fit.trials)} trials "
            f"({', '.join(config.model.title for config in self._member_configs(label, fit))})"
            for label, fits in self.fits.items()
            for fit in fits
            if fit.members
        ]

    def notes(self) -> list[str]:
        """What to know in order to read the table."""
        found, fits = [], [fit for each in self.fits.values() for fit in each]
        if self._spec.schema.is_weighted and (names := self._without_edge_weights()):
            found.append(f"the edge weights play no part in {', '.join(names)}")
        found += self._edge_notes()
        if self._spec.is_repaired:
            found.append("it is repaired on the validation nodes, so that score is cross-validated")
        if edges := self._spec.period_edges:
            found.append(
                f"training saw the {edges[0]:,} edges of its own time, validation {edges[1]:,}, "
                f"and the test all {edges[2]:,}"
            )
        if any(fit.test_score is not None and fit.test_stderr is None for fit in fits):
            found.append("this run is of format version 1, so its ± holds only the seeds' noise")
        return found

    def table(self) -> TextTable:
        """The comparison as text."""
        kind, columns = (
            self._spec.kind,
            (self.validation_score, self.test_score, self.test_interval),
        )
        rows = [
            [
                label,
                f"{fits[0].parameters:,}",
                f"{np.mean([fit.best_epoch for fit in fits]):.0f}",
                *("-" if (v := each[label]) is None else kind.format_score(v) for each in columns),
            ]
            for label, fits in self.fits.items()
        ]
        test = f"test {self.metric.replace('_', ' ')} {kind.score_unit}".strip()
        headings = ["model", "weights", "best epoch", "validation", test, "± 95%"]
        return TextTable(headings, rows, range(1, 6))

    def to_frame(self) -> Any:
        """A ``DataFrame`` with a row for each model and seed."""
        import pandas as pd

        return pd.DataFrame(self.to_dict()["fits"])

    def to_dict(self) -> dict[str, Any]:
        """What ``metrics.json`` holds."""
        means = "test_score", "test_interval", "test_loss", "validation_score", "validation_loss"
        unlisted = "history", "trials", "members"
        rows = [
            {"model": label, **{k: v for k, v in vars(fit).items() if k not in unlisted}}
            | {"epochs": fit.epochs}
            | ({"members": fit.members} if fit.members else {})
            for label, fits in self.fits.items()
            for fit in fits
        ]
        return {
            "task": self._spec.task,
            "metric": self.metric,
            "best": self.best,
            **{name: getattr(self, name) for name in means},
            "fits": rows,
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict() | {"path": self.path and str(self.path)}, allow_nan=False)

    def __str__(self) -> str:
        return "\n".join([self.describe(), *self.choices(), *self.notes(), str(self.table())])

    __repr__ = __str__

    def _member_configs(self, label: str, fit: Fit) -> list[TrainConfig]:
        """Those of a search's ensemble, or else the model's own."""
        config = self._spec.configs[label]
        return [config.member(each) for each in fit.members or [config.to_dict()]]

    def _edge_notes(self) -> list[str]:
        """What the models made of the edges' direction, types and columns."""
        notes: dict[str, list[str]] = {}
        for label, fits in self.fits.items():
            configs = [c for fit in fits for c in self._member_configs(label, fit)]
            uses = [c.edge_use for c in configs if c.edge_use or c.model.design.uses_graph]
            said = [note for use in uses for note in use.notes()]
            if self._spec.has_direction and uses and not any(u.relations.directed for u in uses):
                said.append(direction_remark(is_directed=True, is_wanted=False))
            for types in (use.relations.types for use in uses):
                if types and (rest := [t for t in self._spec.edge_types if t not in types]):
                    said.append(f"no supports for {listed(rest)}")
            for note in dict.fromkeys(said):
                notes.setdefault(note, []).append(label)
        return [f"{', '.join(labels)}: {note}" for note, labels in notes.items()]

    def _without_edge_weights(self) -> list[str]:
        return [
            label
            for label, fits in self.fits.items()
            if not any(
                c.model.design.uses_edge_weights for c in self._member_configs(label, fits[0])
            )
        ]

    def _means(self, name: str) -> dict[str, float | None]:
        return {
            label: mean_and_interval([getattr(fit, name) for fit in fits])[0]
            for label, fits in self.fits.items()
        }
