from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from passband.base.errors import PassbandError, check_count
from passband.designs.base.design import DefaultNetwork, Design, LayerFactory, PartFactory


@dataclass(frozen=True)
class Bruna(Design):
    """Bruna's layer: a free weight for each of the lowest k eigenvectors, input and output."""

    k: int = 128

    name = "bruna"
    is_tied_to_graph = True
    network = DefaultNetwork(is_linear=False)

    def __post_init__(self) -> None:
        check_count("k", self.k, 1)

    def part(self, parts: PartFactory) -> Any:
        raise PassbandError("bruna has its own layer; use nn.FreeSpectralConv")

    def layer(self, layers: LayerFactory) -> Any:
        # A weight for each eigenvector and each of many input features would be far too many.
        return layers.free(self.k) if layers.is_last else layers.dense()

    def check_network(self, settings: Mapping[str, Any]) -> None:
        if settings["pooling"]:
            raise PassbandError("bruna is tied to one graph, so it cannot tell graphs apart")
