"""A network between the user's own features and the user's own units."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from passband.base.arrays import Array, to_array
from passband.base.memory import require_memory
from passband.data.features import column_scales, node_features
from passband.data.task import Task
from passband.kernels.in_torch import csr_tensor
from passband.nn.inputs.features import is_sparse
from passband.nn.models.network import Network
from passband.training.config import TrainConfig

# A weight, its gradient, Adam's two moments and the best weight so far, in float32.
_BYTES_PER_WEIGHT = 20


class Model(torch.nn.Module):
    """Takes ``x, edge_index, edge_weight, batch``, and gives logits or values.

    Two classes have a single logit, that of the second.

    Attributes:
        network: The ``nn.Network`` inside, which works on scaled features and values.
    """

    shift: Tensor
    scale: Tensor
    output_shift: Tensor
    output_scale: Tensor

    def __init__(self, recipe: TrainConfig, task: Task, outputs: int) -> None:
        super().__init__()
        x = node_features(task)
        embed, self.scaling = x.ndim == 1, recipe.scaling
        width = len(x) if embed else x.shape[1]
        widths = np.array([1 if embed else width, *recipe.hidden, outputs], float)
        needed = _BYTES_PER_WEIGHT * (widths[1:] @ widths[:-1])
        if not (task.per_graph or recipe.precompute):
            needed += 8 * task.graph.num_nodes * widths[1:].sum()
        require_memory(needed, f"training {recipe.model}", "use narrower layers, or --precompute")
        self.network = Network(width, outputs, embed=embed, graph=task.graph, **recipe.architecture)
        for prefix, size in (("", 0 if embed else width), ("output_", outputs)):
            self.register_buffer(f"{prefix}shift", torch.zeros(size, dtype=torch.float64))
            self.register_buffer(f"{prefix}scale", torch.ones(size, dtype=torch.float64))

    def adapt(self, x: Any, output_shift: Array, output_scale: Array) -> None:
        """Take the scales of these features."""
        self.output_shift.numpy()[:], self.output_scale.numpy()[:] = output_shift, output_scale
        if self.scaling == "standard" and x.ndim > 1:
            self.shift.numpy()[:], self.scale.numpy()[:] = column_scales(x)

    def scaled(self, x: Any) -> Any:
        """Features as the network takes them, from a dense tensor or array, or a sparse array."""
        if x.ndim == 1 or self.scaling == "none":
            return x
        shift: Any
        if self.scaling == "rows":
            sums = abs(x).sum(1)
            shift, factor = 0, 1 / (sums + (sums == 0))[:, None]
        elif isinstance(x, Tensor):
            shift, factor = self.shift.to(x), 1 / self.scale.to(x)
        else:
            shift, factor = to_array(self.shift.float()), 1 / to_array(self.scale.float())
        if not sp.issparse(x):
            return (x - shift) * factor
        return (x.toarray() - shift) * factor if np.any(shift) else sp.csr_array(x * factor)

    def restored(self, output: Tensor) -> Tensor:
        return output * self.output_scale.to(output) + self.output_shift.to(output)

    def forward(self, x: Tensor, *graph: Any, **named: Any) -> Tensor:
        if is_sparse(x):
            x = to_tensor(self.scaled(sp.csr_array(to_array(x))), str(x.device))
        else:
            x = self.scaled(x)
        return self.restored(self.network(x, *graph, **named))


class Ensemble(torch.nn.Module):
    """The mean of its members' outputs. It is called as they are."""

    def __init__(self, members: list[Model]) -> None:
        super().__init__()
        self.members: Any = torch.nn.ModuleList(members)

    def forward(self, x: Tensor, *graph: Any, **named: Any) -> Tensor:
        return torch.stack([member(x, *graph, **named) for member in self.members]).mean(0)


def to_tensor(x: Any, device: str | None = None) -> Tensor:
    if sp.issparse(x):
        return csr_tensor(x.indptr, x.indices, x.data, x.shape, device)
    return torch.as_tensor(x if x.flags.writeable else x.copy(), device=device)
