"""Training one model on one split, in a way that can stop and go on at any epoch."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from passband.base.errors import PassbandError
from passband.data.features import node_features
from passband.data.splits import Split
from passband.data.targets import Targets
from passband.data.task import Task
from passband.training.batches import Batches, all_outputs
from passband.training.config import TrainConfig
from passband.training.model import Model
from passband.training.objective import Objective, merit
from passband.training.precomputed import FilteredBatches
from passband.training.runtime import Runtime

Tensors = dict[str, Tensor]
_OF_FILTERS = ("coefficients", "log_zoom")


@dataclass
class Fit:
    """How one model fared under one seed. Scores and losses are those of ``best_epoch``.

    Attributes:
        history: For each epoch: the training loss, the validation loss and the validation score.
        members, trials: After a search: the settings of each model in its ensemble, best first, and
            what each trial found. The epochs are then those of the first member.
    """

    seed: int
    parameters: int
    best_epoch: int = 0
    validation_score: float | None = None
    validation_loss: float | None = None
    test_score: float | None = None
    test_loss: float | None = None
    history: list[Any] = field(default_factory=list, repr=False)
    members: list[dict[str, Any]] = field(default_factory=list, repr=False)
    trials: list[dict[str, Any]] = field(default_factory=list, repr=False)

    @property
    def epochs(self) -> int:
        return len(self.history)


class Trainer:
    """All of its randomness comes from torch's generator, which the caller seeds."""

    def __init__(
        self,
        recipe: TrainConfig,
        task: Task,
        targets: Targets,
        split: Split,
        seed: int,
        place: Runtime,
    ) -> None:
        self._place = place
        self._recipe, self._split, self.steps = recipe, split, recipe.epochs
        self._objective = objective = Objective(targets, split, recipe.prior)
        self.model = Model(recipe, task, targets.outputs)
        self._network = network = self.model.network.to(place.device)
        x = seen = node_features(task)
        if task.per_graph:
            is_training = np.isin(np.arange(len(task.names)), split.train)
            seen = x[np.repeat(is_training, np.diff(task.graph.offsets))]
        self.model.adapt(seen, objective.shift, objective.scale)
        self.batches: Batches | FilteredBatches
        if recipe.precompute:
            # CayleyNet's zoom stays what the features were filtered with.
            getattr(network.layers[0], "parts", torch.nn.ModuleList()).requires_grad_(False)
            stored = place.store.features(task, self.model, place.device)
            self.batches = FilteredBatches(stored, x.shape[1], place.device)
        else:
            self.batches = Batches(task.graph, self.model.scaled(x), recipe, place.device)
        self._replicated = place.replicated(network)
        self._validation = list(self.batches.in_order(split.validation))
        self._modules, self._parameters = list(network.modules()), list(network.parameters())
        self._optimizer = _adam(network, recipe)
        self._rates = [group["lr"] for group in self._optimizer.param_groups]
        self._state = self.model.state_dict()
        self.best = {name: tensor.to("cpu", copy=True) for name, tensor in self._state.items()}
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
        epochs, recipe = self.fit.epochs, self._recipe
        return epochs >= recipe.epochs or epochs - self.fit.best_epoch >= recipe.patience

    def step(self) -> None:
        """One epoch."""
        fit, recipe, objective, place = self.fit, self._recipe, self._objective, self._place
        if recipe.schedule == "cosine":
            for group, rate in zip(self._optimizer.param_groups, self._rates, strict=True):
                group["lr"] = rate * (1 + math.cos(math.pi * fit.epochs / recipe.epochs)) / 2
        self._set_training(True)
        total = 0.0
        for items in self.batches.shuffled(self._split.train, recipe.batch_size):
            batch = self.batches.batch(own := place.share(items))
            loss = objective.loss(batch.output(self._replicated), objective.y[batch.items])
            if len(own) < len(items):
                # The mean over the ranks is then the loss of the whole batch.
                loss = loss * (place.ranks.count * objective.mass(own) / objective.mass(items))
            total += self._finite(loss.item(), "training") * len(items)
            loss.backward()
            self._optimizer.step()
            for parameter in self._parameters:
                parameter.grad = None
        self._set_training(False)
        place.agree(self._network)
        total = sum(place.ranks.gather(total)) / place.ranks.count
        output = place.evaluate(self._network, self._validation)
        score, validation_loss = objective.score(output, self._split.validation)
        self._finite(validation_loss, "validation")
        fit.history.append([total / len(self._split.train), validation_loss, score])
        best = self._merit(fit.validation_score, fit.validation_loss)
        if not fit.best_epoch or self._merit(score, validation_loss) > best:
            fit.best_epoch, fit.validation_score = fit.epochs, score
            fit.validation_loss = validation_loss
            for name, tensor in self._state.items():
                self.best[name].copy_(tensor)

    def finish(self) -> None:
        """Go back to the best epoch, and only then look at the test split."""
        self.model.eval().load_state_dict(self.best)
        if len(test := self._split.test):
            output = self._place.evaluate(self._network, list(self.batches.in_order(test)))
            self.fit.test_score, self.fit.test_loss = self._objective.score(output, test)

    def outputs(self) -> Tensor:
        return all_outputs(self.model, self.batches, len(self._objective.y))

    def checkpoint(self) -> Tensors:
        """With ``fit``, all that the next epoch depends on."""
        groups = {"now": self._state, "best": self.best, "random": self._place.random_state()}
        groups |= {str(index): own for index, own in self._optimizer.state_dict()["state"].items()}
        return {f"{key}/{name}": t for key, group in groups.items() for name, t in group.items()}

    def resume(self, tensors: Tensors, fit: Fit) -> None:
        groups: dict[str, Tensors] = {}
        for key, tensor in tensors.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = tensor
        self.model.load_state_dict(groups.pop("now"))
        self._place.set_random_state(groups.pop("random"))
        self.best, self.fit = groups.pop("best"), fit
        moments = {int(index): own for index, own in groups.items()}
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})

    def _set_training(self, mode: bool) -> None:
        # ``Module.train`` would take a twentieth of an epoch on a small graph.
        for module in self._modules:
            vars(module)["training"] = mode

    def _merit(self, score: float | None, loss: float | None) -> tuple[float, float]:
        both = merit(score, loss, len(self._split.validation))
        first = {"loss": 0, "score": score or 0, "both": both}
        return first[self._recipe.select], -(loss or 0)

    def _finite(self, loss: float | None, part: str) -> float:
        if loss is None or not math.isfinite(loss):
            raise PassbandError(
                f"the {part} loss of {self._recipe.model} became NaN or infinite in epoch "
                f"{self.fit.epochs + 1} of seed {self.fit.seed}; lower the learning rate"
                + (", or scale the features" if self._recipe.scaling == "none" else "")
            )
        return loss


def _adam(network: torch.nn.Module, recipe: TrainConfig) -> torch.optim.Adam:
    weights: dict[str, Any] = {"params": [], "lr": recipe.lr, "weight_decay": recipe.weight_decay}
    filters: dict[str, Any] = {"params": [], "lr": recipe.filter_lr or recipe.lr}
    filters["weight_decay"] = recipe.filter_weight_decay
    for name, parameter in network.named_parameters():
        (filters if any(word in name for word in _OF_FILTERS) else weights)["params"] += [parameter]
    return torch.optim.Adam([group for group in (weights, filters) if group["params"]], fused=True)
