"""Where a run's work is done. None of it is a setting: a run may go on somewhere else."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from passband.base.arrays import Array
from passband.base.ranks import Ranks
from passband.training.batches import evaluate
from passband.training.precomputed import FeatureStore


@dataclass(frozen=True)
class Runtime:
    device: str | None
    ranks: Ranks
    store: FeatureStore

    def replicated(self, network: torch.nn.Module) -> torch.nn.Module:
        """To train through, so that the ranks' gradients are averaged."""
        if self.ranks.count == 1:
            return network
        return torch.nn.parallel.DistributedDataParallel(network)

    def share(self, items: Array) -> Array:
        """This rank's part of a batch. If it is too small to divide, each rank takes all of it."""
        own, count = self.ranks.own, self.ranks.count
        return items if len(items) < 2 * count else items[own::count]

    def agree(self, network: torch.nn.Module) -> None:
        """Give all ranks the first one's random state and running statistics."""
        if self.ranks.count > 1:
            torch.set_rng_state(self.ranks.from_first(torch.get_rng_state))
            for buffer in network.buffers():
                torch.distributed.broadcast(buffer, 0)

    def evaluate(self, network: torch.nn.Module, batches: list[Any]) -> Tensor:
        return torch.cat(self.ranks.share_out(lambda own: evaluate(network, own), batches))

    def random_state(self) -> dict[str, Tensor]:
        found = {"": torch.get_rng_state()}
        if self._is_cuda:
            found["cuda"] = torch.cuda.get_rng_state(self.device or "")
        return found

    def set_random_state(self, state: dict[str, Tensor]) -> None:
        torch.set_rng_state(state[""])
        if self._is_cuda and "cuda" in state:
            torch.cuda.set_rng_state(state["cuda"], self.device or "")

    @property
    def _is_cuda(self) -> bool:
        return str(self.device).startswith("cuda")
