from dataclasses import dataclass
from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import check_between
from passband.designs.base.aggregation import Aggregation
from passband.designs.base.design import DefaultNetwork, LayerFactory


@dataclass(frozen=True)
class GIN(Aggregation):
    """``C = A + (1+ε) I``. On a p-regular graph, ``p + 1 + ε - pλ``.

    As in PyG, edge weights play no part.
    """

    eps: float = 0.0

    name = "gin"
    uses_edge_weights = False
    network = DefaultNetwork(batch_norm=True, is_linear=False)
    simplicity = {"node": 80, "graph": 80}

    def __post_init__(self) -> None:
        check_between("eps", self.eps, -1e12, 1e12)

    def mixing(self) -> Array:
        return np.array([[1.0 + self.eps, 1.0]])

    def layer(self, layers: LayerFactory) -> Any:
        return layers.isomorphism(self)
