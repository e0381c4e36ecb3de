"""Training one model on one split, in a way that can stop and go on at any epoch."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from passband.base.errors import PassbandError
from passband.base.memory import require_memory
from passband.data.splits import Problem
from passband.training.batches import Batches, all_outputs, evaluate, own_batches
from passband.training.config import TrainConfig
from passband.training.fit import Fit, Tensors
from passband.training.model import Model
from passband.training.objective import merit, objective_of
from passband.training.precomputed import FilteredBatches
from passband.training.runtime import Runtime
from passband.training.schema import Schema
from passband.training.settings import TrainingSettings

_OF_FILTERS = ("coefficients", "log_zoom")
# A weight, its gradient, Adam's two moments and the best weight so far, in float32.
_BYTES_PER_WEIGHT = 20


class Trainer:
    """All of its randomness comes from torch's generator, which the caller seeds."""

    def __init__(self, config: TrainConfig, problem: Problem, seed: int, runtime: Runtime) -> None:
        task, settings, schema = problem.task, config.settings, Schema.of(problem.task)
        self._config, self._split, self._runtime = config, problem.split, runtime
        self.steps = settings["epochs"]
        self._objective = objective = objective_of(problem, settings["prior"])
        _require_memory(config, problem, schema)
        self.model = Model(config, schema, problem.labels.kind, lambda: task.graph)
        self._network = network = self.model.network.to(runtime.device)
        graph, visible = task.graph, task.level.visible_nodes(task.graph, problem.split.train)
        if problem.periods:
            graph, x = problem.periods[0].task.graph, task.inputs[problem.periods[0].nodes]
        else:
            x = task.inputs
        self.model.adapt(graph, x, visible, objective.shift, objective.scale)
        self.batches: Batches
        if settings["precompute"]:
            # CayleyNet's zoom stays what the features were filtered with.
            getattr(network.layers[0], "parts", torch.nn.ModuleList()).requires_grad_(False)
            stored = runtime.store.features(task, self.model, runtime.device)
            self.batches = FilteredBatches(
                stored, schema.width + config.edge_use.width, runtime.device
            )
        else:
            self.batches = own_batches(problem, self.model, runtime.device)
        self._validation = list(self.batches.in_order(problem.split.validation))
        if any(map(torch.nn.parameter.is_lazy, network.parameters())):
            # A lazy layer gets its weights in its first call.
            evaluate(network.eval(), self._validation[:1])
        self._replicated = runtime.replicated(network)
        self._modules, self._parameters = list(network.modules()), list(network.parameters())
        self._optimizer = _adam(network, settings)
        self._rates = [group["lr"] for group in self._optimizer.param_groups]
        self._live_state = self.model.state_dict()
        self.best = {name: tensor.to("cpu", copy=True) for name, tensor in self._state().items()}
        self.fit = Fit(seed, sum(p.numel() for p in self._parameters))

    @property
    def done(self) -> int:
        return self.fit.epochs

    @property
    def merit(self) -> float:
        fit = self.fit
        return merit(fit.validation_score, fit.validation_loss, len(self._split.validation))

    @property
    def is_done(self) -> bool:
        epochs, settings = self.fit.epochs, self._config.settings
        return epochs >= settings["epochs"] or epochs - self.fit.best_epoch >= settings["patience"]

    def step(self) -> None:
        """One epoch."""
        fit, objective, runtime = self.fit, self._objective, self._runtime
        settings = self._config.settings
        if settings["schedule"] == "cosine":
            for group, rate in zip(self._optimizer.param_groups, self._rates, strict=True):
                group["lr"] = rate * (1 + math.cos(math.pi * fit.epochs / settings["epochs"])) / 2
        self._set_training(True)
        total = 0.0
        for items in self.batches.shuffled(self._split.train, settings["batch_size"]):
            batch = self.batches.batch(own := runtime.share(items))
            loss = objective.loss(batch.output(self._replicated), objective.y[batch.items])
            if len(own) < len(items):
                # The mean over the ranks is then the loss of the whole batch.
                loss = loss * (runtime.ranks.count * objective.mass(own) / objective.mass(items))
            total += self._finite(loss.item(), "training") * len(items)
            loss.backward()
            self._optimizer.step()
            for parameter in self._parameters:
                parameter.grad = None
        self._set_training(False)
        runtime.agree(self._network)
        total = sum(runtime.ranks.gather(total)) / runtime.ranks.count
        output = runtime.evaluate(self._network, self._validation)
        score, validation_loss = objective.score(output, self._split.validation)
        self._finite(validation_loss, "validation")
        fit.history.append([total / len(self._split.train), validation_loss, score])
        best = self._merit(fit.validation_score, fit.validation_loss)
        if not fit.best_epoch or self._merit(score, validation_loss) > best:
            fit.best_epoch, fit.validation_score = fit.epochs, score
            fit.validation_loss = validation_loss
            for name, tensor in self._state().items():
                self.best[name].copy_(tensor)

    def finish(self) -> None:
        """Go back to the best epoch, and only then look at the test split."""
        self.model.eval().load_state_dict(self.best)
        if len(test := self._split.test):
            output = self._runtime.evaluate(self._network, list(self.batches.in_order(test)))
            self._objective.record_test(self.fit, output)

    def outputs(self) -> Tensor:
        return all_outputs(self.model, self.batches, len(self._objective.y))

    def checkpoint(self) -> Tensors:
        """With ``fit``, all that the next epoch depends on."""
        groups = {"now": self._state(), "best": self.best, "random": self._runtime.random_state()}
        groups |= {str(index): own for index, own in self._optimizer.state_dict()["state"].items()}
        return {f"{key}/{name}": t for key, group in groups.items() for name, t in group.items()}

    def resume(self, tensors: Tensors, fit: Fit) -> None:
        groups: dict[str, Tensors] = {}
        for key, tensor in tensors.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = tensor
        self.model.load_state_dict(groups.pop("now"))
        self._runtime.set_random_state(groups.pop("random"))
        self.best, self.fit = groups.pop("best"), fit
        moments = {int(index): own for index, own in groups.items()}
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})

    def _set_training(self, mode: bool) -> None:
        if self._config.model.is_foreign:
            self._network.train(mode)
            return
        # ``Module.train`` would take a twentieth of an epoch on a small graph.
        for module in self._modules:
            vars(module)["training"] = mode

    def _state(self) -> Tensors:
        # Our own layers update their tensors in place, and a user's module may replace them.
        return self.model.state_dict() if self._config.model.is_foreign else self._live_state

    def _merit(self, score: float | None, loss: float | None) -> tuple[float, float]:
        both = merit(score, loss, len(self._split.validation))
        first = {"loss": 0, "score": score or 0, "both": both}
        return first[self._config.settings["select"]], -(loss or 0)

    def _finite(self, loss: float | None, part: str) -> float:
        if loss is None or not math.isfinite(loss):
            raise PassbandError(
                f"the {part} loss of {self._config.model.title} became NaN or infinite in epoch "
                f"{self.fit.epochs + 1} of seed {self.fit.seed}; lower the learning rate"
                + (", or scale the features" if self._config.settings["scaling"] == "none" else "")
            )
        return loss


def _require_memory(config: TrainConfig, problem: Problem, schema: Schema) -> None:
    settings: Any = config.settings
    inputs = 1 if schema.is_embedded else schema.width
    widths = np.array([inputs, *settings["hidden"], problem.labels.kind.outputs], float)
    needed = _BYTES_PER_WEIGHT * (widths[1:] @ widths[:-1])
    if not (settings["pooling"] or settings["precompute"]):
        needed += 8 * problem.task.graph.num_nodes * widths[1:].sum()
    if config.model.is_foreign and not schema.is_embedded:
        # A user's module gets its features dense.
        needed += 8.0 * problem.task.graph.num_nodes * inputs
    require_memory(needed, f"training {config.model.title}", "use narrower layers, or --precompute")


def _adam(network: torch.nn.Module, settings: TrainingSettings) -> torch.optim.Adam:
    weights: dict[str, Any] = {
        "params": [],
        "lr": settings["lr"],
        "weight_decay": settings["weight_decay"],
    }
    filters: dict[str, Any] = {"params": [], "lr": settings["filter_lr"] or settings["lr"]}
    filters["weight_decay"] = settings["filter_weight_decay"]
    for name, parameter in network.named_parameters():
        (filters if any(word in name for word in _OF_FILTERS) else weights)["params"] += [parameter]
    return torch.optim.Adam([group for group in (weights, filters) if group["params"]], fused=True)
