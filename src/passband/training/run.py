"""What training returns, and what a run's folder loads as."""

import shlex
import warnings
from collections.abc import Callable, Collection
from contextlib import nullcontext
from dataclasses import replace
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
from torch import Tensor

from passband.base.arrays import Array
from passband.base.errors import PassbandError, naming_device_memory, unknown_name
from passband.base.names import LaplacianName, MethodName
from passband.base.seeding import own_randomness
from passband.base.words import counted, listed
from passband.data.origin import EdgeOptions, Reading
from passband.data.splits import Problem, Split
from passband.data.task import Task
from passband.data.task_sources import as_task, read_like
from passband.graph.graph import Graph
from passband.graph.relations import Relations
from passband.probing.arguments import Arguments
from passband.probing.options import LabelOptions, ProbeOptions
from passband.probing.prober import Prober
from passband.probing.repair import Repaired
from passband.repairing.correction import Correction
from passband.repairing.fitting import RepairFit
from passband.repairing.targets import CannotJudgeError
from passband.results.probes import Probe
from passband.results.repairs import Repair
from passband.training.archive import listing_arrays, split_arrays, to_arrays
from passband.training.fit import Fit, Tensors
from passband.training.folder import Folder
from passband.training.model import Ensemble, Model
from passband.training.predicting import mean_outputs, of_kind, own_outputs, own_predictions
from passband.training.probe_inputs import probe_inputs
from passband.training.repairs import (
    corrected,
    joined_weights,
    rescored,
    split_weights,
    whole_model,
)
from passband.training.schema import name_digests
from passband.training.scores import Scores
from passband.training.spec import RunSpec
from passband.training.stored_files import DATA, KNOWN_NODES, readable

type FilePath = str | PathLike[str]


class Run(Scores):
    """Trained models, each under each seed.

    Where a method takes a ``model`` and a ``seed``, they default to ``best`` and the first seed.

    Attributes:
        columns: What each column of the training data's tables was taken to mean.
        fits: For each model, how it fared under each seed.
        path: The run's folder, or None if it is only in memory.
    """

    def __init__(
        self,
        spec: RunSpec,
        problems: Callable[[], dict[int, Problem]],
        fits: dict[str, list[Fit]],
        weights: dict[tuple[str, int], Tensors],
        path: Path | None,
    ) -> None:
        super().__init__(spec, fits, path)
        self._problems, self._weights = problems, weights

    @property
    def task(self) -> Task:
        """The data that it was trained on."""
        return self._problems()[self.seeds[0]].task

    def split(self, seed: int | None = None) -> Split:
        """The positions of the items in ``train``, ``validation`` and ``test``."""
        return self._problems()[self._choose(None, seed)[1]].split

    def model(
        self, model: str | None = None, seed: int | None = None
    ) -> Model | Ensemble | Repaired:
        """A new torch module with the best epoch's weights and any repair, in eval mode."""
        label, seed = self._choose(model, seed)
        members, correction = self._members(label, seed)
        built = (Ensemble(members) if self._fit(label, seed).members else members[0]).eval()
        return built if correction is None else Repaired(built, correction)

    @property
    def repairs(self) -> dict[int, Repair]:
        """For each seed that is repaired: the curves that were added, and the gain to expect."""
        seeds = self.seeds if self._spec.is_repaired else ()
        each = {seed: split_weights(self._stored_weights(self.best, seed))[1] for seed in seeds}
        return {seed: correction.summary for seed, correction in each.items() if correction}

    def read(
        self,
        source: Any,
        nodes: Any = None,
        *,
        label: str | int | None = None,
        id: Any = None,
        ignore: Any = None,
        data_dir: FilePath | None = None,
        edge_options: EdgeOptions | None = None,
    ) -> Task:
        """New files or DataFrames, read and encoded as the run's own were.

        The arguments are those of ``read_task``, and overrule how the run's own were read.
        """
        unknown: Reading = {"label": None, "edge_options": {}}
        reading, encoding = self._spec.reading or unknown, self._spec.schema.encoding
        named: dict[str, Any] = {"label": label, "id": id, "ignore": ignore}
        return read_like(
            reading, encoding, source, nodes, data_dir=data_dir, edge_options=edge_options, **named
        )

    def predict(self, data: Any = None, model: str | None = None, seed: int | None = None) -> Any:
        """A ``DataFrame`` by node or graph name: for new data, or else for the run's own."""
        import pandas as pd

        label, seed = self._choose(model, seed)
        schema, (members, correction) = self._spec.schema, self._members(label, seed)
        if data is None:
            problem = self._problems()[seed]
            table = own_predictions(problem, _own_outputs(members, correction, problem))
            return pd.DataFrame(table).set_index(schema.item)
        new = self.read(data) if isinstance(data, str | PathLike) else as_task(data)
        reading, uses_weights = self._spec.reading, any(m.design.uses_edge_weights for m in members)
        were_ignored = reading is not None and reading["edge_options"].get("weight") is False
        graph = schema.graph_of(new, uses_weights, were_ignored)
        for relations in {member.edge_use.relations for member in members}:
            _warn_of_new_types(relations, graph)
        x = schema.inputs_of(new, graph, self._known_nodes)
        outputs = corrected(correction, mean_outputs(members, schema.level, graph, x), graph, x)
        table = self._spec.kind.predictions(outputs.numpy())
        names = new.names if new.level is schema.level else schema.level.names(graph)
        table = of_kind({schema.item: names, **table}, graph, schema.labelled_kind)
        return pd.DataFrame(table).set_index(schema.item)

    @naming_device_memory()
    def probe(
        self,
        model: str | None = None,
        seed: int | None = None,
        graphs: Any = None,
        *,
        method: MethodName = "auto",
        bands: int | None = None,
        laplacian: LaplacianName = "normalized",
        tolerance: float | None = None,
        labels: Any = None,
        layers: Collection[str] | None = None,
        layer_reliance: bool = False,
        progress: bool = True,
        device: Any = None,
    ) -> Probe:
        """``pb.probe`` on the run's data, without its test labels.

        Of a collection it takes the ``graphs`` at these positions, or else validation graphs of up
        to 20,000 nodes together. Of an ensemble, the gains are those of the best member, and
        the diagnosis is of the whole.
        """
        label, seed = self._choose(model, seed)
        (members, correction), problem = self._members(label, seed), self._problems()[seed]
        given, whole = probe_inputs(problem, members[0], graphs), None
        judged = LabelOptions(labels)
        if labels is None and "labels" in given:
            judged = LabelOptions(given["labels"], *problem.split[:2], self.metric)
            whole = whole_model(problem, members, correction, self._repair_step(label))
        given.pop("labels", None)
        options = ProbeOptions(
            method,
            bands,
            seed=0,
            laplacian=laplacian,
            tolerance=tolerance,
            labels=judged,
            graph=None,
            layers=layers,
            forward=None,
            device=device,
            layer_reliance=layer_reliance,
        )
        prober = Prober(members[0].network, Arguments((), given), options, whole)
        return prober.measure(progress, thorough=True)

    def repair(
        self, path: FilePath | None = None, model: str | None = None, *, overwrite: bool = False
    ) -> Run:
        """A run of one model, with ``pb.repair`` applied under each seed. This run is unchanged.

        With a ``path`` it is written to that folder. If no seed has anything to gain, nothing is
        written and this run itself is returned. Test labels only score the result.
        """
        label, problems = self._choose(model, None)[0], self._problems()
        target = None if path is None else Folder(Path(path).expanduser().absolute())
        if self._spec.schema.item != "node":
            raise PassbandError("a repair is for models of nodes, and this one predicts graphs")
        if self._spec.is_repaired:
            raise PassbandError("this run is repaired already")
        if target and self.path and target.path.resolve() == self.path.resolve():
            raise PassbandError("write the repaired run to a folder of its own")
        fits, weights, outputs, digest = [], {}, {}, sha256(self._spec.digest.encode())
        for seed, problem in problems.items():
            members = self._members(label, seed)[0]
            try:
                correction = RepairFit(whole_model(problem, members, None).outputs).correction()
            except CannotJudgeError as error:
                raise PassbandError(f"cannot repair {label}: {error}") from None
            fit, outputs[seed] = self._fit(label, seed), _own_outputs(members, correction, problem)
            gain = correction and correction.summary.gain
            fits.append(rescored(fit, problem, outputs[seed], gain) if gain else fit)
            own = self._stored_weights(label, seed)
            weights[label, seed] = joined_weights(own, correction)
            # Different weights must count as a different run, whatever their settings.
            digest.update(safetensors.torch.save(own))
        if fits == self.fits[label]:
            return self
        configs = {label: self._spec.configs[label]}
        spec = replace(self._spec, digest=digest.hexdigest(), configs=configs, is_repaired=True)
        repaired = Run(
            spec, self._problems, {label: fits}, weights, target.path if target else None
        )
        with target.claimed(spec, overwrite) if target else nullcontext() as folder:
            if folder and not folder.is_finished:
                folder.start(spec)
                folder.save_data(self._data_arrays())
                for (seed, problem), fit in zip(problems.items(), fits, strict=True):
                    predictions = own_predictions(problem, outputs[seed])
                    folder.slot([label], label, seed).finish(weights[label, seed], predictions, fit)
                folder.finish(repaired.to_dict())
        return repaired

    def export(
        self,
        path: FilePath,
        model: str | None = None,
        seed: int | None = None,
        *,
        overwrite: bool = False,
    ) -> Run:
        """Write one model to a folder that predicts on new data and holds no training data.

        ``load_run`` and ``passband predict`` take that folder. Returns it as a run.
        """
        label, seed = self._choose(model, seed)
        fit = self._fit(label, seed)
        own, correction = split_weights(self._stored_weights(label, seed))
        if correction is not None:
            correction.forget_data()
        weights = joined_weights(own, correction)
        target = Folder(Path(path).expanduser().absolute())
        if any(c.model.design.is_tied_to_graph for c in self._member_configs(label, fit)):
            raise PassbandError(f"{label} holds its training graph, and so cannot be exported")
        if (stored := target.settings()) and not stored.get("is_exported"):
            raise PassbandError(f"{target.path} holds a run; export to a folder of its own")
        one: dict[str, Any] = {"seeds": [seed], "configs": {label: self._spec.configs[label]}}
        # Different weights must count as a different export, whatever their settings.
        digest = sha256(safetensors.torch.save(weights)).hexdigest()
        spec = replace(
            self._spec, name="", digest=digest, test_overlap=1.0, is_exported=True, **one
        )
        exported = Run(spec, _no_data, {label: [fit]}, {}, target.path)
        with target.claimed(spec, overwrite) as folder:
            if not folder.is_finished:
                folder.start(spec)
                if spec.schema.is_embedded:
                    folder.save_known_nodes(self._known_nodes())
                folder.slot([label], label, seed).finish(weights, None, fit)
                folder.finish(exported.to_dict())
        return exported

    def _members(self, label: str, seed: int) -> tuple[list[Model], Correction | None]:
        """The models whose outputs are averaged, and the repair that is added to their mean."""
        spec, fit = self._spec, self._fit(label, seed)
        with own_randomness(0):
            chosen = self._member_configs(label, fit)
            members = [Model(c, spec.schema, spec.kind, lambda: self.task.graph) for c in chosen]
        built = Ensemble(members) if fit.members else members[0]
        try:
            weights, correction = split_weights(self._stored_weights(label, seed))
            built.eval().load_state_dict(weights)
        except RuntimeError as error:
            cause = " ".join(str(error).split()[:40])
            raise PassbandError(f"the stored weights do not fit {label}: {cause}") from None
        return members, correction

    def _repair_step(self, label: str) -> str:
        if self.path is None:
            return f"better = run.repair(model={label!r})"
        return shlex.join(["passband", "repair", str(self.path), "--model", label])

    def _data_arrays(self) -> dict[str, Array]:
        """What a folder's copy of the data holds."""
        if self.path is not None:
            with readable(self.path / DATA), np.load(self.path / DATA, allow_pickle=False) as file:
                return dict(file)
        problems, task = self._problems(), self.task
        asked = [name for config in self._spec.configs.values() for name in config.edge_columns]
        listing = listing_arrays(task, bool(self._spec.period_edges), asked)
        return to_arrays(task) | listing | split_arrays(problems)

    def _stored_weights(self, label: str, seed: int) -> Tensors:
        if self.path is None:
            return self._weights[label, seed]
        return Folder(self.path).slot(list(self.fits), label, seed).weights()

    def _known_nodes(self) -> Array:
        if not (self.path and self._spec.is_exported):
            return name_digests(self.task.names)
        with readable(self.path / KNOWN_NODES):
            known = np.load(self.path / KNOWN_NODES, allow_pickle=False)
            return known.reshape(self._spec.schema.width)

    def _fit(self, label: str, seed: int) -> Fit:
        return self.fits[label][self.seeds.index(seed)]

    def _choose(self, model: str | None, seed: int | None) -> tuple[str, int]:
        if model is not None and model not in self.fits:
            raise unknown_name("model of this run", model, self.fits)
        if seed is not None and seed not in self.seeds:
            raise unknown_name("seed of this run", seed, list(map(str, self.seeds)))
        return self.best if model is None else model, self.seeds[0] if seed is None else seed


def _own_outputs(members: list[Model], correction: Correction | None, problem: Problem) -> Tensor:
    task = problem.task
    return corrected(correction, own_outputs(members, problem), task.graph, task.inputs)


def _warn_of_new_types(relations: Relations, graph: Graph) -> None:
    if relations.types and (unused := relations.type_codes(graph) < 0).any():
        assert graph.listed.types is not None
        names = [graph.listed.types.names[c] for c in np.unique(graph.listed.types.codes[unused])]
        warnings.warn(
            f"the model has no supports for the type {listed(names)}, and so makes no use of "
            f"{counted(int(unused.sum()), 'edge')}",
            stacklevel=3,
        )


def _no_data() -> dict[int, Problem]:
    raise PassbandError("an export holds no training data, which this needs; give it new data")
