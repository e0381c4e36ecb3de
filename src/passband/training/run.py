"""What training returns, and what a run's folder loads as."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from passband.base.errors import PassbandError, unknown_name
from passband.base.seeding import own_randomness
from passband.data.features import node_features
from passband.data.metrics import mean_and_interval
from passband.data.task_sources import as_task
from passband.probing.probe import probe
from passband.results.probes import Probe
from passband.results.text_table import TextTable
from passband.training.batches import Batches
from passband.training.config import TrainConfig, to_settings
from passband.training.folder import Folder, readable
from passband.training.model import Ensemble, Model
from passband.training.plan import RunPlan
from passband.training.predicting import model_outputs, predictions
from passband.training.trainer import Fit, Tensors

_PROBED_NODES = 20_000


class Run:
    """Trained models, each under each seed.

    Where a method takes a ``model`` and a ``seed``, they default to ``best`` and the first seed.

    Attributes:
        fits: For each model, how it fared under each seed.
        path: The run's folder, or None if it is only in memory.
    """

    def __init__(
        self,
        plan: RunPlan,
        fits: dict[str, list[Fit]],
        weights: dict[tuple[str, int], Tensors],
        path: Path | None,
    ) -> None:
        self._plan, self._weights = plan, weights
        self.task, self.metric, self.classes = plan.task, plan.targets.metric, plan.targets.classes
        self.seeds, self.fits, self.path = plan.seeds, fits, path

    @property
    def settings(self) -> dict[str, dict[str, Any]]:
        """Each model's, with the defaults filled in. What a search chose is in its ``fits``."""
        return {label: to_settings(recipe) for label, recipe in self._plan.recipes.items()}

    @property
    def test_score(self) -> dict[str, float | None]:
        """Each model's mean over the seeds. None without test items."""
        return self._over_seeds("test_score", 0)

    @property
    def test_interval(self) -> dict[str, float | None]:
        """Half the width of that mean's 95% interval. None for a single seed."""
        return self._over_seeds("test_score", 1)

    @property
    def test_loss(self) -> dict[str, float | None]:
        return self._over_seeds("test_loss", 0)

    @property
    def validation_score(self) -> dict[str, float | None]:
        return self._over_seeds("validation_score", 0)

    @property
    def validation_loss(self) -> dict[str, float | None]:
        return self._over_seeds("validation_loss", 0)

    @property
    def best(self) -> str:
        """The model with the best validation score, and among equals the lowest loss."""
        scores, losses = self.validation_score, self.validation_loss
        return max(self.fits, key=lambda label: (scores[label] or 0, -(losses[label] or 0)))

    def split(self, seed: int | None = None) -> Any:
        """The positions of the items in ``train``, ``validation`` and ``test``."""
        return self._plan.splits[self._choose(None, seed)[1]]

    def model(self, model: str | None = None, seed: int | None = None) -> Model | Ensemble:
        """A new torch module with the best epoch's weights, in eval mode."""
        plan, (label, seed) = self._plan, self._choose(model, seed)
        chosen = self.fits[label][self.seeds.index(seed)].members
        recipes: list[Any] = [TrainConfig(**settings) for settings in chosen] or [
            plan.recipes[label]
        ]
        with own_randomness(0):
            members = [Model(recipe, plan.task, plan.targets.outputs) for recipe in recipes]
        built = Ensemble(members) if chosen else members[0]
        if self.path is None:
            built.load_state_dict(self._weights[label, seed])
        else:
            slot = Folder(self.path).slot(list(self.fits), label, seed)
            with readable(slot.path):
                built.load_state_dict(slot.weights())
        return built.eval()

    def predict(self, data: Any = None, model: str | None = None, seed: int | None = None) -> Any:
        """A ``DataFrame`` by node or graph name: for new data, or else for the run's own."""
        import pandas as pd

        label, seed = self._choose(model, seed)
        new = None if data is None else as_task(data)
        output = model_outputs(self._plan, self._members(label, seed), new)
        table = predictions(self._plan, output, seed, new)
        return pd.DataFrame(table).set_index(self.task.item)

    def probe(
        self, model: str | None = None, seed: int | None = None, graphs: Any = None, **options: Any
    ) -> Probe:
        """``pb.probe`` on the run's data, without its test labels.

        Of a collection it takes the ``graphs`` at these positions, or else validation graphs of up
        to 20,000 nodes together. Of an ensemble it takes the best member.
        """
        label, seed = self._choose(model, seed)
        task, trained, split = self.task, self._members(label, seed)[0], self._plan.splits[seed]
        batches = Batches(task.graph, trained.scaled(node_features(task)), trained.network.shape)
        members = np.arange(task.graph.num_graphs)
        if graphs is not None:
            if not (task.per_graph and len(graphs) and np.isin(graphs, members).all()):
                raise PassbandError("graphs must be positions in a collection of labelled graphs")
            members = np.unique(graphs)
        elif task.per_graph:
            members = np.random.default_rng(0).permutation(split.validation)
            sizes = np.cumsum(np.diff(task.graph.offsets)[members])
            members = np.sort(members[: max(sizes.searchsorted(_PROBED_NODES), 1)])
        else:
            labels = self._plan.targets.y.copy()
            if self.classes is None:
                labels = (labels - trained.output_shift.numpy()) / trained.output_scale.numpy()
            labels[split.test] = np.nan if self.classes is None else -1
            options = {"labels": labels} | options
        return probe(trained.network, **batches.arguments(members), **options)

    def describe(self) -> str:
        """The task and the split, in a line."""
        plan, sizes = self._plan, " / ".join(f"{len(items):,}" for items in self.split())
        classes = f" into {len(self.classes)} classes" if self.classes else ""
        seeds = f"{len(self.seeds)} seed{'s' * (len(self.seeds) > 1)}"
        return f"{plan.targets.kind}{classes}; {plan.rule} split of {sizes}; {seeds}"

    def choices(self) -> list[str]:
        """For each search and seed, a line on what it chose."""
        return [
            f"{label}, seed {fit.seed}: the mean of the best {len(fit.members)} of "
            f"{len(fit.trials)} trials ({', '.join(member['model'] for member in fit.members)})"
            for label, fits in self.fits.items()
            for fit in fits
            if fit.members
        ]

    def table(self) -> TextTable:
        """The comparison as text."""

        def shown(value: float | None) -> str:
            if value is None:
                return "–"
            return f"{value:.3f}" if self.classes is None else f"{100 * value:.2f}"

        rows = [
            [
                label,
                f"{fits[0].parameters:,}",
                f"{np.mean([fit.best_epoch for fit in fits]):.0f}",
                shown(self.validation_score[label]),
                shown(self.test_score[label]),
                shown(self.test_interval[label]),
            ]
            for label, fits in self.fits.items()
        ]
        test = f"test {self.metric.replace('_', ' ')}{' %' * (self.classes is not None)}"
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
            "task": self._plan.targets.kind,
            "metric": self.metric,
            "best": self.best,
            **{name: getattr(self, name) for name in means},
            "fits": rows,
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict() | {"path": self.path and str(self.path)}, allow_nan=False)

    def __str__(self) -> str:
        from rich.console import Console

        from passband.render.terminal import show_table

        console = Console(width=200, color_system=None, force_jupyter=False)
        with console.capture() as text:
            show_table(console, self.table())
        return "\n".join([self.describe(), *self.choices(), text.get().rstrip()])

    __repr__ = __str__

    def _members(self, label: str, seed: int) -> list[Model]:
        built = self.model(label, seed)
        return list(built.members) if isinstance(built, Ensemble) else [built]

    def _over_seeds(self, name: str, which: int) -> dict[str, float | None]:
        return {
            label: mean_and_interval([getattr(fit, name) for fit in fits])[which]
            for label, fits in self.fits.items()
        }

    def _choose(self, model: str | None, seed: int | None) -> tuple[str, int]:
        if model is not None and model not in self.fits:
            raise unknown_name("model of this run", model, self.fits)
        if seed is not None and seed not in self.seeds:
            raise unknown_name("seed of this run", seed, list(map(str, self.seeds)))
        return self.best if model is None else model, self.seeds[0] if seed is None else seed
